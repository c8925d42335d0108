//! The histories of a shard's logs, which are too large and changeable to lie in records.

use slab::Slab;
use tollgate_core::History;

/// A handle is a position plus one. Handle 0 is the empty history.
#[derive(Default)]
pub(crate) struct Histories {
    bytes: usize,
    /// Boxed, to keep it out of the cache lines that every decision reads.
    slab: Box<Slab<History>>,
}

impl Histories {
    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn get(&self, handle: u64) -> Option<&History> {
        self.slab.get((handle as usize).wrapping_sub(1))
    }

    pub(crate) fn mark_sent(&mut self, handle: u64) {
        self.slab.get_mut((handle as usize).wrapping_sub(1)).into_iter().for_each(History::mark_sent);
    }

    /// Takes a history out, which frees its handle.
    #[inline]
    pub(crate) fn take(&mut self, handle: u64) -> History {
        if handle == 0 {
            return History::default();
        }
        let history = self.slab.remove(handle as usize - 1);
        self.bytes -= history.heap_bytes();
        history
    }

    /// Keeps a history, and gives its handle.
    #[inline]
    pub(crate) fn keep(&mut self, history: History) -> u64 {
        if history.is_empty() {
            return 0;
        }
        self.bytes += history.heap_bytes();
        self.resizing(|slab| slab.insert(history)) as u64 + 1
    }

    pub(crate) fn shrink(&mut self) {
        if self.slab.len() <= self.slab.capacity() / 4 {
            self.resizing(Slab::shrink_to_fit);
        }
    }

    #[inline]
    fn resizing<T>(&mut self, change: impl FnOnce(&mut Slab<History>) -> T) -> T {
        self.bytes -= self.slab.capacity() * size_of::<History>();
        let outcome = change(&mut self.slab);
        self.bytes += self.slab.capacity() * size_of::<History>();
        outcome
    }
}
