//! A hash table of records of any size, in one mapping of memory.
//!
//! The mapping starts with an index of 32-bit buckets, which are probed linearly. A bucket holds a
//! record's offset in its low bits, and part of the key's hash in the rest. An empty bucket is 0.
//! The records follow the index, in the order in which they were added.
//!
//! Removing a record only marks it as dead. It goes with the next rebuild.

mod rebuild;

use std::sync::Arc;

use memmap2::MmapMut;
use tollgate_core::same_bytes;

use crate::cell::Cell;
use crate::cell_layout::{self, ALIGNMENT};
use crate::descriptors::Descriptors;
use crate::key::{Key, KeyHash};
use crate::mapping::{Occupancy, PAGE_BYTES};
use crate::packed_state::PackedState;
use crate::prefetch::prefetch;
use crate::record::{Flag, Record};

const BUCKET_BYTES: usize = 4;
/// Only the start of a longer record is prefetched.
const MAX_PREFETCHED_BYTES: usize = 128;
/// A rebuild gives each 100 keys this many buckets, plus a part of the spread. The part differs
/// between shards, so that they do not all grow at once.
const BUCKETS_PER_100_KEYS: usize = 190;
const BUCKETS_PER_100_KEYS_SPREAD: usize = 50;

/// The result of a search for a key. It is valid until a record is added or the table is rebuilt.
#[derive(Clone, Copy)]
pub(crate) struct Lookup {
    /// The bucket that the key has, or would get.
    bucket: usize,
    record_offset: Option<usize>,
}

impl Lookup {
    /// Where the key's record starts, if it has one.
    #[inline]
    pub(crate) fn record_offset(self) -> Option<usize> {
        self.record_offset
    }
}

/// Where a table's index is, in one word that can be read without the shard's lock.
///
/// The high bits are the page number of the index, and the low bits are its number of buckets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct IndexHint(pub(crate) u64);

impl IndexHint {
    const PAGE_SHIFT: u32 = 28;

    /// The addresses at which the search for a key starts, and by which it has probably ended.
    #[inline]
    pub(crate) fn bucket_addresses(self, hash: KeyHash) -> [usize; 2] {
        let page = (self.0 >> IndexHint::PAGE_SHIFT) as usize;
        let buckets = (self.0 & ((1 << IndexHint::PAGE_SHIFT) - 1)) as usize;
        let first = page * PAGE_BYTES + hash.first_bucket(buckets) * BUCKET_BYTES;
        [first, first + 4 * BUCKET_BYTES]
    }
}

/// The fields that every decision reads come first, so that they share a cache line.
#[repr(C)]
pub(crate) struct Table {
    memory: Option<MmapMut>,
    descriptors: Arc<Descriptors>,
    buckets: u32,
    /// The bits of a bucket that hold an offset, in units of [`ALIGNMENT`].
    offset_mask: u32,
    /// Where the next record goes.
    end: usize,
    /// The size of the average record, up to [`MAX_PREFETCHED_BYTES`].
    prefetched_bytes: usize,
    /// This includes the buckets of dead records.
    filled_buckets: usize,
    len: usize,
    dead_bytes: usize,
    buckets_per_100_keys: usize,
    seed: ahash::RandomState,
    /// The offset of every record that has [`Flag::Changed`], and of some that no longer have it.
    /// The table holds the list because a rebuild moves the records.
    changed: Vec<usize>,
}

impl Table {
    pub(crate) fn new(
        seed: ahash::RandomState,
        descriptors: Arc<Descriptors>,
        shard_index: usize,
    ) -> Table {
        let spread = shard_index % BUCKETS_PER_100_KEYS_SPREAD;
        Table::empty(seed, descriptors, BUCKETS_PER_100_KEYS + spread)
    }

    fn empty(
        seed: ahash::RandomState,
        descriptors: Arc<Descriptors>,
        buckets_per_100_keys: usize,
    ) -> Table {
        Table {
            memory: None,
            descriptors,
            buckets: 0,
            offset_mask: 0,
            end: 0,
            prefetched_bytes: 0,
            filled_buckets: 0,
            len: 0,
            dead_bytes: 0,
            buckets_per_100_keys,
            seed,
            changed: Vec::new(),
        }
    }

    fn empty_copy(&self) -> Table {
        let descriptors = Arc::clone(&self.descriptors);
        Table::empty(self.seed.clone(), descriptors, self.buckets_per_100_keys)
    }

    #[inline]
    pub(crate) fn descriptors(&self) -> &Descriptors {
        &self.descriptors
    }

    pub(crate) fn hash(&self, key: &[u8]) -> KeyHash {
        KeyHash::new(&self.seed, key)
    }

    /// The number of records that are not dead.
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The memory that has been written to.
    #[inline]
    pub(crate) fn resident_bytes(&self) -> usize {
        self.end.next_multiple_of(PAGE_BYTES)
    }

    pub(crate) fn occupancy(&self) -> Occupancy {
        Occupancy {
            written_bytes: self.end,
            dead_bytes: self.dead_bytes,
            is_empty: self.len == 0,
        }
    }

    #[inline(always)]
    pub(crate) fn find(&self, key: Key) -> Lookup {
        let lookup = self.probe(
            key.hash,
            #[inline(always)]
            |offset| same_bytes(self.record(offset).key(), key.bytes),
        );
        // A key whose record is dead keeps its bucket, for the record that it may get next.
        let is_dead = |offset| self.record(offset).has_flag(Flag::Dead);
        Lookup {
            bucket: lookup.bucket,
            record_offset: lookup.record_offset.filter(|offset| !is_dead(*offset)),
        }
    }

    #[inline(always)]
    pub(crate) fn record(&self, offset: usize) -> Record<'_> {
        Record::read(self.memory(), offset, &self.descriptors)
    }

    /// The first record that is not dead, from `offset` on. An offset of 0 gives the oldest.
    #[inline]
    pub(crate) fn next_record(&self, offset: usize) -> Option<Record<'_>> {
        let mut offset = offset.max(self.index_bytes());
        while offset < self.end {
            let record = self.record(offset);
            if !record.has_flag(Flag::Dead) {
                return Some(record);
            }
            offset = record.end_offset();
        }
        None
    }

    /// The records that are not dead, oldest first.
    pub(crate) fn records(&self) -> impl Iterator<Item = Record<'_>> {
        std::iter::successors(self.next_record(0), |record| {
            self.next_record(record.end_offset())
        })
    }

    /// Where a key's record probably starts. This reads only the index.
    #[inline]
    pub(crate) fn likely_record_offset(&self, hash: KeyHash) -> Option<usize> {
        self.probe(hash, |_| true).record_offset
    }

    /// The addresses of the first and last bytes of an average record at `offset`.
    #[inline]
    pub(crate) fn record_addresses(&self, offset: usize) -> [usize; 2] {
        let start = self.memory().as_ptr().addr() + offset;
        [start, start + self.prefetched_bytes - 1]
    }

    #[inline]
    pub(crate) fn index_hint(&self) -> IndexHint {
        let page = self.memory().as_ptr().addr() / PAGE_BYTES;
        IndexHint(((page as u64) << IndexHint::PAGE_SHIFT) | u64::from(self.buckets))
    }

    /// Makes `record` the record of `key`, in place of any that `lookup` found.
    pub(crate) fn put(&mut self, mut lookup: Lookup, key: Key, record: &[u8]) {
        if let Some(offset) = lookup.record_offset {
            if self.record(offset).bytes().len() == record.len() {
                self.write(offset, record);
                return;
            }
            self.remove(offset);
        }
        let is_out_of_memory = self.end + record.len() > self.memory().len();
        // The index is kept at most four fifths full.
        let is_index_full = (self.filled_buckets + 1) * 5 > self.buckets() * 4;
        if is_out_of_memory || is_index_full {
            self.rebuild(self.roomy_buckets(self.len), record.len());
            lookup = self.find(key);
        }
        self.append(lookup.bucket, key.hash, record);
    }

    /// Marks the record at `offset` as dead.
    pub(crate) fn remove(&mut self, offset: usize) {
        self.dead_bytes += self.record(offset).bytes().len();
        self.len -= 1;
        Record::set_flag(self.bytes_from(offset), Flag::Dead);
    }

    pub(crate) fn clear(&mut self) {
        *self = self.empty_copy();
    }

    /// Applies [`cell_layout::overwrite`] to the cell at `offset`.
    #[inline(always)]
    pub(crate) fn overwrite_cell(&mut self, offset: usize, cell: &Cell) -> bool {
        let memory = self.memory.as_deref_mut().unwrap_or_default();
        cell_layout::overwrite(cell, &mut memory[offset..], &self.descriptors)
    }

    /// Applies [`cell_layout::overwrite_state`] to the cell at `offset`.
    pub(crate) fn overwrite_state(&mut self, offset: usize, state: PackedState) {
        cell_layout::overwrite_state(state, self.bytes_from(offset));
    }

    /// The cell at `offset`, and its size.
    #[inline]
    pub(crate) fn cell(&self, offset: usize) -> (Cell<'_>, usize) {
        cell_layout::read(&self.memory()[offset..], &self.descriptors)
    }

    /// Applies [`cell_layout::erase`] to the cell at `offset`.
    pub(crate) fn erase_cell(&mut self, offset: usize) {
        cell_layout::erase(self.bytes_from(offset));
    }

    pub(crate) fn mark_stale(&mut self, offset: usize) {
        Record::set_flag(self.bytes_from(offset), Flag::Stale);
    }

    /// Gives a record the flags of one that has just been loaded.
    #[inline]
    pub(crate) fn mark_loaded(&mut self, offset: usize) {
        let record = self.bytes_from(offset);
        Record::clear_flag(record, Flag::Stale);
        Record::clear_flag(record, Flag::Changed);
    }

    #[inline]
    pub(crate) fn mark_changed(&mut self, offset: usize) {
        if !self.record(offset).has_flag(Flag::Changed) {
            Record::set_flag(self.bytes_from(offset), Flag::Changed);
            self.changed.push(offset);
        }
    }

    #[inline]
    pub(crate) fn mark_unchanged(&mut self, offset: usize) {
        Record::clear_flag(self.bytes_from(offset), Flag::Changed);
    }

    /// Takes the list of changed records, and starts to load those records into the cache.
    pub(crate) fn take_changed(&mut self) -> Vec<usize> {
        for offset in &self.changed {
            let [first_byte, _] = self.record_addresses(*offset);
            prefetch(first_byte);
        }
        for offset in &self.changed {
            let [_, last_byte] = self.record_addresses(*offset);
            prefetch(last_byte);
        }
        let next = Vec::with_capacity(self.changed.len());
        std::mem::replace(&mut self.changed, next)
    }

    /// Walks the buckets for `hash`, until one is empty or `is_match` accepts its record's offset.
    #[inline(always)]
    fn probe(&self, hash: KeyHash, is_match: impl Fn(usize) -> bool) -> Lookup {
        let Some(memory) = self.memory.as_deref() else {
            return Lookup {
                bucket: 0,
                record_offset: None,
            };
        };
        let mut bucket = hash.first_bucket(self.buckets());
        loop {
            let entry = read_bucket(memory, bucket);
            if entry == 0 {
                return Lookup {
                    bucket,
                    record_offset: None,
                };
            }
            let offset = (entry & self.offset_mask) as usize * ALIGNMENT;
            let is_same_hash = (entry ^ hash.upper()) & !self.offset_mask == 0;
            if is_same_hash && is_match(offset) {
                return Lookup {
                    bucket,
                    record_offset: Some(offset),
                };
            }
            bucket += 1;
            if bucket == self.buckets() {
                bucket = 0;
            }
        }
    }

    fn append(&mut self, bucket: usize, hash: KeyHash, record: &[u8]) {
        if read_bucket(self.memory(), bucket) == 0 {
            self.filled_buckets += 1;
        }
        let entry = (hash.upper() & !self.offset_mask) | (self.end / ALIGNMENT) as u32;
        self.write(bucket * BUCKET_BYTES, &entry.to_le_bytes());
        self.write(self.end, record);
        self.end += record.len();
        self.len += 1;
        self.prefetched_bytes = (self.live_bytes() / self.len).min(MAX_PREFETCHED_BYTES);
    }

    /// The size of the records that are not dead.
    fn live_bytes(&self) -> usize {
        self.end - self.index_bytes() - self.dead_bytes
    }

    #[inline]
    fn buckets(&self) -> usize {
        self.buckets as usize
    }

    #[inline]
    fn index_bytes(&self) -> usize {
        self.buckets() * BUCKET_BYTES
    }

    #[inline]
    fn memory(&self) -> &[u8] {
        self.memory.as_deref().unwrap_or_default()
    }

    #[inline]
    fn bytes_from(&mut self, offset: usize) -> &mut [u8] {
        &mut self.memory.as_deref_mut().unwrap_or_default()[offset..]
    }

    #[inline]
    fn write(&mut self, offset: usize, bytes: &[u8]) {
        self.bytes_from(offset)[..bytes.len()].copy_from_slice(bytes);
    }
}

#[inline]
fn read_bucket(memory: &[u8], bucket: usize) -> u32 {
    let bytes = &memory[bucket * BUCKET_BYTES..][..BUCKET_BYTES];
    u32::from_le_bytes(bytes.try_into().expect("four bytes"))
}
