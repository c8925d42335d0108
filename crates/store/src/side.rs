//! A shard's storage beside its table, for what changes size too often to be in a record: the
//! entries of logs, the places of `concurrent` counters, and reservations.

use std::cell::{Cell, RefCell};

use crate::arena::Arena;

/// Several counters of one decision use it at once, so it is changed through a shared reference.
///
/// Reading a counter may drop its expired entries. Only a write to a cell frees that cell's block.
pub(crate) struct SideStorage {
    resident_bytes: Cell<usize>,
    /// The box keeps the rest out of the cache lines that every decision reads.
    inner: Box<Inner>,
}

struct Inner {
    arena: RefCell<Arena>,
    last_entry_id: Cell<u64>,
    seed: ahash::RandomState,
}

impl SideStorage {
    pub(crate) fn new(seed: ahash::RandomState) -> SideStorage {
        SideStorage {
            resident_bytes: Cell::new(0),
            inner: Box::new(Inner {
                arena: RefCell::default(),
                last_entry_id: Cell::new(0),
                seed,
            }),
        }
    }

    #[inline]
    pub(crate) fn resident_bytes(&self) -> usize {
        self.resident_bytes.get()
    }

    /// Runs `operation` on the arena. It must not call this again.
    #[inline(always)]
    pub(crate) fn with_arena<T>(&self, operation: impl FnOnce(&mut Arena) -> T) -> T {
        let mut arena = self.inner.arena.borrow_mut();
        let result = operation(&mut arena);
        self.resident_bytes.set(arena.resident_bytes());
        result
    }

    #[inline(always)]
    pub(crate) fn read_arena<T>(&self, read: impl FnOnce(&Arena) -> T) -> T {
        read(&self.inner.arena.borrow())
    }

    /// The store's secret, for hashing what clients choose.
    pub(crate) fn seed(&self) -> &ahash::RandomState {
        &self.inner.seed
    }

    /// An id for a log's entry, which is above all those that the shard has seen and `at_least`.
    pub(crate) fn next_entry_id(&self, at_least: u64) -> u64 {
        let id = at_least.max(self.inner.last_entry_id.get() + 1);
        self.inner.last_entry_id.set(id);
        id
    }

    pub(crate) fn last_entry_id(&self) -> u64 {
        self.inner.last_entry_id.get()
    }

    /// Records an id that another store or shard has given out.
    pub(crate) fn note_entry_id(&self, id: u64) {
        let last = &self.inner.last_entry_id;
        last.set(last.get().max(id));
    }
}
