//! A key whose cells are being changed. Its record is found once, and written anew at most once.

use smallvec::SmallVec;
use tollgate_core::InvalidLimit;

use crate::cell::Cell;
use crate::inspect;
use crate::key::Key;
use crate::packed_state::PackedState;
use crate::record::Record;
use crate::shard::{Logging, Shard};
use crate::side::SideStorage;
use crate::table::Lookup;

/// No cell is at this offset in a table, because the index is there.
const NO_OFFSET: usize = 0;

/// A cell as the key has it, expired or not. The default is one that the key lacks.
#[derive(Clone, Copy, Default)]
pub(crate) struct FoundCell {
    offset: usize,
    pub(crate) state: PackedState,
}

/// Nothing else may add or remove a record of the shard until it is closed.
pub(crate) struct OpenKey<'a> {
    key: Key<'a>,
    lookup: Lookup,
    logging: Logging,
    /// The cells that wait for a new record. They cannot be found until the key is closed.
    added: SmallVec<[Cell<'a>; 2]>,
    has_expired_cell: bool,
}

impl<'a> OpenKey<'a> {
    #[inline(always)]
    pub(crate) fn open(shard: &Shard, key: Key<'a>, logging: Logging) -> OpenKey<'a> {
        OpenKey {
            key,
            lookup: shard.table().find(key),
            logging,
            added: SmallVec::new(),
            has_expired_cell: false,
        }
    }

    pub(crate) fn key(&self) -> Key<'a> {
        self.key
    }

    #[inline(always)]
    pub(crate) fn record<'s>(&self, shard: &'s Shard) -> Option<Record<'s>> {
        Some(shard.table().record(self.lookup.record_offset()?))
    }

    /// The same, but a plain counter is an error.
    #[inline(always)]
    pub(crate) fn record_with_limits<'s>(
        &self,
        shard: &'s Shard,
    ) -> Result<Option<Record<'s>>, InvalidLimit> {
        let record = self.record(shard);
        inspect::check_has_limits(record, shard.now())?;
        Ok(record)
    }

    /// Stores a cell's new state. The cell must own any block that the old state had, or have freed it.
    #[inline(always)]
    pub(crate) fn write(&mut self, shard: &mut Shard, found: FoundCell, cell: Cell<'a>) {
        if shard.change_log().is_enabled()
            && self.logging == Logging::Logged
            && let Some(record_offset) = self.lookup.record_offset()
        {
            shard.log_cells(record_offset, std::iter::once(cell));
        }
        if found.offset != NO_OFFSET && shard.overwrite_cell(found.offset, &cell) {
            self.has_expired_cell |= !cell.is_live(shard.now());
        } else {
            self.add(shard, found, cell);
        }
    }

    /// Runs `edit` on the key's own state of `cell`, or on an unused one, and stores what it leaves.
    #[inline]
    pub(crate) fn edit<T>(
        &mut self,
        shard: &mut Shard,
        mut cell: Cell<'a>,
        edit: impl FnOnce(&SideStorage, &mut Cell<'a>) -> T,
    ) -> T {
        let mut found = FoundCell::default();
        if let Some((offset, own)) = self.record(shard).and_then(|it| it.find_cell(&cell)) {
            found.offset = offset;
            cell.state = own.state;
            cell.capacity = own.capacity;
        }
        let result = edit(shard.side(), &mut cell);
        if found.offset != NO_OFFSET || cell.is_live(shard.now()) {
            self.write(shard, found, cell);
        }
        result
    }

    /// Tells the replicas of a change to one reservation. The ledger must have been written.
    pub(crate) fn log_reservation(&self, shard: &mut Shard, id: &[u8]) {
        if self.logging == Logging::Logged
            && let Some(list) = shard.changed_parts_of(self.key)
        {
            list.reservations.insert(id.into());
        }
    }

    /// The same for a log's entry. A log tracks only the changes at its end by itself.
    pub(crate) fn log_entry(&self, shard: &mut Shard, id: u64) {
        if let Some(list) = shard.changed_parts_of(self.key) {
            list.log_entries.push(id);
        }
    }

    /// Must follow any change.
    #[inline(always)]
    pub(crate) fn close(&mut self, shard: &mut Shard) {
        if !self.added.is_empty() || self.has_expired_cell {
            self.reshape(shard);
        }
    }

    #[inline(never)]
    fn add(&mut self, shard: &mut Shard, found: FoundCell, cell: Cell<'a>) {
        if found.offset != NO_OFFSET {
            shard.erase_cell(found.offset);
            self.has_expired_cell = true;
        }
        if cell.is_live(shard.now()) {
            self.added.push(cell);
        }
    }

    /// An expired cell is likely to be used again, so it stays, unless the record must change anyway.
    #[inline(never)]
    fn reshape(&self, shard: &mut Shard) {
        if self.added.is_empty()
            && let Some(expires_at) = self.record(shard).map(Record::expires_at)
            && shard.now() < expires_at
        {
            shard.expect_expiry(expires_at);
            return;
        }
        let added = self.added.iter().copied();
        shard.rewrite(self.lookup, self.key, |_| true, added, self.logging);
    }
}

/// The record's own state of `wanted`.
#[inline(always)]
pub(crate) fn find_cell(record: Option<Record>, wanted: &Cell) -> FoundCell {
    match record.and_then(|record| record.find_cell(wanted)) {
        Some((offset, own)) => FoundCell {
            offset,
            state: own.state,
        },
        None => FoundCell::default(),
    }
}

/// Opens a key, runs `edit` on it, and closes it.
pub(crate) fn edit_key<'a>(
    shard: &mut Shard,
    key: Key<'a>,
    logging: Logging,
    edit: impl FnOnce(&mut Shard, &mut OpenKey<'a>),
) {
    let mut key = OpenKey::open(shard, key, logging);
    edit(shard, &mut key);
    key.close(shard);
}
