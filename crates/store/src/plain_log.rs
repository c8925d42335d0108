//! The entries of a log that no hit with an id has joined.
//!
//! The newest is in the log's cell, so that a log of one entry needs no block. The others are in a
//! [`Ring`].

use smallvec::SmallVec;
use tollgate_core::{MAX_LOG_ENTRIES, Time};

use crate::arena::{Arena, BlockId};
use crate::ring::{Entry, Ring, UnsentEdits};
use crate::side::SideStorage;

/// A ring this small is never shrunk.
const SMALL_CAPACITY: usize = 16;
const MIN_GROWTH: usize = 4;

// A count of unsent entries that saturates then covers the whole ring.
const _: () = assert!(MAX_LOG_ENTRIES - 1 == Ring::MAX_CAPACITY);

#[derive(Clone, Copy)]
pub(crate) struct PlainLog<'a> {
    side: &'a SideStorage,
    /// It has no units if the log is empty.
    pub(crate) newest: Entry,
    ring: BlockId,
    /// The units in the ring, once [`PlainLog::drop_expired`] has run.
    older_units: u64,
}

impl<'a> PlainLog<'a> {
    #[inline]
    pub(crate) fn new(side: &'a SideStorage, newest: Entry, ring: BlockId) -> PlainLog<'a> {
        PlainLog {
            side,
            newest,
            ring,
            older_units: 0,
        }
    }

    /// The ring's block, to be written to the cell. An empty ring is freed.
    #[inline]
    pub(crate) fn into_block(self) -> BlockId {
        if self.older_units > 0 || self.ring == BlockId::NONE {
            return self.ring;
        }
        self.side.with_arena(|arena| arena.free(self.ring));
        BlockId::NONE
    }

    #[inline]
    pub(crate) fn units(&self) -> u64 {
        self.older_units + self.newest.units
    }

    /// This must run before any other method.
    #[inline(always)]
    pub(crate) fn drop_expired(&mut self, now: Time) {
        let has_expired = self.newest.expires_at <= now;
        if has_expired {
            self.newest = Entry::default();
        }
        let is_sparse = self.with_ring(
            #[inline(always)]
            |ring| {
                // The times of a log that has expired may be too old to be read.
                let count = if has_expired {
                    ring.len()
                } else {
                    ring.count_expired(now)
                };
                ring.drop_oldest(count);
                ring.capacity() > SMALL_CAPACITY && ring.len() < ring.capacity() / 4
            },
        );
        if is_sparse {
            self.shrink();
        }
    }

    #[inline]
    pub(crate) fn expiry_of_unit(&self, nth: u64) -> Time {
        let near = self.newest.expires_at;
        if nth > self.older_units {
            return near;
        }
        self.read_ring(|ring| ring.expiry(ring.index_of_unit(nth), near))
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, expires_at: Time, units: u64) {
        if self.newest.units > 0 && self.try_push_older(self.newest) {
            self.newest.units = 0;
        }
        self.newest.expires_at = expires_at;
        self.newest.units += units;
    }

    pub(crate) fn remove_newest(&mut self, units: u64) {
        if units < self.newest.units {
            self.newest.units -= units;
            return;
        }
        let kept = self.units().saturating_sub(units);
        let near = self.newest.expires_at;
        self.newest = self.with_ring(|ring| {
            if kept == 0 {
                ring.drop_newest(ring.len());
                return Entry::default();
            }
            let index = ring.index_of_unit(kept);
            let newest = Entry {
                expires_at: ring.expiry(index, near),
                units: kept - ring.units_before(index),
            };
            ring.drop_newest(ring.len() - index);
            newest
        });
    }

    /// Appends an entry to the ring. Returns false, and does nothing, if the log is full.
    #[inline(always)]
    pub(crate) fn try_push_older(&mut self, entry: Entry) -> bool {
        let is_weighted = entry.units != 1;
        let has_room = |ring: &Ring| ring.len() < ring.capacity();
        let is_pushed = self.with_ring(
            #[inline(always)]
            |ring| {
                let fits = has_room(ring) && (ring.is_weighted() || !is_weighted);
                if fits {
                    ring.push(entry);
                }
                fits
            },
        );
        is_pushed || self.grow_and_push(entry)
    }

    /// Grows by a quarter instead of doubling, because logs take most of a store's memory.
    #[cold]
    fn grow_and_push(&mut self, entry: Entry) -> bool {
        let len = self.older_count();
        if len == Ring::MAX_CAPACITY {
            return false;
        }
        let capacity = (len + (len / 4).max(MIN_GROWTH)).min(Ring::MAX_CAPACITY);
        self.reshape(capacity, entry.units != 1);
        self.with_ring(|ring| ring.push(entry));
        true
    }

    #[cold]
    fn shrink(&mut self) {
        self.reshape((self.older_count() * 2).max(MIN_GROWTH), false);
    }

    /// Moves the entries to a ring with this capacity.
    fn reshape(&mut self, capacity: usize, needs_weights: bool) {
        self.side.with_arena(|arena: &mut Arena| {
            if self.ring == BlockId::NONE {
                self.ring = arena.allocate(Ring::words(capacity, needs_weights));
                Ring::create(arena.get_mut(self.ring), capacity);
                return;
            }
            let mut old_block = SmallVec::<[u64; 32]>::from_slice(arena.get(self.ring));
            let old = Ring::open(&mut old_block);
            let is_weighted = needs_weights || old.is_weighted();
            arena.resize(self.ring, Ring::words(capacity, is_weighted));
            Ring::create(arena.get_mut(self.ring), capacity).copy_from(&old);
        });
    }

    /// Runs `change` on the ring. With no ring, it returns the default.
    #[inline(always)]
    fn with_ring<T: Default>(&mut self, change: impl FnOnce(&mut Ring) -> T) -> T {
        let (result, units) = self.read_ring(
            #[inline(always)]
            |ring| (change(ring), ring.units_before(ring.len())),
        );
        self.older_units = units;
        result
    }

    /// The same, for an operation that leaves the entries as they are.
    #[inline(always)]
    fn read_ring<T: Default>(&self, read: impl FnOnce(&mut Ring) -> T) -> T {
        if self.ring == BlockId::NONE {
            return T::default();
        }
        self.side.with_arena(
            #[inline(always)]
            |arena| read(&mut Ring::open(arena.get_mut(self.ring))),
        )
    }
}

/// Saving and loading.
impl PlainLog<'_> {
    pub(crate) fn older_count(&self) -> usize {
        self.read_ring(|ring| ring.len())
    }

    /// The newest `count` entries of the ring, oldest first.
    pub(crate) fn older_entries(&self, count: usize) -> Vec<Entry> {
        self.read_ring(|ring| {
            let indexes = ring.len().saturating_sub(count)..ring.len();
            let entries = indexes.map(|index| ring.entry(index, self.newest.expires_at));
            entries.collect()
        })
    }

    /// Drops `count` entries from the old end of the ring, or all if it has fewer.
    pub(crate) fn drop_oldest(&mut self, count: usize) {
        self.with_ring(|ring| ring.drop_oldest(count.min(ring.len())));
    }

    /// The same from its new end.
    pub(crate) fn drop_newest_older(&mut self, count: usize) {
        self.with_ring(|ring| ring.drop_newest(count.min(ring.len())));
    }

    /// What the replicas lack, or `None` if they need the whole log.
    pub(crate) fn unsent(&self) -> Option<UnsentEdits> {
        self.read_ring(|ring| (ring.header.was_sent == 1).then_some(ring.header.unsent))
    }

    /// Records that the replicas have every entry.
    pub(crate) fn mark_sent(&self) {
        self.read_ring(|ring| {
            ring.header.was_sent = 1;
            ring.header.unsent = UnsentEdits::default();
        });
    }
}
