//! Ids for the reservations whose callers give none.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Counts from a random 128-bit number, so no two limiters give the same id.
pub(crate) struct IdSource {
    high: u64,
    low: AtomicU64,
}

impl IdSource {
    pub(crate) fn new() -> IdSource {
        // The state of `fastrand` is copied by a fork, so it is only the last resort.
        let random = || getrandom::u64().unwrap_or_else(|_| fastrand::u64(..));
        IdSource {
            high: random(),
            low: AtomicU64::new(random()),
        }
    }

    pub(crate) fn next(&self) -> String {
        format!("{:016x}{:016x}", self.high, self.low.fetch_add(1, Relaxed))
    }
}
