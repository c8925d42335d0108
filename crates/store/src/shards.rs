//! All the shards of a store: their locks, and the sum of their memory.

use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::ReentrantMutex;
use smallvec::SmallVec;
use tollgate_core::Time;

use crate::key::KeyHash;
use crate::shard::{Shard, Stats};

pub(crate) const CACHE_LINE_BYTES: usize = 64;

/// The lock is reentrant, so that [`Shards::hold`] can hold shards while other operations run.
#[repr(align(64))]
struct ShardLock(ReentrantMutex<RefCell<CountedShard>>);

#[repr(C)]
struct CountedShard {
    /// What this shard has added to [`Shards::bytes`].
    counted_bytes: usize,
    shard: Shard,
}

/// The result of [`Shards::update_and_measure`].
pub(crate) struct Measured<T> {
    pub(crate) result: T,
    /// Whether the shard holds more memory than it did before.
    pub(crate) grew: bool,
}

pub(crate) struct Shards {
    locks: Box<[ShardLock]>,
    bytes: AtomicUsize,
}

impl Shards {
    /// `count` must be a power of two. `new_shard` makes the empty shard for an index.
    pub(crate) fn new(count: usize, new_shard: impl Fn(usize) -> Shard) -> Shards {
        let mut locks = Vec::with_capacity(count);
        for index in 0..count {
            let counted = CountedShard {
                counted_bytes: 0,
                shard: new_shard(index),
            };
            locks.push(ShardLock(ReentrantMutex::new(RefCell::new(counted))));
        }
        Shards {
            locks: locks.into(),
            bytes: AtomicUsize::new(0),
        }
    }

    #[inline]
    pub(crate) fn count(&self) -> usize {
        self.locks.len()
    }

    #[inline]
    pub(crate) fn index_of(&self, hash: KeyHash) -> usize {
        hash.upper() as usize & (self.count() - 1)
    }

    /// The memory that the keys of all shards hold.
    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    /// The address of a shard and its lock, for a prefetch.
    #[inline]
    pub(crate) fn address(&self, index: usize) -> usize {
        std::ptr::from_ref(&self.locks[index]).addr()
    }

    /// Locks a shard, moves its time forward to `now`, and runs `operation` on it.
    pub(crate) fn update<T>(
        &self,
        index: usize,
        now: Time,
        operation: impl FnOnce(&mut Shard) -> T,
    ) -> T {
        self.update_and_measure(index, now, operation).result
    }

    /// The same as [`Shards::update`], and also says whether the shard grew.
    #[inline(always)]
    pub(crate) fn update_and_measure<T>(
        &self,
        index: usize,
        now: Time,
        operation: impl FnOnce(&mut Shard) -> T,
    ) -> Measured<T> {
        let guard = self.locks[index].0.lock();
        let CountedShard {
            counted_bytes,
            shard,
        } = &mut *guard.borrow_mut();
        shard.advance_to(now);
        let result = operation(shard);

        let bytes = shard.bytes();
        let grew = bytes > *counted_bytes;
        if bytes != *counted_bytes {
            // If the shard has shrunk, the addition wraps round and subtracts.
            self.bytes
                .fetch_add(bytes.wrapping_sub(*counted_bytes), Relaxed);
            *counted_bytes = bytes;
        }
        Measured { result, grew }
    }

    /// The same as [`Shards::update`], but does nothing if another thread holds the shard.
    pub(crate) fn try_update(&self, index: usize, now: Time, operation: impl FnOnce(&mut Shard)) {
        if let Some(_guard) = self.locks[index].0.try_lock() {
            self.update(index, now, operation);
        }
    }

    /// Runs `read` on a shard, or returns `None` if another thread holds the shard.
    #[inline]
    pub(crate) fn try_read<T>(
        &self,
        index: usize,
        read: impl FnOnce(&Shard) -> Option<T>,
    ) -> Option<T> {
        let guard = self.locks[index].0.try_lock()?;
        read(&guard.borrow().shard)
    }

    /// Runs `operations` while this thread holds the shards at `indexes`.
    pub(crate) fn hold<T>(
        &self,
        indexes: impl Iterator<Item = usize>,
        operations: impl FnOnce() -> T,
    ) -> T {
        let mut indexes: SmallVec<[usize; 2]> = indexes.collect();
        // All threads lock in the same order, so that they cannot deadlock.
        indexes.sort_unstable();
        indexes.dedup();
        let _guards: SmallVec<[_; 2]> = indexes
            .into_iter()
            .map(|index| self.locks[index].0.lock())
            .collect();
        operations()
    }

    pub(crate) fn stats(&self) -> Stats {
        let mut total = Stats::default();
        // Long scans go forward. Going backward meets a scan once, instead of at every shard.
        for lock in self.locks.iter().rev() {
            let stats = lock.0.lock().borrow().shard.stats();
            total.keys += stats.keys;
            total.expired += stats.expired;
            total.evicted += stats.evicted;
        }
        total
    }
}
