//! What each worker has done, counted without contention.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A count that one thread adds to and any thread reads.
#[derive(Default)]
pub(crate) struct Count(AtomicU64);

impl Count {
    #[inline]
    pub(crate) fn add(&self, more: u64) {
        self.0.store(self.get() + more, Relaxed);
    }

    #[inline]
    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) commands: Count,
}
