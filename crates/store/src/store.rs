//! The shards, their locks, and the steps that callers can take.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use parking_lot::ReentrantMutex;
use tollgate_core::{Decision, InvalidLimit, Operation, Penalty, Request, Time};

use crate::key::{Key, KeyHash};
use crate::shard::{KeyReport, Shard};
use crate::table::Table;
use crate::tracking::SlotCounts;

/// Reentrant, so that [`Store::atomically`] can hold shards while the ordinary steps run.
#[repr(align(64))]
pub(crate) struct Lock(pub(crate) ReentrantMutex<RefCell<Shard>>);

/// A store's totals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// Keys, with those that have expired and are not yet reclaimed.
    pub keys: u64,
    /// Keys reclaimed after they expired.
    pub expired: u64,
    /// Keys removed to stay under the memory cap.
    pub evicted: u64,
}

/// Keys and their counters, shared between threads. Every step on a key is atomic.
pub struct Store {
    pub(crate) shards: Box<[Lock]>,
    /// Where each shard's index was when last seen. A stale hint costs a cache miss, nothing more.
    pub(crate) index_hints: Box<[AtomicU64]>,
    seed: ahash::RandomState,
    pub(crate) slots: Option<Arc<SlotCounts>>,
    max_bytes: usize,
    bytes: AtomicUsize,
    pub(crate) next_victim: AtomicUsize,
}

impl Store {
    /// An empty store that evicts keys rather than hold more than `max_bytes`.
    pub fn new(max_bytes: usize) -> Store {
        Store::with_shards(max_bytes, 2048)
    }

    /// Many shards keep each pause short, but each wastes half a page, and a small one has too few
    /// keys to choose evictions well. So a very small or large store does not get the `usual` number.
    pub(crate) fn with_shards(max_bytes: usize, usual: usize) -> Store {
        let count = (max_bytes >> 18)
            .clamp(1, usual)
            .max(max_bytes >> 26)
            .min(1 << 14)
            .next_power_of_two();
        let seed = ahash::RandomState::new();
        let shard = |number| {
            Lock(ReentrantMutex::new(RefCell::new(Shard::new(Table::new(
                seed.clone(),
                number,
            )))))
        };
        let shards = (0..count).map(shard).collect();
        let index_hints = (0..count).map(|_| AtomicU64::new(0)).collect();
        Store {
            shards,
            index_hints,
            seed,
            slots: None,
            max_bytes,
            bytes: AtomicUsize::new(0),
            next_victim: AtomicUsize::new(0),
        }
    }

    /// Hashes a key for this store.
    #[inline]
    pub fn key<'a>(&self, bytes: &'a [u8]) -> Key<'a> {
        Key {
            bytes,
            hash: KeyHash::new(&self.seed, bytes),
        }
    }

    /// Hits, peeks, charges or refunds.
    #[inline(always)]
    pub fn decide(
        &self,
        key: Key,
        operation: Operation,
        request: &Request,
        now: Time,
    ) -> Result<Decision, InvalidLimit> {
        tollgate_core::check_key(key.bytes)?;
        self.step(
            key,
            now,
            #[inline(always)]
            |shard| shard.decide(key, operation, request),
        )
    }

    /// Bans a key, and gives the milliseconds of ban that it has left.
    pub fn ban(&self, key: Key, duration_ms: u64, now: Time) -> Result<u64, InvalidLimit> {
        tollgate_core::check_key(key.bytes)?;
        let duration_ms = tollgate_core::BanPolicy::check_duration_ms(duration_ms)?;
        let ban = |penalty: &mut Penalty, now: Time| {
            penalty.ban(duration_ms, now);
            now.ms_until(penalty.banned_until)
        };
        Ok(self.step(key, now, |shard| shard.change_penalty(key, ban)))
    }

    /// Lifts a key's ban and forgets its strikes, and says whether it was banned.
    pub fn unban(&self, key: Key, now: Time) -> bool {
        self.step(key, now, |shard| {
            shard.change_penalty(key, |penalty, now| std::mem::take(penalty).is_banned(now))
        })
    }

    /// Removes a key's counters, or those with one name, and counts them.
    pub fn reset(&self, key: Key, name: Option<&[u8]>, now: Time) -> usize {
        self.step(key, now, |shard| {
            shard.remove_cells(key, |cell| {
                cell.id.algorithm().is_some() && name.is_none_or(|name| name == cell.name)
            })
        })
    }

    /// Removes a key, ban and all, and says whether it existed.
    pub fn delete(&self, key: Key, now: Time) -> bool {
        self.step(key, now, |shard| shard.remove_cells(key, |_| true) > 0)
    }

    /// How long until a key is gone, if it exists.
    pub fn ttl_ms(&self, key: Key, now: Time) -> Option<u64> {
        self.step(key, now, |shard| {
            shard
                .live_record(key)
                .map(|record| shard.now.ms_until(record.expires_at()))
        })
    }

    /// All that a key holds.
    pub fn inspect(&self, key: Key, now: Time) -> KeyReport {
        self.step(key, now, |shard| shard.inspect(key))
    }

    /// Removes every key.
    pub fn clear(&self) {
        self.atomically(None, || {
            (0..self.shards.len()).for_each(|index| self.in_shard(index, Time(0), Shard::clear))
        });
    }

    /// Runs `steps` while no other thread can touch `keys`, or any key if there is no list.
    pub fn atomically<T>(&self, keys: Option<&[KeyHash]>, steps: impl FnOnce() -> T) -> T {
        let mut indexes: Vec<usize> = match keys {
            Some(keys) => keys.iter().map(|hash| self.shard_of(*hash)).collect(),
            None => (0..self.shards.len()).collect(),
        };
        // One order for all threads, or two of them could wait for each other.
        indexes.sort_unstable();
        indexes.dedup();
        let _held: Vec<_> = indexes
            .into_iter()
            .map(|index| self.shards[index].0.lock())
            .collect();
        steps()
    }

    /// How many shards there are.
    pub fn shard_count(&self) -> usize {
        self.shards.len()
    }

    /// The keys in one shard.
    pub fn keys_in_shard(&self, index: usize, now: Time) -> Vec<Box<[u8]>> {
        self.in_shard(index, now, |shard| {
            let live = shard
                .table
                .records()
                .filter(|record| shard.now < record.expires_at());
            live.map(|record| record.key().into()).collect()
        })
    }

    /// The totals.
    pub fn stats(&self) -> Stats {
        let mut stats = Stats::default();
        // Against the order of long scans, so that it waits for one once, and not at every shard.
        for lock in self.shards.iter().rev() {
            let guard = lock.0.lock();
            let shard = guard.borrow();
            stats.keys += shard.table.len() as u64;
            stats.expired += shard.expired;
            stats.evicted += shard.evicted;
        }
        stats
    }

    /// The memory that keys hold.
    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    /// The memory cap.
    pub fn max_bytes(&self) -> usize {
        self.max_bytes
    }

    #[inline]
    pub(crate) fn shard_of(&self, hash: KeyHash) -> usize {
        hash.upper() as usize & (self.shards.len() - 1)
    }

    #[inline(always)]
    pub(crate) fn step<T>(&self, key: Key, now: Time, step: impl FnOnce(&mut Shard) -> T) -> T {
        let mut grew = false;
        let outcome = self.in_shard(
            self.shard_of(key.hash),
            now,
            #[inline(always)]
            |shard| {
                let outcome = step(shard);
                grew = shard.bytes() > shard.counted_bytes;
                outcome
            },
        );
        if grew && self.bytes() > self.max_bytes {
            self.make_room(now);
        }
        outcome
    }

    /// Runs `step` under a shard's lock, and counts the memory that it takes or frees.
    #[inline(always)]
    pub(crate) fn in_shard<T>(
        &self,
        index: usize,
        now: Time,
        step: impl FnOnce(&mut Shard) -> T,
    ) -> T {
        let guard = self.shards[index].0.lock();
        let shard = &mut *guard.borrow_mut();
        shard.now = shard.now.max(now);
        let outcome = step(shard);
        let bytes = shard.bytes();
        if bytes != shard.counted_bytes {
            self.bytes
                .fetch_add(bytes.wrapping_sub(shard.counted_bytes), Relaxed);
            shard.counted_bytes = bytes;
        }
        outcome
    }
}
