//! The store, and its operations on the whole keyspace. Those on one key are in `key_operations`.

use std::sync::Arc;

use tollgate_core::Time;

use crate::change_log::{ChangeLog, SlotCounts};
use crate::chunk::{ChangeFormat, Chunk, InvalidChunk};
use crate::descriptors::Descriptors;
use crate::eviction::Evictor;
use crate::key::{Key, KeyHash};
use crate::load::LoadMode;
use crate::load_batch::LoadBatch;
use crate::replication::{Review, Sink};
use crate::shard::{Shard, Stats};
use crate::shards::{MAX_SHARDS, NO_TIME, NewShard, Shards};
use crate::side::SideStorage;
use crate::table::Table;
use crate::{expiry, load, prefetcher, replication, save};

/// Enough that threads seldom meet, and few enough to stay in the cache.
const FIRST_SHARD_COUNT: usize = 256;
/// Past this size on average, the shards are split, which keeps every pause short. Much smaller ones
/// would each waste half a page, and have too few keys to choose evictions well.
const SHARD_BYTES: usize = 128 << 10;

/// What [`Store::scan`] gives.
#[derive(Default)]
pub struct ScanStep {
    /// The keys of one shard.
    pub keys: Vec<Box<[u8]>>,
    /// Where the scan goes on, unless it is complete.
    pub next_cursor: Option<usize>,
}

/// Keys and their counters, shared between threads. Every operation on a key is atomic.
pub struct Store {
    shards: Shards,
    seed: ahash::RandomState,
    evictor: Evictor,
    /// `None` unless the store tracks its changes.
    slot_counts: Option<Arc<SlotCounts>>,
}

impl Store {
    /// An empty store that evicts keys rather than hold more than `max_bytes`.
    pub fn new(max_bytes: usize) -> Store {
        let shard_count = first_shard_count(max_bytes);
        Store::build(max_bytes, shard_count, ahash::RandomState::new(), None)
    }

    /// An empty store that also tracks its changes, and counts its keys in each of `slots` slots.
    pub fn with_change_log(max_bytes: usize, slots: u16, slot_of: fn(&[u8]) -> u16) -> Store {
        let slot_counts = Arc::new(SlotCounts::new(slots, slot_of));
        let shard_count = first_shard_count(max_bytes);
        let seed = ahash::RandomState::new();
        Store::build(max_bytes, shard_count, seed, Some(slot_counts))
    }

    /// The same as [`Store::with_change_log`], for simulations. Its hash seed is fixed, so the same
    /// calls have the same results in every process. Never give it keys that clients choose.
    ///
    /// # Panics
    ///
    /// If `shard_count` is not a power of two.
    pub fn repeatable(
        max_bytes: usize,
        shard_count: usize,
        slots: u16,
        slot_of: fn(&[u8]) -> u16,
    ) -> Store {
        assert!(shard_count.is_power_of_two());
        let slot_counts = Arc::new(SlotCounts::new(slots, slot_of));
        // Unlike `with_seed`, this mixes in nothing that is random.
        let seed = ahash::RandomState::with_seeds(1, 2, 3, 4);
        Store::build(max_bytes, shard_count, seed, Some(slot_counts))
    }

    fn build(
        max_bytes: usize,
        shard_count: usize,
        seed: ahash::RandomState,
        slot_counts: Option<Arc<SlotCounts>>,
    ) -> Store {
        let shards = Shards::new(shard_count, shard_maker(seed.clone(), slot_counts.clone()));
        Store {
            shards,
            seed,
            evictor: Evictor::new(max_bytes),
            slot_counts,
        }
    }

    pub(crate) fn shards(&self) -> &Shards {
        &self.shards
    }

    /// Runs `operation` on the key's shard. Then evicts, if it took the store over its memory cap.
    #[inline(always)]
    pub(crate) fn update<T>(
        &self,
        key: Key,
        now: Time,
        operation: impl FnOnce(&mut Shard) -> T,
    ) -> T {
        let measured = self.shards.update_key(key.hash, now, operation);
        if measured.grew && self.bytes() > self.max_bytes() {
            self.evictor.make_room(&self.shards, now);
        }
        measured.result
    }
}

fn first_shard_count(max_bytes: usize) -> usize {
    let count = (max_bytes / SHARD_BYTES).clamp(1, FIRST_SHARD_COUNT);
    count.next_power_of_two()
}

fn shard_maker(seed: ahash::RandomState, slot_counts: Option<Arc<SlotCounts>>) -> NewShard {
    let descriptors = Arc::new(Descriptors::new(seed.clone()));
    Box::new(move |index| {
        let change_log = match &slot_counts {
            Some(slot_counts) => ChangeLog::enabled(Arc::clone(slot_counts), index),
            None => ChangeLog::disabled(),
        };
        let table = Table::new(seed.clone(), Arc::clone(&descriptors), index);
        Shard::new(table, SideStorage::new(seed.clone()), change_log)
    })
}

/// Finding and locking keys.
impl Store {
    /// Hashes a key for this store.
    #[inline]
    pub fn key<'a>(&self, bytes: &'a [u8]) -> Key<'a> {
        Key {
            bytes,
            hash: KeyHash::new(&self.seed, bytes),
        }
    }

    /// Starts to load the keys' memory into the cache. Pass `with_logs` if they may be logs.
    #[inline]
    pub fn prefetch(&self, hashes: &[KeyHash], with_logs: bool) {
        prefetcher::prefetch_keys(&self.shards, hashes, with_logs);
    }

    /// Runs `operations` while no other thread can touch `keys`. `None` stands for every key.
    pub fn atomically<T>(&self, keys: Option<&[KeyHash]>, operations: impl FnOnce() -> T) -> T {
        match keys {
            Some(keys) => self.shards.hold(keys.iter().copied(), operations),
            None => self.shards.hold_all(operations),
        }
    }
}

/// Operations on the whole keyspace.
impl Store {
    /// Removes every key.
    pub fn clear(&self) {
        self.atomically(None, || {
            for index in self.shard_indexes() {
                self.shards.update(index, NO_TIME, Shard::clear);
            }
        });
    }

    /// Reclaims all that has expired, without the pauses that a [`Sweeper`](crate::Sweeper) takes.
    pub fn sweep(&self, now: Time) {
        for index in self.shard_indexes() {
            self.shards.update(index, now, |shard| {
                expiry::sweep(shard);
                expiry::compact_if_needed(shard);
            });
        }
    }

    /// How many shards there are. It never falls.
    pub fn shard_count(&self) -> usize {
        self.shards.count()
    }

    /// The index of every shard, with those that are added meanwhile. Work that visits them in this
    /// order misses no key, but may meet one twice.
    pub fn shard_indexes(&self) -> impl Iterator<Item = usize> {
        self.shards.indexes()
    }

    /// Whether the store has outgrown its shards. It then doubles them, so that they stay alike.
    pub fn needs_more_shards(&self) -> bool {
        let count = self.shard_count();
        let is_doubling = !count.is_power_of_two();
        let bytes = self.bytes().min(self.max_bytes());
        count < MAX_SHARDS && (is_doubling || bytes > count * SHARD_BYTES)
    }

    /// Splits one shard in two. It must not be called inside [`Store::atomically`].
    pub fn add_shard(&self) {
        self.shards.split();
    }

    /// One step of a scan, which starts with the cursor 0. It neither misses nor repeats a key that
    /// exists throughout. A cursor that no scan could have ends it.
    pub fn scan(&self, cursor: usize, now: Time) -> ScanStep {
        if cursor >= self.shard_count() {
            return ScanStep::default();
        }
        self.shards.update(cursor, now, |shard| ScanStep {
            keys: shard.live_records().map(|it| it.key().into()).collect(),
            next_cursor: self.shards.layout().next_in_scan(cursor),
        })
    }

    /// The keys of each step of a whole scan.
    pub fn scan_all(&self, now: Time) -> impl Iterator<Item = Vec<Box<[u8]>>> {
        let mut cursor = Some(0);
        std::iter::from_fn(move || {
            let step = self.scan(cursor?, now);
            cursor = step.next_cursor;
            Some(step.keys)
        })
    }

    /// How many keys a slot has. It is 0 unless the store tracks its changes.
    pub fn keys_in_slot(&self, slot: usize) -> u64 {
        match &self.slot_counts {
            Some(slot_counts) => slot_counts.keys_in_slot(slot),
            None => 0,
        }
    }

    /// The totals.
    pub fn stats(&self) -> Stats {
        self.shards.stats()
    }

    /// The memory that keys hold.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.shards.bytes()
    }

    /// The memory cap.
    #[inline]
    pub fn max_bytes(&self) -> usize {
        self.evictor.max_bytes()
    }
}

/// Snapshots and replication.
impl Store {
    /// Appends one shard's keys to `out`, as a chunk. Returns the first format that has them all.
    pub fn save_shard(&self, index: usize, now: Time, out: &mut Vec<u8>) -> ChangeFormat {
        self.shards
            .update(index, now, |shard| save::save_shard(shard, out))
    }

    /// Loads the keys of a chunk that `is_wanted` picks. It reads every [`ChangeFormat`], but a
    /// merge takes only whole keys.
    pub fn load(
        &self,
        mut chunk: Chunk,
        now: Time,
        mode: LoadMode,
        is_wanted: impl Fn(&[u8]) -> bool,
    ) -> Result<(), InvalidChunk> {
        if mode == LoadMode::Merge {
            chunk = chunk.whole_keys_only();
        }
        let mut batch = LoadBatch::default();
        while chunk.has_keys() {
            batch.read(&mut chunk, |key| is_wanted(key).then(|| self.key(key).hash))?;
            self.prefetch(batch.hashes(), false);
            for (key, saved) in batch.keys() {
                self.update(key, now, |shard| {
                    load::load_key(shard, key, &saved, chunk.at, mode)
                })?;
            }
        }
        Ok(())
    }

    /// Gives `sink` each key that has changed since the last call, in the format that it asks for.
    pub fn drain_changes(&self, now: Time, sink: &mut impl Sink) {
        let mut buffer = Vec::new();
        for index in self.shard_indexes() {
            self.shards.update(index, now, |shard| {
                replication::drain_changes(shard, sink, &mut buffer);
            });
        }
    }

    /// Gives `changes` a shard's changes, and then gives `copy` all of its keys.
    ///
    /// Both happen under one lock. Otherwise a log's new entries could be in the copy, and then
    /// come again as a change.
    pub fn copy_shard(
        &self,
        index: usize,
        now: Time,
        changes: &mut impl Sink,
        copy: &mut impl Sink,
    ) {
        let mut buffer = Vec::new();
        self.shards.update(index, now, |shard| {
            replication::drain_changes(shard, changes, &mut buffer);
            replication::copy(shard, copy, &mut buffer);
        });
    }

    /// Does to each key in a shard what `choose` says, given the key's slot and whether it is
    /// marked as stale. The memory of the keys that it removes is released at once.
    pub fn review(&self, index: usize, choose: impl Fn(u16, bool) -> Review) {
        self.shards
            .update(index, NO_TIME, |shard| replication::review(shard, choose));
    }
}
