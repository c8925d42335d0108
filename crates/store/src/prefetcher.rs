//! Loads the memory that a batch of decisions will read into the cache, so that the misses overlap.
//!
//! Each stage finds the addresses for the whole batch, and only then prefetches them. A prefetch
//! cannot retire until its page is found, which in a virtual machine takes as long as the miss
//! itself. So prefetches overlap only if there is almost nothing between them.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::histories::HistoryHandle;
use crate::key::KeyHash;
use crate::prefetch::prefetch;
use crate::shard::Shard;
use crate::shards::{CACHE_LINE_BYTES, Shards};
use crate::table::IndexHint;

/// The most keys that go through the stages together.
const BATCH_LEN: usize = 64;

pub(crate) struct Prefetcher {
    /// The last [`IndexHint`] seen for each shard. A stale hint only costs a cache miss.
    index_hints: Box<[AtomicU64]>,
}

impl Prefetcher {
    pub(crate) fn new(shard_count: usize) -> Prefetcher {
        Prefetcher {
            index_hints: (0..shard_count).map(|_| AtomicU64::new(0)).collect(),
        }
    }

    /// Each stage reads what the stage before it has prefetched. Locked shards are skipped.
    #[inline]
    pub(crate) fn prefetch(&self, shards: &Shards, hashes: &[KeyHash], with_histories: bool) {
        for batch in hashes.chunks(BATCH_LEN) {
            self.prefetch_buckets(shards, batch);
            self.prefetch_records(shards, batch);
            if with_histories {
                prefetch_histories(shards, batch);
            }
        }
    }

    #[inline]
    fn prefetch_buckets(&self, shards: &Shards, batch: &[KeyHash]) {
        run_stage(batch, |hash| {
            let index = shards.index_of(hash);
            // The shard's own fields are needed by the next stage.
            prefetch(shards.address(index));
            prefetch(shards.address(index) + CACHE_LINE_BYTES);
            let hint = IndexHint(self.index_hints[index].load(Relaxed));
            Some(hint.bucket_addresses(hash))
        });
    }

    #[inline]
    fn prefetch_records(&self, shards: &Shards, batch: &[KeyHash]) {
        run_stage(batch, |hash| {
            let index = shards.index_of(hash);
            shards.try_read(index, |shard| {
                let table = shard.table();
                self.refresh_hint(index, table.index_hint());
                let offset = table.likely_record_offset(hash)?;
                Some(table.record_addresses(offset))
            })
        });
    }

    #[inline]
    fn refresh_hint(&self, index: usize, hint: IndexHint) {
        // A needless write would take the cache line away from the other threads.
        if self.index_hints[index].load(Relaxed) != hint.0 {
            self.index_hints[index].store(hint.0, Relaxed);
        }
    }
}

#[inline]
fn prefetch_histories(shards: &Shards, batch: &[KeyHash]) {
    run_stage(batch, |hash| {
        shards.try_read(shards.index_of(hash), |shard| {
            shard.histories().addresses(likely_history(shard, hash)?)
        })
    });
    run_stage(batch, |hash| {
        shards.try_read(shards.index_of(hash), |shard| {
            let history = shard.histories().get(likely_history(shard, hash)?)?;
            history.end_addresses()
        })
    });
}

/// The history of the first cell, in the record that the key probably has.
#[inline]
fn likely_history(shard: &Shard, hash: KeyHash) -> Option<HistoryHandle> {
    let offset = shard.table().likely_record_offset(hash)?;
    let (_, cell) = shard.table().record(offset).cells().next()?;
    Some(cell.history())
}

/// Prefetches two addresses for each key. The two are often in one page.
#[inline]
fn run_stage(batch: &[KeyHash], addresses_of: impl Fn(KeyHash) -> Option<[usize; 2]>) {
    let mut pairs = [[0; 2]; BATCH_LEN];
    let mut len = 0;
    for hash in batch {
        if let Some(pair) = addresses_of(*hash) {
            pairs[len] = pair;
            len += 1;
        }
    }
    for [first, _] in &pairs[..len] {
        prefetch(*first);
    }
    for [_, second] in &pairs[..len] {
        prefetch(*second);
    }
}
