//! What each worker has done, counted without contention.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tollgate_core::{ALGORITHMS, Algorithm, Decision};

/// A counter that one thread adds to and any thread reads.
#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    /// There is only one writer, so this needs no locked instruction.
    #[inline]
    pub(crate) fn add(&self, amount: u64) {
        self.0.store(self.get() + amount, Relaxed);
    }

    #[inline]
    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// How a hit ended.
#[derive(Clone, Copy)]
pub(crate) enum HitResult {
    Allowed,
    Denied,
    Banned,
}

impl HitResult {
    pub(crate) const ALL: [HitResult; 3] =
        [HitResult::Allowed, HitResult::Denied, HitResult::Banned];

    #[inline]
    pub(crate) fn of(decision: &Decision) -> HitResult {
        if decision.allowed {
            HitResult::Allowed
        } else if decision.which.is_some() {
            HitResult::Denied
        } else {
            HitResult::Banned
        }
    }

    /// Its label in the metrics.
    pub(crate) fn name(self) -> &'static str {
        match self {
            HitResult::Allowed => "allowed",
            HitResult::Denied => "denied",
            HitResult::Banned => "banned",
        }
    }
}

/// One worker's counters.
#[derive(Default)]
pub(crate) struct WorkerStats {
    pub(crate) commands: Counter,
    pub(crate) error_replies: Counter,
    hits: [[Counter; HitResult::ALL.len()]; ALGORITHMS.len()],
}

impl WorkerStats {
    #[inline]
    pub(crate) fn hits(&self, algorithm: Algorithm, result: HitResult) -> &Counter {
        &self.hits[algorithm as usize][result as usize]
    }
}
