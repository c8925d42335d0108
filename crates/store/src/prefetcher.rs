//! Loads the memory that a batch of decisions will read into the cache, so that the misses overlap.
//!
//! Each stage finds the addresses for the whole batch, and only then prefetches them. A prefetch
//! cannot retire until its page is found, which in a virtual machine takes as long as the miss
//! itself. So prefetches overlap only if there is almost nothing between them.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrayvec::ArrayVec;

use crate::arena::BlockId;
use crate::key::KeyHash;
use crate::prefetch::prefetch;
use crate::ring::Ring;
use crate::shard::Shard;
use crate::shards::{CACHE_LINE_BYTES, Shards};
use crate::table::IndexHint;

/// The most keys that go through the stages together.
const BATCH_LEN: usize = 64;

/// Each stage reads what the stage before it has prefetched. Locked shards are skipped.
#[inline]
pub(crate) fn prefetch_keys(shards: &Shards, hashes: &[KeyHash], with_logs: bool) {
    for batch in hashes.chunks(BATCH_LEN) {
        prefetch_buckets(shards, batch);
        prefetch_records(shards, batch);
        if with_logs {
            prefetch_rings(shards, batch);
        }
    }
}

/// A shard's hint is the last [`IndexHint`] that was seen for it. A stale one only costs a cache miss.
#[inline]
fn prefetch_buckets(shards: &Shards, batch: &[KeyHash]) {
    let layout = shards.layout();
    run_stage(batch, |hash| {
        let index = layout.index_of(hash);
        // The shard's own fields are needed by the next stage.
        prefetch(shards.address(index));
        prefetch(shards.address(index) + CACHE_LINE_BYTES);
        let hint = IndexHint(shards.hint(index).load(Relaxed));
        Some(hint.bucket_addresses(hash))
    });
}

#[inline]
fn prefetch_records(shards: &Shards, batch: &[KeyHash]) {
    let layout = shards.layout();
    run_stage(batch, |hash| {
        let index = layout.index_of(hash);
        shards.try_read(index, |shard| {
            let table = shard.table();
            refresh_hint(shards.hint(index), table.index_hint());
            let offset = table.likely_record_offset(hash)?;
            Some(table.record_addresses(offset))
        })
    });
}

#[inline]
fn refresh_hint(stored: &AtomicU64, hint: IndexHint) {
    // A needless write would take the cache line away from the other threads.
    if stored.load(Relaxed) != hint.0 {
        stored.store(hint.0, Relaxed);
    }
}

/// The stages are the ring's slot in the arena, its header, and its two ends.
#[inline]
fn prefetch_rings(shards: &Shards, batch: &[KeyHash]) {
    let layout = shards.layout();
    let mut rings = ArrayVec::<(usize, BlockId), BATCH_LEN>::new();
    run_stage(batch, |hash| {
        let index = layout.index_of(hash);
        shards.try_read(index, |shard| {
            let ring = likely_ring(shard, hash)?;
            rings.push((index, ring));
            Some([shard.side().read_arena(|arena| arena.slot_address(ring)); 2])
        })
    });
    run_ring_stage(shards, &rings, |block| Some([block.as_ptr().addr(); 2]));
    run_ring_stage(shards, &rings, Ring::end_addresses);
}

#[inline(always)]
fn run_ring_stage(
    shards: &Shards,
    rings: &[(usize, BlockId)],
    addresses_of: impl Fn(&[u64]) -> Option<[usize; 2]>,
) {
    run_stage(rings, |(index, ring)| {
        shards.try_read(index, |shard| {
            shard
                .side()
                .read_arena(|arena| addresses_of(arena.try_get(ring)?))
        })
    });
}

/// The block of the first cell, in the record that the key probably has.
#[inline]
fn likely_ring(shard: &Shard, hash: KeyHash) -> Option<BlockId> {
    let record = shard
        .table()
        .record(shard.table().likely_record_offset(hash)?);
    let (_, cell) = record.cells().next()?;
    Some(cell.block()).filter(|block| *block != BlockId::NONE)
}

/// Prefetches two addresses for each key. The two are often in one page.
#[inline]
fn run_stage<T: Copy>(batch: &[T], mut addresses_of: impl FnMut(T) -> Option<[usize; 2]>) {
    let mut pairs = [[0; 2]; BATCH_LEN];
    let mut len = 0;
    for item in batch {
        if let Some(pair) = addresses_of(*item) {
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
