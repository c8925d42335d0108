//! One shard's data: its table, its side storage and its change log.
//!
//! Every write to the table goes through a method here, which keeps the three consistent.

mod changes;
mod split;

use tollgate_core::Time;

use crate::arena::BlockId;
use crate::blocks;
use crate::cell::Cell;
use crate::change_log::ChangeLog;
use crate::key::Key;
use crate::mapping::Occupancy;
use crate::record::{Flag, Record, RecordBuilder};
use crate::side::SideStorage;
use crate::table::{Lookup, Table};

/// The next expiry of a shard that has nothing to expire.
pub(crate) const NEVER: Time = Time(u64::MAX);

/// A store's totals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// Keys, including those that have expired and are not yet reclaimed.
    pub keys: u64,
    /// Keys reclaimed after they expired.
    pub expired: u64,
    /// Keys removed to stay under the memory cap.
    pub evicted: u64,
}

/// Why a record is removed.
#[derive(Clone, Copy)]
pub(crate) enum Removal {
    Expired,
    Evicted,
    /// This node no longer needs the key.
    Dropped,
    /// A command deleted the key. This is the only removal that the replicas are sent.
    Deleted,
}

/// Whether the replicas are sent a change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Logging {
    Logged,
    Unlogged,
}

/// The fields that every decision reads come first, so that they share cache lines with the lock.
#[repr(C)]
pub(crate) struct Shard {
    now: Time,
    next_expiry: Time,
    change_log: ChangeLog,
    side: SideStorage,
    table: Table,
    expired: u64,
    evicted: u64,
    /// The keys that splits have taken from it, less those that it began with.
    keys_split_off: i64,
    builder: RecordBuilder,
}

impl Shard {
    pub(crate) fn new(table: Table, side: SideStorage, change_log: ChangeLog) -> Shard {
        Shard {
            now: Time(0),
            next_expiry: NEVER,
            change_log,
            side,
            table,
            expired: 0,
            evicted: 0,
            keys_split_off: 0,
            builder: RecordBuilder::default(),
        }
    }

    /// The latest time that any caller has passed in.
    #[inline]
    pub(crate) fn now(&self) -> Time {
        self.now
    }

    /// Moves the time forward, but never back. A thread reads the clock once for each batch, so it
    /// can arrive with an earlier time than the thread before it.
    #[inline]
    pub(crate) fn advance_to(&mut self, now: Time) {
        self.now = self.now.max(now);
    }

    #[inline]
    pub(crate) fn table(&self) -> &Table {
        &self.table
    }

    #[inline]
    pub(crate) fn side(&self) -> &SideStorage {
        &self.side
    }

    #[inline]
    pub(crate) fn change_log(&self) -> &ChangeLog {
        &self.change_log
    }

    #[inline]
    pub(crate) fn change_log_mut(&mut self) -> &mut ChangeLog {
        &mut self.change_log
    }

    /// The memory that the keys hold.
    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        self.table.resident_bytes() + self.side.resident_bytes()
    }

    /// Its part of the store's totals. A split changes no shard's part, so a sum is right even if one
    /// happens meanwhile. The part of the keys can therefore wrap round below zero.
    pub(crate) fn stats(&self) -> Stats {
        Stats {
            keys: (self.table.len() as u64).wrapping_add_signed(self.keys_split_off),
            expired: self.expired,
            evicted: self.evicted,
        }
    }

    /// The key's record, even if all of it has expired.
    #[inline]
    pub(crate) fn record_of(&self, key: Key) -> Option<Record<'_>> {
        Some(self.table.record(self.table.find(key).record_offset()?))
    }

    /// The key's record, unless all of it has expired.
    pub(crate) fn live_record(&self, key: Key) -> Option<Record<'_>> {
        self.record_of(key)
            .filter(|record| record.is_live(self.now))
    }

    /// The records that have not expired, oldest first.
    pub(crate) fn live_records(&self) -> impl Iterator<Item = Record<'_>> {
        self.table
            .records()
            .filter(|record| record.is_live(self.now))
    }

    /// Whether a sweep may find something to reclaim.
    pub(crate) fn may_have_expired(&self) -> bool {
        self.now >= self.next_expiry
    }

    /// Records that nothing can be reclaimed before `time`. Later writes bring it forward.
    pub(crate) fn set_next_expiry(&mut self, time: Time) {
        self.next_expiry = time;
    }

    /// Records that something can be reclaimed at `time`.
    #[inline]
    pub(crate) fn expect_expiry(&mut self, time: Time) {
        self.next_expiry = self.next_expiry.min(time);
    }

    /// Writes over the cell at `offset`. Returns false, and writes nothing, if `cell` does not fit.
    ///
    /// If `cell` has expired, the caller must see to it that the key is reclaimed in time.
    #[inline(always)]
    pub(crate) fn overwrite_cell(&mut self, offset: usize, cell: &Cell) -> bool {
        let fits = self.table.overwrite_cell(offset, cell);
        if fits && cell.is_live(self.now) {
            self.expect_expiry(cell.state.expires_at);
        }
        fits
    }

    /// Does in place what an unlogged [`Shard::rewrite`] to just these cells would, if the record has
    /// the same ones and none has a block. If it returns false, that rewrite must follow.
    #[inline]
    pub(crate) fn overwrite_record(&mut self, record_offset: usize, cells: &[Cell]) -> bool {
        let record = self.table.record(record_offset);
        let end_offset = record.end_offset();
        let mut offset = record.first_cell_offset();
        for cell in cells {
            if offset == end_offset {
                return false;
            }
            let (own, size) = self.table.cell(offset);
            let has_block = own.block() != BlockId::NONE || cell.block() != BlockId::NONE;
            let is_same_part = own.has_same_identity(cell) && cell.is_live(self.now);
            if has_block || !is_same_part || !self.overwrite_cell(offset, cell) {
                return false;
            }
            offset += size;
        }
        if offset < end_offset {
            return false;
        }
        self.take_changed_parts_at(record_offset);
        self.table.mark_loaded(record_offset);
        true
    }

    /// Makes the cell at `offset` an expired one. The caller must free or reuse its block.
    pub(crate) fn erase_cell(&mut self, offset: usize) {
        self.table.erase_cell(offset);
    }

    /// Frees the block of the cell at `offset`, and makes the cell an expired one.
    pub(crate) fn remove_cell(&mut self, offset: usize) {
        let (cell, _size) = self.table.cell(offset);
        blocks::free(&self.side, &cell);
        self.table.erase_cell(offset);
    }

    /// Gives the key a new record: the old cells that `keep` picks, and then `added`.
    ///
    /// Expired cells are left out, and a key with no cells is removed.
    pub(crate) fn rewrite<'c>(
        &mut self,
        lookup: Lookup,
        key: Key,
        keep: impl Fn(&Cell) -> bool,
        added: impl IntoIterator<Item = Cell<'c>> + Clone,
        logging: Logging,
    ) {
        if logging == Logging::Unlogged || !self.change_log.is_enabled() {
            self.take_changed_parts(key.bytes);
            self.replace_record(lookup, key, keep, added);
            return;
        }
        let was_large = self.log_rewritten_cells(lookup, &keep, added.clone());
        self.replace_record(lookup, key, keep, added);

        let mut is_large = false;
        if let Some(offset) = self.table.find(key).record_offset() {
            self.table.mark_changed(offset);
            is_large = self.table.record(offset).is_large();
        } else if lookup.record_offset().is_some() {
            self.change_log.push_deleted(key.bytes);
        }
        // Changes to a small record are not listed, so a list would miss some.
        if !was_large || !is_large {
            self.take_changed_parts(key.bytes);
        }
    }

    fn replace_record<'c>(
        &mut self,
        lookup: Lookup,
        key: Key,
        keep: impl Fn(&Cell) -> bool,
        added: impl IntoIterator<Item = Cell<'c>>,
    ) {
        self.builder.begin(key.bytes);
        if let Some(offset) = lookup.record_offset() {
            for (_, cell) in self.table.record(offset).cells() {
                if cell.is_live(self.now) && keep(&cell) {
                    self.next_expiry = self.next_expiry.min(cell.state.expires_at);
                    self.builder.push(&cell, self.table.descriptors());
                } else {
                    blocks::free(&self.side, &cell);
                }
            }
        }
        for cell in added {
            if cell.is_live(self.now) {
                self.next_expiry = self.next_expiry.min(cell.state.expires_at);
                self.builder.push(&cell, self.table.descriptors());
            }
        }

        if let Some(record) = self.builder.finish(key.bytes) {
            self.table.put(lookup, key, record);
            if lookup.record_offset().is_none() {
                self.change_log.count_added(key.bytes);
            }
        } else if let Some(offset) = lookup.record_offset() {
            self.change_log.count_removed(key.bytes);
            self.table.remove(offset);
        }
        self.builder.clear();
    }

    /// Removes the record at `offset`, and its blocks.
    pub(crate) fn remove(&mut self, offset: usize, removal: Removal) {
        let record = self.table.record(offset);
        for (_, cell) in record.cells() {
            blocks::free(&self.side, &cell);
        }
        self.change_log.count_removed(record.key());
        match removal {
            Removal::Expired => {
                self.expired += 1;
                // The change that was not sent may be what brought the expiry forward.
                if record.has_flag(Flag::Changed) {
                    self.change_log.push_deleted(record.key());
                }
            }
            Removal::Evicted => self.evicted += 1,
            Removal::Dropped => {}
            Removal::Deleted => self.change_log.push_deleted(record.key()),
        }
        self.table.remove(offset);
    }

    /// Removes every key. The replicas are not sent the change.
    pub(crate) fn clear(&mut self) {
        if self.change_log.is_enabled() {
            for record in self.table.records() {
                self.change_log.count_removed(record.key());
            }
        }
        self.table.clear();
        self.side.with_arena(std::mem::take);
    }

    /// Compacts the table and the side storage, each if `is_worth_it` says so. This moves records.
    pub(crate) fn compact_if(&mut self, is_worth_it: impl Fn(Occupancy) -> bool) {
        if is_worth_it(self.table.occupancy()) {
            self.table.compact();
        }
        self.side.with_arena(|arena| {
            if is_worth_it(arena.occupancy()) {
                arena.compact();
            }
        });
    }

    pub(crate) fn mark_stale(&mut self, record_offset: usize) {
        self.table.mark_stale(record_offset);
    }
}
