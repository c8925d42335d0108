//! Remembers for a few seconds that something has happened, with no lock.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tokio::time::Instant;
use tollgate_rules::StoreKey;

/// How long a key that was denied is expected to be denied again.
const DENIAL_MEMORY: Duration = Duration::from_secs(10);
/// Keys share these by hash. A collision only costs a request one more round trip.
const DENIAL_SLOTS: usize = 16_384;

/// An event that is forgotten after a time. While it is not recent, asking reads no clock.
pub(crate) struct RecentEvent {
    origin: Instant,
    memory: Duration,
    /// Milliseconds from `origin`, or 0 once that time is known to have passed.
    forgotten_at: AtomicU64,
}

impl RecentEvent {
    pub(crate) fn new(memory: Duration) -> RecentEvent {
        RecentEvent {
            origin: Instant::now(),
            memory,
            forgotten_at: AtomicU64::new(0),
        }
    }

    /// Gives the time at which it will be forgotten.
    pub(crate) fn record(&self) -> u64 {
        let forgotten_at = self.now_ms() + self.memory.as_millis() as u64;
        // In a flood, most calls then leave the cache line shared.
        if self.forgotten_at.load(Relaxed) != forgotten_at {
            self.forgotten_at.store(forgotten_at, Relaxed);
        }
        forgotten_at
    }

    pub(crate) fn is_recent(&self) -> bool {
        let forgotten_at = self.forgotten_at.load(Relaxed);
        if forgotten_at == 0 {
            return false;
        }
        if self.now_ms() < forgotten_at {
            return true;
        }
        let _ = self
            .forgotten_at
            .compare_exchange(forgotten_at, 0, Relaxed, Relaxed);
        false
    }

    fn now_ms(&self) -> u64 {
        self.origin.elapsed().as_millis() as u64
    }
}

/// The keys that have lately refused a request.
pub(crate) struct DeniedKeys {
    any_denial: RecentEvent,
    /// When each slot's last denial is forgotten, on the clock of `any_denial`.
    slots: Box<[AtomicU64]>,
    hasher: RandomState,
}

impl DeniedKeys {
    pub(crate) fn new() -> DeniedKeys {
        DeniedKeys {
            any_denial: RecentEvent::new(DENIAL_MEMORY),
            slots: (0..DENIAL_SLOTS).map(|_| AtomicU64::new(0)).collect(),
            hasher: RandomState::new(),
        }
    }

    pub(crate) fn insert(&self, key: &StoreKey) {
        self.slot_of(key).store(self.any_denial.record(), Relaxed);
    }

    pub(crate) fn contains(&self, key: &StoreKey) -> bool {
        self.any_denial.is_recent() && self.any_denial.now_ms() < self.slot_of(key).load(Relaxed)
    }

    fn slot_of(&self, key: &StoreKey) -> &AtomicU64 {
        &self.slots[self.hasher.hash_one(key) as usize % DENIAL_SLOTS]
    }
}
