//! An owner and its replica, and the ways in which keys pass between stores.

use tollgate_core::Time;
use tollgate_store::{ChangeFormat, Chunk, LoadMode, Store};

use crate::action::Upkeep;
use crate::chunks::Chunks;

/// Later than anything expires.
pub(crate) const END_OF_TIME: Time = Time(u64::MAX / 2);

pub(crate) fn new_store(shards: usize) -> Store {
    Store::repeatable(256 << 20, shards, 1, |_| 0)
}

pub(crate) fn drain(store: &Store, format: ChangeFormat, now: Time) -> Vec<Vec<u8>> {
    let mut sink = Chunks::new(format);
    store.drain_changes(now, &mut sink);
    sink.chunks
}

/// A store's changes, and then all of its keys.
pub(crate) fn copy(store: &Store, format: ChangeFormat, now: Time) -> Vec<Vec<u8>> {
    let mut changes = Chunks::new(format);
    let mut keys = Chunks::new(format);
    for shard in 0..store.shard_count() {
        store.copy_shard(shard, now, &mut changes, &mut keys);
    }
    [changes.chunks, keys.chunks].concat()
}

pub(crate) fn save(store: &Store, now: Time) -> Vec<Vec<u8>> {
    let mut chunks = vec![Vec::new(); store.shard_count()];
    for (shard, chunk) in chunks.iter_mut().enumerate() {
        store.save_shard(shard, now, chunk);
    }
    chunks
}

pub(crate) fn load(store: &Store, chunks: &[Vec<u8>], mode: LoadMode, now: Time) {
    for bytes in chunks {
        let chunk = Chunk::parse(bytes).unwrap();
        store.load(chunk, now, mode, |_| true).unwrap();
    }
}

/// Deletes the plain counters that never expire, lets all else expire, and finds no memory held.
#[track_caller]
pub(crate) fn assert_frees_all_memory(store: &Store) {
    store.sweep(END_OF_TIME);
    for name in store.scan_all(END_OF_TIME).flatten() {
        let key = store.key(&name);
        assert_eq!(store.ttl_ms(key, END_OF_TIME), Some(u64::MAX));
        store.delete(key, END_OF_TIME);
    }
    drain(store, ChangeFormat::V2, END_OF_TIME);
    store.sweep(END_OF_TIME);
    assert_eq!(store.bytes(), 0, "all memory comes back");
}

pub(crate) struct Pair {
    pub(crate) owner: Store,
    pub(crate) replica: Store,
    first_shard_count: usize,
    /// Changes that have left the owner, and have not reached the replica.
    in_flight: Vec<Vec<u8>>,
}

impl Pair {
    pub(crate) fn new(shards: usize) -> Pair {
        Pair {
            owner: new_store(shards),
            replica: new_store(shards),
            first_shard_count: shards,
            in_flight: Vec::new(),
        }
    }

    pub(crate) fn run(&mut self, upkeep: Upkeep, now: Time) {
        match upkeep {
            Upkeep::Sweep => self.owner.sweep(now),
            Upkeep::SweepReplica => self.replica.sweep(now),
            Upkeep::Split => self.owner.add_shard(),
            Upkeep::SplitReplica => self.replica.add_shard(),
            Upkeep::Replicate => self.send(drain(&self.owner, ChangeFormat::V2, now), now),
            Upkeep::ReplicateSlowly => {
                let changes = drain(&self.owner, ChangeFormat::V2, now);
                self.in_flight.extend(changes);
            }
            Upkeep::Copy => self.send(copy(&self.owner, ChangeFormat::V2, now), now),
            Upkeep::Failover => {
                self.run(Upkeep::Replicate, now);
                std::mem::swap(&mut self.owner, &mut self.replica);
                self.replace_replica(now);
            }
            Upkeep::Restart => self.restart(&[LoadMode::Replace], now),
            Upkeep::RestartByMerge => self.restart(&[LoadMode::Merge; 2], now),
            Upkeep::MergeOwnKeys => {
                load(&self.owner, &save(&self.owner, now), LoadMode::Merge, now)
            }
        }
    }

    fn send(&mut self, chunks: Vec<Vec<u8>>, now: Time) {
        self.in_flight.extend(chunks);
        load(&self.replica, &self.in_flight, LoadMode::Replace, now);
        self.in_flight.clear();
    }

    fn restart(&mut self, modes: &[LoadMode], now: Time) {
        let saved = save(&self.owner, now);
        assert_frees_all_memory(&self.owner);
        self.owner = new_store(self.first_shard_count);
        for &mode in modes {
            load(&self.owner, &saved, mode, now);
        }
        self.replace_replica(now);
    }

    fn replace_replica(&mut self, now: Time) {
        assert_frees_all_memory(&self.replica);
        self.replica = new_store(self.first_shard_count);
        self.in_flight.clear();
        self.run(Upkeep::Copy, now);
    }
}
