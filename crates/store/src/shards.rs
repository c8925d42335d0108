//! All the shards of a store: their locks, their number, and the sum of their memory.

use std::cell::RefCell;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use parking_lot::{ReentrantMutex, ReentrantMutexGuard};
use smallvec::SmallVec;
use tollgate_core::Time;

use crate::key::KeyHash;
use crate::layout::Layout;
use crate::shard::{Shard, Stats};

/// A shard may have two mappings, and by default Linux allows a process 65,530.
pub(crate) const MAX_SHARDS: usize = 16_384;
/// Shards are allocated this many at a time.
const GROUP_LEN: usize = 64;
pub(crate) const CACHE_LINE_BYTES: usize = 64;
/// The time for an operation that needs none. It leaves a shard's time as it is.
pub(crate) const NO_TIME: Time = Time(0);

/// A shard behind its lock.
#[repr(C, align(64))]
pub(crate) struct LockedShard {
    /// A word that the prefetcher reads and writes without the lock.
    pub(crate) hint: AtomicU64,
    /// It is reentrant, so that [`Shards::hold`] can hold shards while other operations run.
    mutex: ReentrantMutex<RefCell<CountedShard>>,
}

impl LockedShard {
    /// Runs `read` on the shard, or returns `None` if another thread holds it.
    #[inline(always)]
    pub(crate) fn try_read<T>(&self, read: impl FnOnce(&Shard) -> Option<T>) -> Option<T> {
        let guard = self.mutex.try_lock()?;
        read(&guard.borrow().shard)
    }
}

#[repr(C)]
struct CountedShard {
    /// What this shard has added to [`Shards::bytes`].
    counted_bytes: usize,
    shard: Shard,
}

type Guard<'a> = ReentrantMutexGuard<'a, RefCell<CountedShard>>;
/// Makes the empty shard for an index.
pub(crate) type NewShard = Box<dyn Fn(usize) -> Shard + Send + Sync>;

type Group = [LockedShard; GROUP_LEN];

/// The result of [`Shards::update_key`].
pub(crate) struct Measured<T> {
    pub(crate) result: T,
    /// Whether the shard holds more memory than it did before.
    pub(crate) grew: bool,
}

pub(crate) struct Shards {
    /// It changes only under the lock of the shard that splits.
    count: AtomicUsize,
    groups: Box<[OnceLock<Box<Group>>; MAX_SHARDS / GROUP_LEN]>,
    new_shard: NewShard,
    bytes: AtomicUsize,
}

impl Shards {
    pub(crate) fn new(count: usize, new_shard: NewShard) -> Shards {
        let shards = Shards {
            count: AtomicUsize::new(count),
            groups: Box::new([const { OnceLock::new() }; _]),
            new_shard,
            bytes: AtomicUsize::new(0),
        };
        for index in 0..count {
            shards.allocate(index);
        }
        shards
    }

    #[inline]
    pub(crate) fn count(&self) -> usize {
        self.count.load(Acquire)
    }

    #[inline]
    pub(crate) fn layout(&self) -> Layout {
        Layout {
            shard_count: self.count(),
        }
    }

    /// Every index in rising order, with those of the shards that are added meanwhile.
    pub(crate) fn indexes(&self) -> impl Iterator<Item = usize> {
        (0..).take_while(|index| *index < self.count())
    }

    /// The memory that the keys of all shards hold.
    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    #[inline(always)]
    pub(crate) fn get(&self, index: usize) -> &LockedShard {
        let group = self.groups[index / GROUP_LEN].get();
        &group.expect("a shard is allocated before it is counted")[index % GROUP_LEN]
    }

    /// Locks a shard, moves its time forward to `now`, and runs `operation` on it.
    pub(crate) fn update<T>(
        &self,
        index: usize,
        now: Time,
        operation: impl FnOnce(&mut Shard) -> T,
    ) -> T {
        self.run(&self.get(index).mutex.lock(), now, operation)
            .result
    }

    /// The same as [`Shards::update`], on the shard that has a key.
    #[inline(always)]
    pub(crate) fn update_key<T>(
        &self,
        hash: KeyHash,
        now: Time,
        operation: impl FnOnce(&mut Shard) -> T,
    ) -> Measured<T> {
        loop {
            let layout = self.layout();
            let guard = self.get(layout.index_of(hash)).mutex.lock();
            // The key may have moved while this thread waited for the lock.
            if self.layout() == layout {
                return self.run(&guard, now, operation);
            }
        }
    }

    /// The same as [`Shards::update`], but does nothing if another thread holds the shard.
    pub(crate) fn try_update(&self, index: usize, now: Time, operation: impl FnOnce(&mut Shard)) {
        if let Some(guard) = self.get(index).mutex.try_lock() {
            self.run(&guard, now, operation);
        }
    }

    /// Runs `operations` while this thread holds the shards that have these keys.
    pub(crate) fn hold<T>(
        &self,
        hashes: impl Iterator<Item = KeyHash> + Clone,
        operations: impl FnOnce() -> T,
    ) -> T {
        loop {
            let layout = self.layout();
            let indexes = hashes.clone().map(|hash| layout.index_of(hash));
            let mut indexes: SmallVec<[usize; 2]> = indexes.collect();
            // All threads lock in the same order, so that they cannot deadlock.
            indexes.sort_unstable();
            indexes.dedup();
            let guards = indexes.iter().map(|index| self.get(*index).mutex.lock());
            let _guards: SmallVec<[Guard; 2]> = guards.collect();
            if self.layout() == layout {
                return operations();
            }
        }
    }

    /// Runs `operations` while this thread holds every shard.
    pub(crate) fn hold_all<T>(&self, operations: impl FnOnce() -> T) -> T {
        let guards = self.indexes().map(|index| self.get(index).mutex.lock());
        let _guards: Vec<Guard> = guards.collect();
        operations()
    }

    /// Adds a shard, unless there are [`MAX_SHARDS`] or another thread has just added it.
    pub(crate) fn split(&self) {
        let layout = self.layout();
        let new_index = layout.shard_count;
        if new_index == MAX_SHARDS {
            return;
        }
        self.allocate(new_index);
        let next_layout = Layout {
            shard_count: new_index + 1,
        };
        self.update(layout.next_to_split(), NO_TIME, |old| {
            if self.layout() == layout {
                self.update(new_index, old.now(), |new| {
                    old.split_off(new, |hash| next_layout.index_of(hash) == new_index);
                });
                self.count.store(next_layout.shard_count, Release);
            }
        });
    }

    pub(crate) fn stats(&self) -> Stats {
        let mut total = Stats::default();
        // Long scans go forward. Going backward meets a scan once, instead of at every shard.
        for index in (0..self.count()).rev() {
            let stats = self.get(index).mutex.lock().borrow().shard.stats();
            total.keys = total.keys.wrapping_add(stats.keys);
            total.expired += stats.expired;
            total.evicted += stats.evicted;
        }
        total
    }

    /// Runs `operation` on a locked shard, and counts the memory that it takes or releases.
    #[inline(always)]
    fn run<T>(
        &self,
        guard: &Guard,
        now: Time,
        operation: impl FnOnce(&mut Shard) -> T,
    ) -> Measured<T> {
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

    /// Makes the group that has `index`, if there is none yet.
    fn allocate(&self, index: usize) {
        let first = index - index % GROUP_LEN;
        let new_shard = |position| {
            let counted = CountedShard {
                counted_bytes: 0,
                shard: (self.new_shard)(first + position),
            };
            LockedShard {
                hint: AtomicU64::new(0),
                mutex: ReentrantMutex::new(RefCell::new(counted)),
            }
        };
        self.groups[index / GROUP_LEN].get_or_init(|| Box::new(std::array::from_fn(new_shard)));
    }
}
