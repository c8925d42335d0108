//! Grows, shrinks, compacts and splits a table, by copying its live records to a new mapping.

use super::Table;
use crate::cell_layout::ALIGNMENT;
use crate::key::KeyHash;
use crate::mapping::{map, populate};
use crate::record::{Flag, Record};

const MIN_BUCKETS: usize = 64;

impl Table {
    /// Drops the dead records. The index never grows, so the table takes no more memory than before.
    pub(crate) fn compact(&mut self) {
        self.rebuild(self.roomy_buckets(self.len).min(self.buckets()), 0);
    }

    /// Moves the records that `should_move` picks to `new`, which is empty. They stay here as dead ones.
    pub(crate) fn split_off(&mut self, new: &mut Table, should_move: impl Fn(KeyHash) -> bool) {
        let mut offsets = Vec::new();
        let mut record_bytes = 0;
        for record in self.records() {
            if should_move(self.hash(record.key())) {
                offsets.push(record.offset());
                record_bytes += record.bytes().len();
            }
        }
        new.allocate(new.roomy_buckets(offsets.len()), record_bytes);
        for offset in offsets {
            new.append_copy(self.record(offset));
            self.remove(offset);
        }
    }

    /// The size of an index that has room for `keys` to grow in number.
    pub(super) fn roomy_buckets(&self, keys: usize) -> usize {
        (keys * self.buckets_per_100_keys / 100).max(MIN_BUCKETS)
    }

    /// Moves the records that are not dead to a new mapping, which has room for `extra_bytes` more.
    pub(super) fn rebuild(&mut self, buckets: usize, extra_bytes: usize) {
        let mut next = self.empty_copy();
        next.allocate(buckets, self.live_bytes() + extra_bytes);
        for record in self.records() {
            next.append_copy(record);
        }
        *self = next;
    }

    /// Adds a record from another table, with its flags. There must be room for it.
    #[inline]
    fn append_copy(&mut self, record: Record) {
        if record.has_flag(Flag::Changed) {
            self.changed.push(self.end);
        }
        let hash = self.hash(record.key());
        let empty_bucket = self.probe(hash, |_| false).bucket;
        self.append(empty_bucket, hash, record.bytes());
    }

    /// Gives an empty table a mapping with room for twice `record_bytes`, if that is any.
    fn allocate(&mut self, buckets: usize, record_bytes: usize) {
        if record_bytes == 0 {
            return;
        }
        self.buckets = buckets as u32;
        self.end = self.index_bytes();
        let memory = map(self.index_bytes() + 2 * record_bytes);
        populate(&memory, self.index_bytes() + record_bytes);
        self.offset_mask = ((memory.len() / ALIGNMENT).next_power_of_two() - 1) as u32;
        self.memory = Some(memory);
    }
}
