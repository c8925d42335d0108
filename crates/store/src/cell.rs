//! A cell: one counter, ban or count of strikes, as it is laid out in a record.
//!
//! ```text
//! u64  header, from the low bit: window ms (36 bits), kind (3), name length (7), wide (1),
//!      capacity as a short float (17)
//! u64  when it expires
//! the two numbers of its packed state: 32 bits each, or 64 each if the cell is wide
//! the name, padded to 4 bytes
//! ```

use tollgate_core::{ALGORITHMS, Algorithm, Limit, Penalty, Time, Window};

use crate::histories::HistoryHandle;
use crate::packed_state::PackedState;
use crate::window::{decode_window, encode_window};

/// Records, cells and names all start at multiples of this.
pub(crate) const ALIGNMENT: usize = 4;

const HEADER_OFFSET: usize = 0;
const EXPIRY_OFFSET: usize = 8;
const NUMBERS_OFFSET: usize = 16;
const WIDE_SECOND_OFFSET: usize = 24;
/// The sizes of a cell without its name.
const NARROW_BYTES: usize = 24;
const WIDE_BYTES: usize = 32;

const KIND_SHIFT: u32 = 36;
const NAME_LEN_SHIFT: u32 = 39;
const WIDE_BIT: u64 = 1 << 46;
const CAPACITY_SHIFT: u32 = 47;
const WINDOW_MASK: u64 = (1 << KIND_SHIFT) - 1;
const KIND_MASK: u64 = 0b111;
/// The window, the kind and the name length.
const ID_MASK: u64 = WIDE_BIT - 1;
/// The low bits that are dropped from an `f32` to make the short float.
const CAPACITY_DROPPED_BITS: u32 = 14;

/// What a cell holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CellKind {
    Counter(Algorithm),
    Ban,
    Strikes,
}

/// The part of a header that tells a key's cells apart, together with the bytes of their names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CellId(u64);

impl CellId {
    // The kind of a counter is its algorithm's index in `ALGORITHMS`.
    const BAN: CellId = CellId(6 << KIND_SHIFT);
    const STRIKES: CellId = CellId(7 << KIND_SHIFT);

    #[inline]
    pub(crate) fn counter(algorithm: Algorithm, window: Window, name: &[u8]) -> CellId {
        let kind = (algorithm as u64) << KIND_SHIFT;
        let name_len = (name.len() as u64) << NAME_LEN_SHIFT;
        CellId(encode_window(window) | kind | name_len)
    }

    #[inline]
    fn of(limit: &Limit) -> CellId {
        CellId::counter(limit.algorithm(), limit.window(), limit.name())
    }

    #[inline]
    fn kind_code(self) -> usize {
        ((self.0 >> KIND_SHIFT) & KIND_MASK) as usize
    }

    #[inline]
    fn name_len(self) -> usize {
        (self.0 >> NAME_LEN_SHIFT) as usize
    }
}

/// A cell that has been read from a record, or is to be written to one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cell<'a> {
    pub(crate) id: CellId,
    pub(crate) name: &'a [u8],
    /// The capacity that the last command named, rounded down. Only eviction uses it.
    pub(crate) capacity: f32,
    pub(crate) state: PackedState,
}

impl<'a> Cell<'a> {
    #[inline]
    pub(crate) fn counter(limit: &'a Limit, state: PackedState) -> Cell<'a> {
        Cell {
            id: CellId::of(limit),
            name: limit.name(),
            // The cast goes through `i64`, which x86-64 converts in one instruction.
            capacity: limit.capacity() as i64 as f32,
            state,
        }
    }

    pub(crate) fn ban(until: Time) -> Cell<'a> {
        Cell {
            id: CellId::BAN,
            name: &[],
            capacity: 0.0,
            state: PackedState::penalty(0, until),
        }
    }

    pub(crate) fn strikes(count: u64, until: Time) -> Cell<'a> {
        Cell {
            id: CellId::STRIKES,
            name: &[],
            capacity: 0.0,
            state: PackedState::penalty(count, until),
        }
    }

    /// A cell that has expired, and has no history.
    pub(crate) fn unused(id: CellId, name: &'a [u8]) -> Cell<'a> {
        Cell {
            id,
            name,
            capacity: 0.0,
            state: PackedState::default(),
        }
    }

    /// The two cells that store a penalty. Either may have expired.
    pub(crate) fn penalty(penalty: &Penalty) -> [Cell<'a>; 2] {
        [
            Cell::ban(penalty.banned_until),
            Cell::strikes(penalty.strikes, penalty.strikes_until),
        ]
    }

    /// If this cell is a ban or a count of strikes, copies it into `penalty`.
    #[inline]
    pub(crate) fn copy_to_penalty(&self, penalty: &mut Penalty) {
        match self.kind() {
            CellKind::Ban => penalty.banned_until = self.state.expires_at,
            CellKind::Strikes => {
                penalty.strikes = self.state.strikes();
                penalty.strikes_until = self.state.expires_at;
            }
            CellKind::Counter(_) => {}
        }
    }

    #[inline]
    pub(crate) fn kind(&self) -> CellKind {
        match ALGORITHMS.get(self.id.kind_code()) {
            Some(algorithm) => CellKind::Counter(*algorithm),
            None if self.id == CellId::BAN => CellKind::Ban,
            None => CellKind::Strikes,
        }
    }

    #[inline]
    pub(crate) fn is_counter(&self) -> bool {
        self.id.kind_code() < ALGORITHMS.len()
    }

    /// Whether this is the counter that `limit` names.
    #[inline(always)]
    pub(crate) fn is_counter_of(&self, limit: &Limit) -> bool {
        // Equal ids have names of equal length, so empty names need no comparison.
        self.id == CellId::of(limit) && (self.name.is_empty() || self.name == limit.name())
    }

    /// Whether both are states of the same counter, ban or count of strikes.
    #[inline]
    pub(crate) fn has_same_identity(&self, other: &Cell) -> bool {
        self.id == other.id && self.name == other.name
    }

    /// The window of a counter.
    #[inline]
    pub(crate) fn window(&self) -> Window {
        decode_window(self.id.0 & WINDOW_MASK).expect("an id is made from a valid window")
    }

    #[inline]
    pub(crate) fn is_live(&self, now: Time) -> bool {
        now < self.state.expires_at
    }

    /// The handle of a log's history. Every other cell has the empty history.
    #[inline]
    pub(crate) fn history(&self) -> HistoryHandle {
        if self.id.kind_code() == Algorithm::Log as usize {
            self.state.history()
        } else {
            HistoryHandle::EMPTY
        }
    }

    /// Reads the cell at the start of `bytes`, and returns it with its size.
    #[inline(always)]
    pub(crate) fn read(bytes: &'a [u8]) -> (Cell<'a>, usize) {
        let header = read_u64(bytes, HEADER_OFFSET);
        let expires_at = Time(read_u64(bytes, EXPIRY_OFFSET));
        let numbers = read_u64(bytes, NUMBERS_OFFSET);
        let (first, second, name_offset) = if header & WIDE_BIT == 0 {
            (numbers & u64::from(u32::MAX), numbers >> 32, NARROW_BYTES)
        } else {
            (numbers, read_u64(bytes, WIDE_SECOND_OFFSET), WIDE_BYTES)
        };
        let id = CellId(header & ID_MASK);
        let short_float = (header >> CAPACITY_SHIFT) as u32;
        let cell = Cell {
            id,
            name: &bytes[name_offset..name_offset + id.name_len()],
            capacity: f32::from_bits(short_float << CAPACITY_DROPPED_BITS),
            state: PackedState {
                expires_at,
                first,
                second,
            },
        };
        let size = name_offset + id.name_len().next_multiple_of(ALIGNMENT);
        (cell, size)
    }

    pub(crate) fn append_to(&self, record: &mut Vec<u8>) {
        let start = record.len();
        let is_wide = self.needs_wide();
        let size = if is_wide { WIDE_BYTES } else { NARROW_BYTES };
        record.resize(start + size, 0);
        self.write_without_name(&mut record[start..], is_wide);
        record.extend_from_slice(self.name);
        record.resize(record.len().next_multiple_of(ALIGNMENT), 0);
    }

    /// Writes over an earlier state of this cell, at the start of `bytes`.
    ///
    /// Returns false, and writes nothing, if that cell is narrow and the numbers have outgrown it.
    #[inline(always)]
    pub(crate) fn overwrite(&self, bytes: &mut [u8]) -> bool {
        let is_wide = read_u64(bytes, HEADER_OFFSET) & WIDE_BIT != 0;
        if !is_wide && self.needs_wide() {
            return false;
        }
        self.write_without_name(bytes, is_wide);
        true
    }

    /// Zeroes the state of the cell at the start of `bytes`. It is then expired, with no history.
    pub(crate) fn erase(bytes: &mut [u8]) {
        let is_wide = read_u64(bytes, HEADER_OFFSET) & WIDE_BIT != 0;
        let end = if is_wide { WIDE_BYTES } else { NARROW_BYTES };
        bytes[EXPIRY_OFFSET..end].fill(0);
    }

    #[inline]
    fn needs_wide(&self) -> bool {
        (self.state.first | self.state.second) > u64::from(u32::MAX)
    }

    #[inline(always)]
    fn write_without_name(&self, bytes: &mut [u8], is_wide: bool) {
        let short_float = u64::from(self.capacity.to_bits() >> CAPACITY_DROPPED_BITS);
        let wide_bit = if is_wide { WIDE_BIT } else { 0 };
        let header = self.id.0 | wide_bit | (short_float << CAPACITY_SHIFT);
        write_u64(bytes, HEADER_OFFSET, header);
        write_u64(bytes, EXPIRY_OFFSET, self.state.expires_at.0);
        if is_wide {
            write_u64(bytes, NUMBERS_OFFSET, self.state.first);
            write_u64(bytes, WIDE_SECOND_OFFSET, self.state.second);
        } else {
            write_u64(
                bytes,
                NUMBERS_OFFSET,
                self.state.first | (self.state.second << 32),
            );
        }
    }
}

#[inline]
fn read_u64(bytes: &[u8], offset: usize) -> u64 {
    u64::from_le_bytes(bytes[offset..offset + 8].try_into().expect("eight bytes"))
}

#[inline]
fn write_u64(bytes: &mut [u8], offset: usize, value: u64) {
    bytes[offset..offset + 8].copy_from_slice(&value.to_le_bytes());
}
