//! A record: one key and its cells, in one run of bytes.
//!
//! ```text
//! u32  key length (11 bits), flags (3), size in units of 4 bytes (18)
//! the key, padded to 4 bytes
//! the cells
//! ```
//!
//! A 16-byte key with one counter takes 44 bytes.

use tollgate_core::Time;

use crate::cell::Cell;

const HEADER_BYTES: usize = 4;
const KEY_LEN_MASK: u32 = (1 << 11) - 1;
const SIZE_SHIFT: u32 = 14;

#[derive(Clone, Copy)]
pub(crate) enum Flag {
    /// It is garbage.
    Dead = 1 << 11,
    /// Followers have yet to hear of it.
    Changed = 1 << 12,
    /// A follower's record that the copy under way has not reached.
    Stale = 1 << 13,
}

#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    /// Where the record starts in its table.
    pub(crate) at: usize,
    header: u32,
    bytes: &'a [u8],
}

#[inline(always)]
fn header_of(bytes: &[u8]) -> u32 {
    u32::from_le_bytes(bytes[..HEADER_BYTES].try_into().expect("four bytes"))
}

#[inline]
fn cells_offset(key: &[u8]) -> usize {
    HEADER_BYTES + key.len().next_multiple_of(4)
}

impl<'a> Record<'a> {
    #[inline(always)]
    pub(crate) fn read(memory: &'a [u8], at: usize) -> Record<'a> {
        let header = header_of(&memory[at..]);
        Record {
            at,
            header,
            bytes: &memory[at..at + (header >> SIZE_SHIFT) as usize * 4],
        }
    }

    /// Starts a record in `out`, for cells to be appended to.
    pub(crate) fn begin(out: &mut Vec<u8>, key: &[u8]) {
        out.clear();
        out.resize(HEADER_BYTES, 0);
        out.extend_from_slice(key);
        out.resize(cells_offset(key), 0);
    }

    /// Completes the record in `out`, and says whether it has any cell.
    pub(crate) fn finish(out: &mut [u8], key: &[u8]) -> bool {
        let header = key.len() as u32 | ((out.len() / 4) as u32) << SIZE_SHIFT;
        out[..HEADER_BYTES].copy_from_slice(&header.to_le_bytes());
        out.len() > cells_offset(key)
    }

    /// Sets or clears a flag of the record at the start of `bytes`.
    #[inline]
    pub(crate) fn set_flag(bytes: &mut [u8], flag: Flag, on: bool) {
        let header = header_of(bytes) & !(flag as u32) | if on { flag as u32 } else { 0 };
        bytes[..HEADER_BYTES].copy_from_slice(&header.to_le_bytes());
    }

    #[inline]
    pub(crate) fn has(self, flag: Flag) -> bool {
        self.header & flag as u32 != 0
    }

    #[inline]
    pub(crate) fn is_dead(self) -> bool {
        self.has(Flag::Dead)
    }

    #[inline]
    pub(crate) fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    #[inline(always)]
    pub(crate) fn key(self) -> &'a [u8] {
        &self.bytes[HEADER_BYTES..HEADER_BYTES + (self.header & KEY_LEN_MASK) as usize]
    }

    /// Every cell, expired or not, with where it starts in the table.
    #[inline(always)]
    pub(crate) fn cells(self) -> impl Iterator<Item = (usize, Cell<'a>)> {
        let mut offset = cells_offset(self.key());
        std::iter::from_fn(
            #[inline(always)]
            move || {
                if offset >= self.bytes.len() {
                    return None;
                }
                let (cell, size) = Cell::read(&self.bytes[offset..]);
                offset += size;
                Some((self.at + offset - size, cell))
            },
        )
    }

    /// The record's cell, if it has only one, with where it starts in the table.
    #[inline(always)]
    pub(crate) fn lone_cell(self) -> Option<(usize, Cell<'a>)> {
        let offset = cells_offset(self.key());
        let (cell, size) = Cell::read(&self.bytes[offset..]);
        (offset + size == self.bytes.len()).then_some((self.at + offset, cell))
    }

    pub(crate) fn live_cells(self, now: Time) -> impl Iterator<Item = Cell<'a>> {
        self.cells()
            .map(|(_, cell)| cell)
            .filter(move |cell| cell.is_live(now))
    }

    /// When the key is gone.
    pub(crate) fn expires_at(self) -> Time {
        self.cells()
            .map(|(_, cell)| cell.parts.expires_at)
            .max()
            .unwrap_or_default()
    }
}
