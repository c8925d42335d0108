//! What a store in a cluster keeps besides its keys: which have changed, and how many each slot has.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use tollgate_core::Time;

use crate::Store;
use crate::record::Flag;
use crate::shard::Shard;

/// How keys are divided among nodes.
pub(crate) struct SlotCounts {
    pub(crate) slot_of: fn(&[u8]) -> u16,
    counts: Box<[AtomicU32]>,
}

impl SlotCounts {
    pub(crate) fn add(&self, key: &[u8], change: i32) {
        self.counts[usize::from((self.slot_of)(key))].fetch_add(change as u32, Relaxed);
    }
}

/// A shard's share. Its table lists the records that have changed.
pub(crate) struct Tracking {
    pub(crate) slots: Arc<SlotCounts>,
    /// Keys that commands have removed. Followers expire and evict by themselves.
    pub(crate) deleted: Vec<Box<[u8]>>,
}

/// What [`Store::review`] does with a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Review {
    /// Leaves it.
    Keep,
    /// Marks it as stale, until it is next loaded.
    MarkStale,
    /// Removes it, which is no change for followers to hear of.
    Drop,
    /// Removes it as a command would.
    Delete,
}

/// Takes keys that are being written down, each with its slot and the time that it is relative to.
pub trait Sink {
    /// Whether keys in this slot are wanted.
    fn wants(&self, slot: u16) -> bool;
    /// Takes one key, as it would stand in a chunk taken at `at`.
    fn take(&mut self, slot: u16, at: Time, saved: &[u8]);
}

impl Shard {
    fn slot_of(&self) -> fn(&[u8]) -> u16 {
        self.tracking
            .as_ref()
            .map_or(|_| 0, |tracking| tracking.slots.slot_of)
    }

    fn drain_changes(&mut self, sink: &mut impl Sink, saved: &mut Vec<u8>) {
        let Some(tracking) = &mut self.tracking else {
            return;
        };
        let slot_of = tracking.slots.slot_of;
        // First, since a key may have been made again.
        for key in std::mem::take(&mut tracking.deleted) {
            saved.clear();
            self.save_key(&key, std::iter::empty(), false, saved);
            sink.take(slot_of(&key), self.now, saved);
        }
        for at in self.table.take_changed() {
            let record = self.table.record(at);
            if record.is_dead() || !record.has(Flag::Changed) {
                continue;
            }
            let slot = slot_of(record.key());
            if sink.wants(slot) {
                saved.clear();
                self.save_key(record.key(), record.live_cells(self.now), true, saved);
                sink.take(slot, self.now, saved);
            }
            record
                .cells()
                .for_each(|(_, cell)| self.histories.mark_sent(cell.history()));
            self.table.set_flag(at, Flag::Changed, false);
        }
    }
}

impl Store {
    /// An empty store that tracks its changes, and counts its keys in each of so many slots.
    pub fn tracking(max_bytes: usize, slots: u16, slot_of: fn(&[u8]) -> u16) -> Store {
        // Fewer than usual, since each is visited every time that changes are drained.
        let mut store = Store::with_shards(max_bytes, 512);
        let slots = Arc::new(SlotCounts {
            slot_of,
            counts: (0..slots).map(|_| AtomicU32::new(0)).collect(),
        });
        for lock in &mut store.shards {
            lock.0.get_mut().get_mut().tracking = Some(Box::new(Tracking {
                slots: slots.clone(),
                deleted: Vec::new(),
            }));
        }
        store.slots = Some(slots);
        store
    }

    /// How many keys a slot has, if the store is tracking.
    pub fn keys_in_slot(&self, slot: usize) -> u64 {
        self.slots
            .as_ref()
            .map_or(0, |slots| slots.counts[slot].load(Relaxed).into())
    }

    /// Gives `sink` the keys that have changed since the last call, each once. A long log is given as
    /// its new entries.
    pub fn drain_changes(&self, now: Time, sink: &mut impl Sink) {
        let mut saved = Vec::new();
        (0..self.shard_count()).for_each(|index| {
            self.in_shard(index, now, |shard| shard.drain_changes(sink, &mut saved))
        });
    }

    /// Gives `changes` a shard's changes, and then gives `copy` its keys. It is one step, or a log's
    /// new entries would be in the copy and come again as a change.
    pub fn copy_shard(
        &self,
        index: usize,
        now: Time,
        changes: &mut impl Sink,
        copy: &mut impl Sink,
    ) {
        let mut saved = Vec::new();
        self.in_shard(index, now, |shard| {
            shard.drain_changes(changes, &mut saved);
            for record in shard.table.records() {
                let slot = shard.slot_of()(record.key());
                if copy.wants(slot) && shard.now < record.expires_at() {
                    saved.clear();
                    shard.save_key(
                        record.key(),
                        record.live_cells(shard.now),
                        false,
                        &mut saved,
                    );
                    copy.take(slot, shard.now, &saved);
                }
            }
        });
    }

    /// Deals with each of a shard's keys, given its slot and whether it is marked as stale.
    pub fn review(&self, index: usize, review: impl Fn(u16, bool) -> Review) {
        self.in_shard(index, Time(0), |shard| {
            let mut next = 0;
            while let Some(record) = shard.table.next_record(next) {
                let at = record.at;
                next = at + record.bytes().len();
                match review(shard.slot_of()(record.key()), record.has(Flag::Stale)) {
                    Review::Keep => {}
                    Review::MarkStale => shard.table.set_flag(at, Flag::Stale, true),
                    Review::Drop => shard.discard(at),
                    Review::Delete => {
                        shard
                            .tracking
                            .iter_mut()
                            .for_each(|tracking| tracking.deleted.push(record.key().into()));
                        shard.discard(at);
                    }
                }
            }
        });
    }
}
