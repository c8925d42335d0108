//! A hash table of records of any size, in one mapping of memory.
//!
//! The mapping starts with an index of 32-bit slots, probed linearly. Each holds a record's offset
//! and, in the bits that the offset leaves, part of its key's hash. Records follow, in the order in
//! which they came. Nothing is ever taken out: a record is marked dead, and one mechanism,
//! [`Table::rebuild`], grows, shrinks and compacts by copying the living to a new mapping. Pages
//! that were never written cost nothing, and the old mapping goes straight back to the system.

use std::alloc::{Layout, handle_alloc_error};

use memmap2::MmapMut;
use tollgate_core::same_bytes;

use crate::key::{Key, KeyHash};
use crate::prefetch::prefetch;
use crate::record::{Flag, Record};

pub(crate) const PAGE_BYTES: usize = 4096;
const SLOT_BYTES: usize = 4;
/// A 16-byte key with one counter. It may lie across two cache lines.
pub(crate) const USUAL_RECORD_BYTES: usize = 44;
const HINT_SLOT_BITS: u32 = 28;

/// The outcome of a search, good until the table next changes shape.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    /// The slot that the key has, or would get.
    slot: usize,
    /// Where its record starts, if it has a living one.
    pub(crate) record: Option<usize>,
}

/// In this order, the fields that every decision reads share a cache line.
#[repr(C)]
pub(crate) struct Table {
    memory: Option<MmapMut>,
    slots: usize,
    /// The bits of a slot that hold an offset, in units of 4 bytes.
    offset_mask: u32,
    /// Where the next record goes.
    end: usize,
    filled_slots: usize,
    len: usize,
    dead_bytes: usize,
    /// Slots per 100 keys after a rebuild. Tables differ in it, so that they do not all grow at once.
    headroom: usize,
    seed: ahash::RandomState,
    /// Where the records that are flagged as changed start, and some that no longer are.
    changed: Vec<usize>,
}

#[inline(always)]
fn slot_at(memory: &[u8], slot: usize) -> u32 {
    u32::from_le_bytes(
        memory[slot * SLOT_BYTES..][..SLOT_BYTES]
            .try_into()
            .expect("four bytes"),
    )
}

impl Table {
    pub(crate) fn new(seed: ahash::RandomState, number: usize) -> Table {
        let headroom = 190 + number % 50;
        Table {
            memory: None,
            slots: 0,
            offset_mask: 0,
            end: 0,
            filled_slots: 0,
            len: 0,
            dead_bytes: 0,
            headroom,
            changed: Vec::new(),
            seed,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The memory that has been written to.
    #[inline]
    pub(crate) fn resident_bytes(&self) -> usize {
        self.end.next_multiple_of(PAGE_BYTES)
    }

    /// Whether a rebuild would give back enough to be worth its time.
    pub(crate) fn is_wasteful(&self) -> bool {
        self.dead_bytes > 0 && (self.len == 0 || self.dead_bytes > (self.end / 6).max(PAGE_BYTES))
    }

    #[inline(always)]
    fn memory(&self) -> &[u8] {
        self.memory.as_deref().unwrap_or_default()
    }

    /// The table from offset `at` on.
    #[inline(always)]
    pub(crate) fn bytes_mut(&mut self, at: usize) -> &mut [u8] {
        &mut self.memory.as_deref_mut().unwrap_or_default()[at..]
    }

    #[inline(always)]
    pub(crate) fn record(&self, at: usize) -> Record<'_> {
        Record::read(self.memory(), at)
    }

    /// The first living record from offset `at` on. Start with 0.
    #[inline]
    pub(crate) fn next_record(&self, at: usize) -> Option<Record<'_>> {
        let mut at = at.max(self.slots * SLOT_BYTES);
        while at < self.end {
            let record = self.record(at);
            if !record.is_dead() {
                return Some(record);
            }
            at += record.bytes().len();
        }
        None
    }

    /// The living records, oldest first.
    pub(crate) fn records(&self) -> impl Iterator<Item = Record<'_>> {
        std::iter::successors(self.next_record(0), |record| {
            self.next_record(record.at + record.bytes().len())
        })
    }

    /// Walks the slots from the home of `hash`, until one is empty or points at an accepted offset.
    #[inline(always)]
    fn probe(&self, hash: KeyHash, accept: impl Fn(usize) -> bool) -> (usize, Option<usize>) {
        let Some(memory) = self.memory.as_deref() else {
            return (0, None);
        };
        let mut slot = hash.home(self.slots);
        loop {
            let entry = slot_at(memory, slot);
            if entry == 0 {
                return (slot, None);
            }
            let at = (entry & self.offset_mask) as usize * 4;
            if (entry ^ hash.upper()) & !self.offset_mask == 0 && accept(at) {
                return (slot, Some(at));
            }
            slot = if slot + 1 == self.slots { 0 } else { slot + 1 };
        }
    }

    #[inline(always)]
    pub(crate) fn find(&self, key: Key) -> Place {
        let (slot, at) = self.probe(
            key.hash,
            #[inline(always)]
            |at| same_bytes(self.record(at).key(), key.bytes),
        );
        Place {
            slot,
            record: at.filter(|at| !self.record(*at).is_dead()),
        }
    }

    /// The index's page number and its count of slots, in one word.
    #[inline(always)]
    pub(crate) fn index_hint(&self) -> u64 {
        ((self.memory().as_ptr().addr() / PAGE_BYTES) as u64) << HINT_SLOT_BITS | self.slots as u64
    }

    /// Where the search for a key begins, and where it has probably ended by.
    #[inline(always)]
    pub(crate) fn slot_addresses(index_hint: u64, hash: KeyHash) -> [usize; 2] {
        let (page, slots) = (
            index_hint >> HINT_SLOT_BITS,
            index_hint & ((1 << HINT_SLOT_BITS) - 1),
        );
        let slot = page as usize * PAGE_BYTES + hash.home(slots as usize) * SLOT_BYTES;
        [slot, slot + 4 * SLOT_BYTES]
    }

    /// Where a key's record probably starts, going by the index alone.
    #[inline(always)]
    pub(crate) fn likely_record(&self, hash: KeyHash) -> Option<usize> {
        self.probe(hash, |_| true).1
    }

    #[inline(always)]
    pub(crate) fn address(&self, at: usize) -> usize {
        self.memory().as_ptr().addr() + at
    }

    /// Makes `record` the record of `key`, which was looked for at `place`.
    pub(crate) fn put(&mut self, mut place: Place, key: Key, record: &[u8]) {
        if let Some(at) = place.record {
            if self.record(at).bytes().len() == record.len() {
                return self.bytes_mut(at)[..record.len()].copy_from_slice(record);
            }
            self.kill(at);
        }
        if self.end + record.len() > self.memory().len()
            || (self.filled_slots + 1) * 5 > self.slots * 4
        {
            self.rebuild(record.len());
            place = self.find(key);
        }
        self.append(place.slot, key.hash, record);
    }

    fn append(&mut self, slot: usize, hash: KeyHash, record: &[u8]) {
        let entry = hash.upper() & !self.offset_mask | (self.end / 4) as u32;
        self.filled_slots += usize::from(slot_at(self.memory(), slot) == 0);
        self.bytes_mut(slot * SLOT_BYTES)[..SLOT_BYTES].copy_from_slice(&entry.to_le_bytes());
        self.bytes_mut(self.end)[..record.len()].copy_from_slice(record);
        self.end += record.len();
        self.len += 1;
    }

    pub(crate) fn kill(&mut self, at: usize) {
        self.dead_bytes += self.record(at).bytes().len();
        self.len -= 1;
        self.set_flag(at, Flag::Dead, true);
    }

    #[inline]
    pub(crate) fn set_flag(&mut self, at: usize, flag: Flag, on: bool) {
        Record::set_flag(self.bytes_mut(at), flag, on);
    }

    #[inline]
    pub(crate) fn mark_changed(&mut self, at: usize) {
        if !self.record(at).has(Flag::Changed) {
            self.set_flag(at, Flag::Changed, true);
            self.changed.push(at);
        }
    }

    /// Where changed records start. They are on their way into the cache.
    pub(crate) fn take_changed(&mut self) -> Vec<usize> {
        for more in [0, USUAL_RECORD_BYTES - 1] {
            self.changed
                .iter()
                .for_each(|at| prefetch(self.address(at + more)));
        }
        let expected = self.changed.len();
        std::mem::replace(&mut self.changed, Vec::with_capacity(expected))
    }

    pub(crate) fn clear(&mut self) {
        *self = self.emptied();
    }

    fn emptied(&self) -> Table {
        Table {
            headroom: self.headroom,
            ..Table::new(self.seed.clone(), 0)
        }
    }

    /// Moves the living records to a new mapping, with room to double and for `extra_bytes` more.
    pub(crate) fn rebuild(&mut self, extra_bytes: usize) {
        let mut next = self.emptied();
        let needed = self.end - self.slots * SLOT_BYTES - self.dead_bytes + extra_bytes;
        if needed > 0 {
            next.slots = (self.len * self.headroom / 100).max(64);
            next.end = next.slots * SLOT_BYTES;
            let size = (next.end + needed * 2).next_multiple_of(PAGE_BYTES);
            let memory =
                MmapMut::map_anon(size).unwrap_or_else(|_| handle_alloc_error(Layout::new::<u8>()));
            next.memory = Some(memory);
            next.offset_mask = ((size / 4).next_power_of_two() - 1) as u32;
        }
        for record in self.records() {
            let hash = KeyHash::new(&self.seed, record.key());
            next.changed
                .extend(record.has(Flag::Changed).then_some(next.end));
            next.append(next.probe(hash, |_| false).0, hash, record.bytes());
        }
        *self = next;
    }
}
