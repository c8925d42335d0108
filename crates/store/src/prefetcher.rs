//! Loads the memory that a batch of decisions will read into the cache, so that the misses overlap.
//!
//! Each stage finds the addresses for the whole batch, and only then prefetches them. A prefetch
//! cannot retire until its page is found, which in a virtual machine takes as long as the miss
//! itself. So prefetches overlap only if there is almost nothing between them.

use std::sync::atomic::Ordering::Relaxed;

use arrayvec::ArrayVec;

use crate::arena::BlockId;
use crate::key::KeyHash;
use crate::prefetch::prefetch;
use crate::ring::Ring;
use crate::shard::Shard;
use crate::shards::{CACHE_LINE_BYTES, LockedShard, Shards};
use crate::table::IndexHint;

/// The most keys that go through the stages together.
const BATCH_LEN: usize = 64;

/// A key of a batch.
#[derive(Clone, Copy)]
struct Target<'a> {
    hash: KeyHash,
    shard: &'a LockedShard,
}

/// Each stage reads what the stage before it has prefetched. Locked shards are skipped.
#[inline]
pub(crate) fn prefetch_keys(shards: &Shards, hashes: &[KeyHash], with_logs: bool) {
    let layout = shards.layout();
    for hashes in hashes.chunks(BATCH_LEN) {
        let mut batch = ArrayVec::<Target, BATCH_LEN>::new();
        for &hash in hashes {
            let shard = shards.get(layout.index_of(hash));
            // The shard's own fields are needed by the second stage.
            prefetch(std::ptr::from_ref(shard).addr() + CACHE_LINE_BYTES);
            batch.push(Target { hash, shard });
        }
        prefetch_buckets(&batch);
        prefetch_records(&batch);
        if with_logs {
            prefetch_rings(&batch);
        }
    }
}

/// A shard's hint is the last [`IndexHint`] that was seen for it. A stale one only costs a cache miss.
#[inline]
fn prefetch_buckets(batch: &[Target]) {
    run_stage(batch, |target| {
        let hint = IndexHint(target.shard.hint.load(Relaxed));
        Some(hint.bucket_addresses(target.hash))
    });
}

#[inline]
fn prefetch_records(batch: &[Target]) {
    run_stage(batch, |target| {
        target.shard.try_read(|shard| {
            let table = shard.table();
            target.shard.hint.store(table.index_hint().0, Relaxed);
            let offset = table.likely_record_offset(target.hash)?;
            Some(table.record_addresses(offset))
        })
    });
}

/// The stages are the ring's slot in the arena, its header, and its two ends.
#[inline]
fn prefetch_rings(batch: &[Target]) {
    let mut rings = ArrayVec::<(&LockedShard, BlockId), BATCH_LEN>::new();
    run_stage(batch, |target| {
        target.shard.try_read(|shard| {
            let ring = likely_ring(shard, target.hash)?;
            rings.push((target.shard, ring));
            Some([shard.side().read_arena(|arena| arena.slot_address(ring)); 2])
        })
    });
    run_ring_stage(&rings, |block| Some([block.as_ptr().addr(); 2]));
    run_ring_stage(&rings, Ring::end_addresses);
}

#[inline(always)]
fn run_ring_stage(
    rings: &[(&LockedShard, BlockId)],
    addresses_of: impl Fn(&[u64]) -> Option<[usize; 2]>,
) {
    run_stage(rings, |(shard, ring)| {
        shard.try_read(|shard| {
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
    let mut pairs = ArrayVec::<_, BATCH_LEN>::new();
    for item in batch {
        if let Some(pair) = addresses_of(*item) {
            pairs.push(pair);
        }
    }
    for [first, _] in &pairs {
        prefetch(*first);
    }
    for [_, second] in &pairs {
        prefetch(*second);
    }
}
