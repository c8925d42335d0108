//! One shard's data: its table, its logs' histories and its change log.
//!
//! Every write to the table goes through a method here, which keeps the three consistent.

use tollgate_core::Time;

use crate::cell::Cell;
use crate::change_log::ChangeLog;
use crate::changed_cells::CellNames;
use crate::histories::{Histories, HistoryHandle};
use crate::key::Key;
use crate::packed_history::PackedHistory;
use crate::record::{Flag, Record, RecordBuilder};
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

/// The fields that every decision reads come first, so that they share cache lines with the lock.
#[repr(C)]
pub(crate) struct Shard {
    now: Time,
    next_expiry: Time,
    change_log: ChangeLog,
    histories: Histories,
    table: Table,
    expired: u64,
    evicted: u64,
    builder: RecordBuilder,
}

impl Shard {
    pub(crate) fn new(table: Table, change_log: ChangeLog) -> Shard {
        Shard {
            now: Time(0),
            next_expiry: NEVER,
            change_log,
            histories: Histories::default(),
            table,
            expired: 0,
            evicted: 0,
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
    pub(crate) fn histories(&self) -> &Histories {
        &self.histories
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
        self.table.resident_bytes() + self.histories.bytes()
    }

    pub(crate) fn stats(&self) -> Stats {
        Stats {
            keys: self.table.len() as u64,
            expired: self.expired,
            evicted: self.evicted,
        }
    }

    /// The key's record, unless all of it has expired.
    pub(crate) fn live_record(&self, key: Key) -> Option<Record<'_>> {
        let record = self.table.record(self.table.find(key).record_offset()?);
        if record.is_live(self.now) {
            Some(record)
        } else {
            None
        }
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

    /// Takes a log's history out. The caller must then overwrite or erase the log's cell.
    #[inline(always)]
    pub(crate) fn take_history(&mut self, handle: HistoryHandle) -> PackedHistory {
        self.histories.remove(handle)
    }

    /// Stores a log's history. The caller must then write the handle to a cell, or take it again.
    #[inline(always)]
    pub(crate) fn store_history(&mut self, history: PackedHistory) -> HistoryHandle {
        self.histories.insert(history)
    }

    /// Writes over the cell at `offset`. Returns false, and writes nothing, if `cell` does not fit.
    #[inline(always)]
    pub(crate) fn overwrite_cell(&mut self, offset: usize, cell: &Cell) -> bool {
        let fits = self.table.overwrite_cell(offset, cell);
        if fits {
            self.next_expiry = self.next_expiry.min(cell.state.expires_at);
        }
        fits
    }

    /// Makes the cell at `offset` an expired one. Its history must have been taken.
    pub(crate) fn erase_cell(&mut self, offset: usize) {
        self.table.erase_cell(offset);
    }

    /// Frees the history of the cell at `offset`, and makes the cell an expired one.
    pub(crate) fn remove_cell(&mut self, offset: usize) {
        self.histories.remove(self.table.cell(offset).history());
        self.table.erase_cell(offset);
    }

    /// Gives the key a new record: the old cells that `keep` picks, and then `added`.
    ///
    /// Expired cells are left out, and a key with no cells is removed. The change is logged.
    pub(crate) fn rewrite<'c>(
        &mut self,
        lookup: Lookup,
        key: Key,
        keep: impl Fn(&Cell) -> bool,
        added: impl IntoIterator<Item = Cell<'c>> + Clone,
    ) {
        if !self.change_log.is_enabled() {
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
            self.take_changed_cells(key.bytes);
        }
    }

    /// If the record is large, logs the cells that a rewrite will change, and returns true.
    fn log_rewritten_cells<'c>(
        &mut self,
        lookup: Lookup,
        keep: impl Fn(&Cell) -> bool,
        added: impl IntoIterator<Item = Cell<'c>>,
    ) -> bool {
        let Some(offset) = lookup.record_offset() else {
            return false;
        };
        let now = self.now;
        self.log_cells(offset, added.into_iter().filter(|cell| cell.is_live(now)));
        let record = self.table.record(offset);
        if let Some(changed_cells) = self.change_log.changed_cells() {
            let removed = record.live_cells(now).filter(|cell| !keep(cell));
            changed_cells.add(record.key(), removed);
        }
        record.is_large()
    }

    /// The same as [`Shard::rewrite`], but the replicas are not sent the change.
    pub(crate) fn rewrite_unlogged<'c>(
        &mut self,
        lookup: Lookup,
        key: Key,
        keep: impl Fn(&Cell) -> bool,
        added: impl IntoIterator<Item = Cell<'c>>,
    ) {
        self.take_changed_cells(key.bytes);
        self.replace_record(lookup, key, keep, added);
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
                    self.builder.push(&cell);
                } else {
                    self.histories.remove(cell.history());
                }
            }
        }
        for cell in added {
            if cell.is_live(self.now) {
                self.next_expiry = self.next_expiry.min(cell.state.expires_at);
                self.builder.push(&cell);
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

    /// Removes the record at `offset`, and its histories.
    pub(crate) fn remove(&mut self, offset: usize, removal: Removal) {
        let record = self.table.record(offset);
        for (_, cell) in record.cells() {
            self.histories.remove(cell.history());
        }
        self.change_log.count_removed(record.key());
        match removal {
            Removal::Expired => self.expired += 1,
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
        self.histories = Histories::default();
    }

    /// Releases the memory of removed records. This moves the others.
    pub(crate) fn compact(&mut self) {
        self.table.compact();
        self.histories.shrink();
    }

    pub(crate) fn mark_stale(&mut self, record_offset: usize) {
        self.table.mark_stale(record_offset);
    }

    /// Logs that these cells of a record change in place.
    #[inline(always)]
    pub(crate) fn log_cells<'c>(
        &mut self,
        record_offset: usize,
        cells: impl Iterator<Item = Cell<'c>>,
    ) {
        let Some(changed_cells) = self.change_log.changed_cells() else {
            return;
        };
        let record = self.table.record(record_offset);
        if record.is_large() {
            if !record.has_flag(Flag::Changed) {
                changed_cells.start(record.key());
            }
            changed_cells.add(record.key(), cells);
        }
        self.table.mark_changed(record_offset);
    }

    /// Logs that a record with one cell changes in place.
    #[inline(always)]
    pub(crate) fn mark_changed(&mut self, record_offset: usize) {
        if self.change_log.is_enabled() {
            self.table.mark_changed(record_offset);
        }
    }

    /// Records that the replicas have the current state of a record.
    #[inline]
    pub(crate) fn mark_sent(&mut self, record_offset: usize) {
        for (_, cell) in self.table.record(record_offset).cells() {
            self.histories.mark_sent(cell.history());
        }
        self.table.mark_unchanged(record_offset);
    }

    /// Records that the replicas have every entry of a log.
    #[inline]
    pub(crate) fn mark_history_sent(&mut self, handle: HistoryHandle) {
        self.histories.mark_sent(handle);
    }

    /// Takes the list of a key's changed cells. With no list, any of them may have changed.
    #[inline]
    fn take_changed_cells(&mut self, key: &[u8]) -> Option<CellNames> {
        self.change_log.changed_cells()?.take(key)
    }

    /// The same as [`Shard::take_changed_cells`], for the record at an offset.
    #[inline]
    pub(crate) fn take_changed_cells_at(&mut self, record_offset: usize) -> Option<CellNames> {
        let key = self.table.record(record_offset).key();
        self.change_log.changed_cells()?.take(key)
    }

    /// Takes the keys that commands have deleted since the last call.
    #[inline]
    pub(crate) fn take_deleted(&mut self) -> Vec<Box<[u8]>> {
        self.change_log.take_deleted()
    }

    /// Takes the offsets of the records that have changed since the last call. An offset may be
    /// repeated, or its record may be dead.
    #[inline]
    pub(crate) fn take_changed(&mut self) -> Vec<usize> {
        self.table.take_changed()
    }
}
