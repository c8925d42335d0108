//! Holds the histories of a shard's logs, which change size too often to be stored in records.

use crate::packed_history::PackedHistory;

/// Names a history in a shard: its index in the slab, plus one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct HistoryHandle(pub(crate) u64);

impl HistoryHandle {
    /// The empty history, which is not stored.
    pub(crate) const EMPTY: HistoryHandle = HistoryHandle(0);

    /// For [`HistoryHandle::EMPTY`], this is out of the bounds of any slab.
    #[inline]
    fn index(self) -> usize {
        (self.0 as usize).wrapping_sub(1)
    }
}

#[derive(Default)]
pub(crate) struct Histories {
    bytes: usize,
    /// The box keeps the slab out of the cache lines that every decision reads.
    slab: Box<Slab>,
}

/// The `slab` crate would not do, because it cannot give an entry's address without reading it.
#[derive(Default)]
struct Slab {
    /// A free entry holds an empty history.
    entries: Vec<PackedHistory>,
    free: Vec<u32>,
}

impl Slab {
    fn bytes(&self) -> usize {
        self.entries.capacity() * size_of::<PackedHistory>()
    }
}

impl Histories {
    /// The memory held by the slab and by the histories in it.
    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    pub(crate) fn get(&self, handle: HistoryHandle) -> Option<&PackedHistory> {
        self.slab.entries.get(handle.index())
    }

    /// The addresses of the first and last bytes of a history's entry in the slab.
    #[inline]
    pub(crate) fn addresses(&self, handle: HistoryHandle) -> Option<[usize; 2]> {
        let start = std::ptr::from_ref(self.get(handle)?).addr();
        Some([start, start + size_of::<PackedHistory>() - 1])
    }

    pub(crate) fn mark_sent(&mut self, handle: HistoryHandle) {
        if let Some(history) = self.slab.entries.get_mut(handle.index()) {
            history.mark_sent();
        }
    }

    /// Takes a history out, which frees its handle.
    #[inline(always)]
    pub(crate) fn remove(&mut self, handle: HistoryHandle) -> PackedHistory {
        if handle == HistoryHandle::EMPTY {
            return PackedHistory::default();
        }
        let history = std::mem::take(&mut self.slab.entries[handle.index()]);
        self.slab.free.push(handle.index() as u32);
        self.bytes -= history.heap_bytes();
        history
    }

    #[inline(always)]
    pub(crate) fn insert(&mut self, history: PackedHistory) -> HistoryHandle {
        if history.is_empty() {
            return HistoryHandle::EMPTY;
        }
        self.bytes += history.heap_bytes();
        let index = match self.slab.free.pop() {
            Some(index) => index as usize,
            None => self.grow(),
        };
        self.slab.entries[index] = history;
        HistoryHandle(index as u64 + 1)
    }

    /// Adds an entry to the slab, and returns its index.
    fn grow(&mut self) -> usize {
        self.bytes -= self.slab.bytes();
        self.slab.entries.push(PackedHistory::default());
        self.bytes += self.slab.bytes();
        self.slab.entries.len() - 1
    }

    /// Releases the free entries at the end of the slab, if at most a quarter of it is in use.
    pub(crate) fn shrink(&mut self) {
        let slab = &mut *self.slab;
        let in_use = slab.entries.len() - slab.free.len();
        if in_use > slab.entries.capacity() / 4 {
            return;
        }
        self.bytes -= slab.bytes();
        while slab.entries.last().is_some_and(PackedHistory::is_empty) {
            slab.entries.pop();
        }
        slab.free
            .retain(|index| (*index as usize) < slab.entries.len());
        slab.entries.shrink_to_fit();
        slab.free.shrink_to_fit();
        self.bytes += slab.bytes();
    }
}
