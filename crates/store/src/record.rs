//! A record: one key and its cells, in one run of bytes.
//!
//! ```text
//! u32  header, from the low bit: key length (11 bits), flags (5), size in units of 4 bytes (16)
//! the key, padded to 4 bytes
//! the cells
//! ```
//!
//! A 16-byte key with one counter takes 36 bytes.

use tollgate_core::{MAX_COUNTERS, Time};

use crate::cell::{Cell, CellId};
use crate::cell_layout::{self, ALIGNMENT, HEAD_BYTES, MAX_CELL_BYTES};
use crate::descriptors::Descriptors;

const HEADER_BYTES: usize = 4;
const KEY_LEN_MASK: u32 = (1 << 11) - 1;
const SIZE_SHIFT: u32 = 16;
/// The most memory that a builder keeps between records.
const RETAINED_BUILDER_BYTES: usize = 256;

/// A record with more bytes of cells than this is large. One cell alone never has as many.
const MAX_SMALL_CELLS_BYTES: usize = 192;

// Even a record that has twice the most counters, each at its largest, has a size that fits.
const _: () = assert!(2 * MAX_COUNTERS * MAX_CELL_BYTES < ALIGNMENT << (u32::BITS - SIZE_SHIFT));

/// A flag, as its bit in the header.
#[derive(Clone, Copy)]
pub(crate) enum Flag {
    /// The record was removed or replaced. The next rebuild of the table drops it.
    Dead = 1 << 11,
    /// The record has changed since it was last sent to the replicas.
    Changed = 1 << 12,
    /// The record is on a replica, and the full copy in progress has not replaced it yet.
    Stale = 1 << 13,
    /// The record has a ledger, expired or not.
    HasLedger = 1 << 14,
    /// It has a ban, strikes or a plain counter, expired or not.
    HasOtherCell = 1 << 15,
}

impl Flag {
    /// The flag that a record with this cell has, so that one without it need not be searched.
    #[inline(always)]
    fn for_cell(id: CellId) -> Option<Flag> {
        if id.is_counter() {
            None
        } else if id == CellId::LEDGER {
            Some(Flag::HasLedger)
        } else {
            Some(Flag::HasOtherCell)
        }
    }
}

/// A view of one record in a table.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    offset: usize,
    header: u32,
    bytes: &'a [u8],
    descriptors: &'a Descriptors,
}

impl<'a> Record<'a> {
    /// The record at `offset` in a table's memory.
    #[inline(always)]
    pub(crate) fn read(
        memory: &'a [u8],
        offset: usize,
        descriptors: &'a Descriptors,
    ) -> Record<'a> {
        let header = read_header(&memory[offset..]);
        let size = (header >> SIZE_SHIFT) as usize * ALIGNMENT;
        Record {
            offset,
            header,
            bytes: &memory[offset..offset + size],
            descriptors,
        }
    }

    /// Sets a flag of the record at the start of `bytes`.
    #[inline]
    pub(crate) fn set_flag(bytes: &mut [u8], flag: Flag) {
        write_header(bytes, read_header(bytes) | flag as u32);
    }

    /// Clears a flag of the record at the start of `bytes`.
    #[inline]
    pub(crate) fn clear_flag(bytes: &mut [u8], flag: Flag) {
        write_header(bytes, read_header(bytes) & !(flag as u32));
    }

    #[inline]
    pub(crate) fn has_flag(self, flag: Flag) -> bool {
        self.header & flag as u32 != 0
    }

    /// Where the record starts in its table.
    #[inline]
    pub(crate) fn offset(self) -> usize {
        self.offset
    }

    /// Where its first cell starts in the table.
    #[inline]
    pub(crate) fn first_cell_offset(self) -> usize {
        self.offset + first_cell_position(self.key())
    }

    /// Where the next record starts in the table.
    #[inline]
    pub(crate) fn end_offset(self) -> usize {
        self.offset + self.bytes.len()
    }

    #[inline]
    pub(crate) fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    #[inline]
    pub(crate) fn key(self) -> &'a [u8] {
        let len = (self.header & KEY_LEN_MASK) as usize;
        &self.bytes[HEADER_BYTES..HEADER_BYTES + len]
    }

    /// Every cell, expired or not, with its offset in the table.
    #[inline]
    pub(crate) fn cells(self) -> Cells<'a> {
        Cells {
            record: self,
            position: first_cell_position(self.key()),
        }
    }

    /// The record's cell and its offset in the table, if the record has only one.
    #[inline(always)]
    pub(crate) fn only_cell(self) -> Option<(usize, Cell<'a>)> {
        let position = first_cell_position(self.key());
        let (cell, size) = cell_layout::read(&self.bytes[position..], self.descriptors);
        if position + size != self.bytes.len() {
            return None;
        }
        Some((self.offset + position, cell))
    }

    /// Whether it has enough cells, or reservations, for it to be worth tracking which parts change.
    #[inline]
    pub(crate) fn is_large(self) -> bool {
        self.bytes.len() - first_cell_position(self.key()) > MAX_SMALL_CELLS_BYTES
            || self.has_flag(Flag::HasLedger)
            || self.cells().any(|(_, cell)| cell.is_reserved_log())
    }

    /// The record's own state of `wanted`, expired or not, with its offset in the table.
    #[inline(always)]
    pub(crate) fn find_cell(self, wanted: &Cell) -> Option<(usize, Cell<'a>)> {
        for (offset, cell) in self.cells() {
            if cell.has_same_identity(wanted) {
                return Some((offset, cell));
            }
        }
        None
    }

    /// The cell with this id, unless it has expired. It must not be a counter.
    #[inline(always)]
    pub(crate) fn live_cell(self, id: CellId, now: Time) -> Option<Cell<'a>> {
        if !self.has_flag(Flag::for_cell(id)?) {
            return None;
        }
        let (_, cell) = self.find_cell(&Cell::unused(id, &[]))?;
        cell.is_live(now).then_some(cell)
    }

    /// A bound on the number of its cells, which takes no search.
    #[inline]
    pub(crate) fn max_cell_count(self) -> usize {
        self.bytes.len() / HEAD_BYTES
    }

    /// How many of its counters have not expired.
    pub(crate) fn live_counter_count(self, now: Time) -> usize {
        self.live_cells(now).filter(Cell::is_counter).count()
    }

    /// The cells that have not expired.
    pub(crate) fn live_cells(self, now: Time) -> impl Iterator<Item = Cell<'a>> {
        self.cells()
            .map(|(_, cell)| cell)
            .filter(move |cell| cell.is_live(now))
    }

    /// When the last of its cells expires.
    pub(crate) fn expires_at(self) -> Time {
        self.cells()
            .map(|(_, cell)| cell.state.expires_at)
            .max()
            .unwrap_or_default()
    }

    #[inline]
    pub(crate) fn is_live(self, now: Time) -> bool {
        now < self.expires_at()
    }
}

/// The iterator of [`Record::cells`].
pub(crate) struct Cells<'a> {
    record: Record<'a>,
    /// Where the next cell starts in the record.
    position: usize,
}

impl<'a> Iterator for Cells<'a> {
    type Item = (usize, Cell<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<(usize, Cell<'a>)> {
        if self.position >= self.record.bytes.len() {
            return None;
        }
        let offset = self.record.offset + self.position;
        let (cell, size) =
            cell_layout::read(&self.record.bytes[self.position..], self.record.descriptors);
        self.position += size;
        Some((offset, cell))
    }
}

/// Builds records one after another, in a buffer that it reuses.
#[derive(Default)]
pub(crate) struct RecordBuilder {
    bytes: Vec<u8>,
}

impl RecordBuilder {
    /// Starts a record. The builder must be new or cleared.
    #[inline(always)]
    pub(crate) fn begin(&mut self, key: &[u8]) {
        self.bytes.extend_from_slice(&[0; HEADER_BYTES]);
        self.bytes.extend_from_slice(key);
        self.bytes.resize(first_cell_position(key), 0);
    }

    #[inline]
    pub(crate) fn push(&mut self, cell: &Cell, descriptors: &Descriptors) {
        cell_layout::append(cell, &mut self.bytes, descriptors);
        if let Some(flag) = Flag::for_cell(cell.id) {
            Record::set_flag(&mut self.bytes, flag);
        }
    }

    /// The bytes of the record, or `None` if it has no cells.
    #[inline]
    pub(crate) fn finish(&mut self, key: &[u8]) -> Option<&[u8]> {
        if self.bytes.len() == first_cell_position(key) {
            return None;
        }
        let size = (self.bytes.len() / ALIGNMENT) as u32;
        let header = read_header(&self.bytes) | key.len() as u32 | (size << SIZE_SHIFT);
        write_header(&mut self.bytes, header);
        Some(&self.bytes)
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        self.bytes.clear();
        self.bytes.shrink_to(RETAINED_BUILDER_BYTES);
    }
}

#[inline]
fn read_header(bytes: &[u8]) -> u32 {
    u32::from_le_bytes(bytes[..HEADER_BYTES].try_into().expect("four bytes"))
}

#[inline]
fn write_header(bytes: &mut [u8], header: u32) {
    bytes[..HEADER_BYTES].copy_from_slice(&header.to_le_bytes());
}

#[inline]
fn first_cell_position(key: &[u8]) -> usize {
    HEADER_BYTES + key.len().next_multiple_of(ALIGNMENT)
}
