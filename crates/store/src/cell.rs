//! A cell: one counter, ban or count of strikes, as it lies in a record.
//!
//! ```text
//! u64  window ms (36 bits), kind (3), name length (7), wide (1), capacity as a small float (17)
//! u64  when it expires
//! two numbers, of 32 bits each unless the cell is wide
//! the name, padded to 4 bytes
//! ```

use tollgate_core::{Algorithm, Limit, Parts, Time, Window};

const KIND_SHIFT: u32 = 36;
const NAME_SHIFT: u32 = 39;
const WIDE: u64 = 1 << 46;
const CAPACITY_SHIFT: u32 = 47;
/// Bits dropped from an `f32` to fit a capacity in.
const CAPACITY_CUT: u32 = 14;
const NARROW_BYTES: usize = 24;
const WIDE_BYTES: usize = 32;

/// What tells a key's cells apart, besides the bytes of their names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CellId(u64);

impl CellId {
    pub(crate) const BAN: CellId = CellId(6 << KIND_SHIFT);
    pub(crate) const STRIKES: CellId = CellId(7 << KIND_SHIFT);

    #[inline]
    pub(crate) fn counter(algorithm: Algorithm, window: Window, name: &[u8]) -> CellId {
        let window_ms = window.as_millis().unwrap_or(0);
        CellId(window_ms | (algorithm as u64) << KIND_SHIFT | (name.len() as u64) << NAME_SHIFT)
    }

    #[inline]
    pub(crate) fn of(limit: &Limit) -> CellId {
        CellId::counter(limit.algorithm(), limit.window(), limit.name())
    }

    /// `None` for a ban or strikes.
    #[inline]
    pub(crate) fn algorithm(self) -> Option<Algorithm> {
        Algorithm::ALL
            .get((self.0 >> KIND_SHIFT) as usize & 7)
            .copied()
    }

    pub(crate) fn window(self) -> Window {
        Window::from_millis(self.0 & ((1 << KIND_SHIFT) - 1)).unwrap_or(Window::MONTH)
    }

    #[inline]
    fn name_len(self) -> usize {
        (self.0 >> NAME_SHIFT) as usize
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Cell<'a> {
    pub(crate) id: CellId,
    pub(crate) name: &'a [u8],
    /// The capacity that the last command named, rounded down. It only orders evictions.
    pub(crate) capacity: f32,
    /// A log keeps the handle of its history in `second`.
    pub(crate) parts: Parts,
}

#[inline(always)]
fn word(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(bytes[at..at + 8].try_into().expect("eight bytes"))
}

impl<'a> Cell<'a> {
    pub(crate) fn ban(until: Time) -> Cell<'a> {
        Cell {
            id: CellId::BAN,
            name: &[],
            capacity: 0.0,
            parts: Parts {
                expires_at: until,
                first: 0,
                second: 0,
            },
        }
    }

    pub(crate) fn strikes(count: u64, until: Time) -> Cell<'a> {
        let parts = Parts {
            expires_at: until,
            first: count,
            second: 0,
        };
        Cell {
            id: CellId::STRIKES,
            name: &[],
            capacity: 0.0,
            parts,
        }
    }

    /// The cell at the start of `bytes`, and its size.
    #[inline(always)]
    pub(crate) fn read(bytes: &'a [u8]) -> (Cell<'a>, usize) {
        let (head, expires_at, third) = (word(bytes, 0), Time(word(bytes, 8)), word(bytes, 16));
        let id = CellId(head & (WIDE - 1));
        let (first, second, name_at) = match head & WIDE {
            0 => (third & u64::from(u32::MAX), third >> 32, NARROW_BYTES),
            _ => (third, word(bytes, 24), WIDE_BYTES),
        };
        let name = &bytes[name_at..name_at + id.name_len()];
        let capacity = f32::from_bits(((head >> CAPACITY_SHIFT) as u32) << CAPACITY_CUT);
        let cell = Cell {
            id,
            name,
            capacity,
            parts: Parts {
                expires_at,
                first,
                second,
            },
        };
        (cell, name_at + name.len().next_multiple_of(4))
    }

    #[inline]
    pub(crate) fn is_live(&self, now: Time) -> bool {
        now < self.parts.expires_at
    }

    /// The handle of a log's history, or 0.
    #[inline]
    pub(crate) fn history(&self) -> u64 {
        if self.id.algorithm() == Some(Algorithm::Log) {
            self.parts.second
        } else {
            0
        }
    }

    #[inline]
    fn needs_width(&self) -> bool {
        (self.parts.first | self.parts.second) > u64::from(u32::MAX)
    }

    pub(crate) fn append_to(&self, record: &mut Vec<u8>) {
        let at = record.len();
        let wide = self.needs_width();
        record.resize(at + if wide { WIDE_BYTES } else { NARROW_BYTES }, 0);
        self.write(&mut record[at..], wide);
        record.extend_from_slice(self.name);
        record.resize(record.len().next_multiple_of(4), 0);
    }

    /// Writes over an earlier state of this cell, unless the numbers have outgrown it.
    #[inline(always)]
    pub(crate) fn overwrite(&self, bytes: &mut [u8]) -> bool {
        let wide = word(bytes, 0) & WIDE != 0;
        let fits = wide || !self.needs_width();
        if fits {
            self.write(bytes, wide);
        }
        fits
    }

    /// Makes the cell at the start of `bytes` an expired one that holds no history.
    pub(crate) fn erase(bytes: &mut [u8]) {
        Cell {
            parts: Parts::default(),
            name: &[],
            ..Cell::read(bytes).0
        }
        .overwrite(bytes);
    }

    #[inline(always)]
    fn write(&self, bytes: &mut [u8], wide: bool) {
        let Parts {
            expires_at,
            first,
            second,
        } = self.parts;
        let capacity = u64::from(self.capacity.to_bits() >> CAPACITY_CUT) << CAPACITY_SHIFT;
        let mut put = |at: usize, word: u64| bytes[at..at + 8].copy_from_slice(&word.to_le_bytes());
        put(0, self.id.0 | if wide { WIDE } else { 0 } | capacity);
        put(8, expires_at.0);
        if wide {
            put(16, first);
            put(24, second);
        } else {
            put(16, first | second << 32);
        }
    }
}
