//! Records which of a shard's keys, and which parts of them, the replicas lack.

use super::Shard;
use crate::blocks;
use crate::cell::Cell;
use crate::changed_parts::PartList;
use crate::key::Key;
use crate::record::Flag;
use crate::table::Lookup;

impl Shard {
    /// If the record is large, logs the cells that a rewrite will change, and returns true.
    pub(super) fn log_rewritten_cells<'c>(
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
        if let Some(changed_parts) = self.change_log.changed_parts() {
            let removed = record.live_cells(now).filter(|cell| !keep(cell));
            changed_parts.add_cells(record.key(), removed);
        }
        record.is_large()
    }

    /// Logs that these cells of a record are about to change.
    #[inline(never)]
    pub(crate) fn log_cells<'c>(
        &mut self,
        record_offset: usize,
        cells: impl Iterator<Item = Cell<'c>>,
    ) {
        let Some(changed_parts) = self.change_log.changed_parts() else {
            return;
        };
        let record = self.table.record(record_offset);
        if !record.has_flag(Flag::Changed) && record.is_large() {
            changed_parts.start(record.key());
        }
        changed_parts.add_cells(record.key(), cells);
        self.table.mark_changed(record_offset);
    }

    /// Logs that a small record changes in place.
    #[inline]
    pub(crate) fn mark_changed(&mut self, record_offset: usize) {
        if self.change_log.is_enabled() {
            self.table.mark_changed(record_offset);
        }
    }

    /// Records that the replicas have the current state of a record.
    #[inline]
    pub(crate) fn mark_sent(&mut self, record_offset: usize) {
        for (_, cell) in self.table.record(record_offset).cells() {
            blocks::mark_sent(&self.side, &cell);
        }
        self.table.mark_unchanged(record_offset);
    }

    /// The list of a key's changed parts, if it has one. A change to one of its cells starts it.
    pub(crate) fn changed_parts_of(&mut self, key: Key) -> Option<&mut PartList> {
        self.change_log.changed_parts()?.get_mut(key.bytes)
    }

    /// Takes the list of a key's changed parts. With no list, any of them may have changed.
    #[inline]
    pub(crate) fn take_changed_parts(&mut self, key: &[u8]) -> Option<PartList> {
        self.change_log.changed_parts()?.take(key)
    }

    /// The same as [`Shard::take_changed_parts`], for the record at an offset.
    #[inline]
    pub(crate) fn take_changed_parts_at(&mut self, record_offset: usize) -> Option<PartList> {
        let key = self.table.record(record_offset).key();
        self.change_log.changed_parts()?.take(key)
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
