//! Counts the recent hits of synced keys that have no account, to find those that deserve one.

use std::hash::Hash;
use std::time::Duration;

use ahash::{AHashMap, RandomState};
use parking_lot::Mutex;
use tokio::time::Instant;

/// Past this, counting starts afresh. A busy key is soon found again.
const MAX_KEYS: usize = 16_384;

struct HitCount {
    since: Instant,
    hits: usize,
}

#[derive(Default)]
pub(super) struct RecentHits {
    hasher: RandomState,
    /// By the key's hash. A collision only opens an account early.
    counts: Mutex<AHashMap<u64, HitCount>>,
}

impl RecentHits {
    /// Counts a hit, and gives the key's hits in its present `interval`.
    pub(super) fn count(&self, key: impl Hash, interval: Duration) -> usize {
        let hash = self.hasher.hash_one(key);
        let now = Instant::now();
        let fresh = || HitCount {
            since: now,
            hits: 0,
        };
        let mut counts = self.counts.lock();
        if counts.len() >= MAX_KEYS {
            counts.clear();
        }
        let count = counts.entry(hash).or_insert_with(fresh);
        if now >= count.since + interval {
            *count = fresh();
        }
        count.hits += 1;
        count.hits
    }
}
