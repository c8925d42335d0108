//! Counts the recent hits of synced keys that have no account, to find those that deserve one.

use std::hash::Hash;
use std::time::Duration;

use ahash::{AHashMap, RandomState};
use parking_lot::Mutex;
use tokio::time::Instant;

/// Past this, counting starts afresh. A busy key is soon found again.
const MAX_KEYS: usize = 16_384;

struct Tally {
    since: Instant,
    hits: usize,
}

#[derive(Default)]
pub(super) struct RecentHits {
    hasher: RandomState,
    /// By the key's hash. A collision only opens an account early.
    tallies: Mutex<AHashMap<u64, Tally>>,
}

impl RecentHits {
    /// Counts a hit, and gives the key's hits in its present `interval`.
    pub(super) fn count(&self, key: impl Hash, interval: Duration) -> usize {
        let hash = self.hasher.hash_one(key);
        let now = Instant::now();
        let fresh = || Tally {
            since: now,
            hits: 0,
        };
        let mut tallies = self.tallies.lock();
        if tallies.len() >= MAX_KEYS {
            tallies.clear();
        }
        let tally = tallies.entry(hash).or_insert_with(fresh);
        if now >= tally.since + interval {
            *tally = fresh();
        }
        tally.hits += 1;
        tally.hits
    }
}
