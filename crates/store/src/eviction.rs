//! Keeps a store under its memory cap, by evicting the keys that matter least.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tollgate_core::Time;

use crate::expiry;
use crate::rank::Rank;
use crate::shard::{Removal, Shard};
use crate::shards::Shards;

/// One call tries each shard at most this many times.
const MAX_ROUNDS: usize = 8;
/// An eviction aims to free one key in this many, so that many new keys share its cost.
const TARGET_ONE_IN: usize = 8;
/// Keys of a higher priority than the shard's lowest are evicted only to free one in this many.
const MINIMUM_ONE_IN: usize = 64;
/// A shard that has over one dead byte in this many is compacted before any key is evicted.
const COMPACT_ONE_IN: usize = 32;
/// One call looks for those among this many shards. In a large store, all would take over 1 ms.
const MAX_SHARDS_TO_CHECK: usize = 256;

/// The memory cap, and the next shards to evict from and to compact.
pub(crate) struct Evictor {
    max_bytes: usize,
    next_shard: AtomicUsize,
    next_to_compact: AtomicUsize,
}

impl Evictor {
    pub(crate) fn new(max_bytes: usize) -> Evictor {
        Evictor {
            max_bytes,
            next_shard: AtomicUsize::new(0),
            next_to_compact: AtomicUsize::new(0),
        }
    }

    #[inline]
    pub(crate) fn max_bytes(&self) -> usize {
        self.max_bytes
    }

    /// Brings the shards under the cap. It evicts only if compacting them is not enough.
    #[cold]
    pub(crate) fn make_room(&self, shards: &Shards, now: Time) {
        self.compact(shards, now);
        self.evict(shards, now);
    }

    /// Compacts the shards that have many dead records, until the store is under the cap.
    fn compact(&self, shards: &Shards, now: Time) {
        for _ in 0..shards.count().min(MAX_SHARDS_TO_CHECK) {
            if shards.bytes() <= self.max_bytes {
                return;
            }
            let index = self.next_to_compact.fetch_add(1, Relaxed) % shards.count();
            shards.try_update(index, now, |shard| {
                shard.compact_if(|occupancy| occupancy.has_dead_share(COMPACT_ONE_IN));
            });
        }
    }

    /// Evicts from the shards in turn, until they are under the cap.
    fn evict(&self, shards: &Shards, now: Time) {
        for _ in 0..shards.count() * MAX_ROUNDS {
            if shards.bytes() <= self.max_bytes {
                return;
            }
            let index = self.next_shard.fetch_add(1, Relaxed) % shards.count();
            // The caller may hold other shards, so waiting for this one could deadlock.
            shards.try_update(index, now, |shard| {
                // A shard far below its share is not the cause, and may hold nothing but a ban.
                let fair_share = self.max_bytes / shards.count();
                if shard.bytes() >= fair_share / 2 {
                    evict(shard);
                }
            });
        }
    }
}

/// Frees part of the shard: first the keys that have expired, and then those that rank lowest.
fn evict(shard: &mut Shard) {
    let keys_before = shard.table().len();
    let target = keys_before.div_ceil(TARGET_ONE_IN);
    let minimum = keys_before.div_ceil(MINIMUM_ONE_IN);

    expiry::sweep(shard);
    let expired = keys_before - shard.table().len();

    let candidates = lowest_ranked(shard, target.saturating_sub(expired));
    for (evicted, candidate) in candidates.iter().enumerate() {
        if expired + evicted >= minimum && candidate.priority > candidates[0].priority {
            break;
        }
        shard.remove(candidate.offset, Removal::Evicted);
    }
    shard.compact_if(|occupancy| occupancy.dead_bytes > 0);
}

/// The `count` keys that rank lowest, lowest first.
fn lowest_ranked(shard: &Shard, count: usize) -> Vec<Rank> {
    let records = shard.table().records();
    let mut candidates: Vec<_> = records.map(|record| Rank::of(shard, record)).collect();
    if count < candidates.len() {
        candidates.select_nth_unstable(count);
        candidates.truncate(count);
    }
    candidates.sort_unstable();
    candidates
}
