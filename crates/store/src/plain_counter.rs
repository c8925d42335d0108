//! A key that is a signed integer with an optional expiry, as Redis's `INCR` makes.
//!
//! Its cell's first number is the value, zigzag encoded so that a small negative one is narrow. With
//! no expiry, the cell has [`MAX_EXPIRY`]. An expiry later than that needs 63 bits of milliseconds,
//! and the second number has only 62. So that holds the upper bits, and the lowest is taken off
//! [`MAX_EXPIRY`].

use tollgate_core::{InvalidLimit, Time};

use crate::cell::{Cell, CellId};
use crate::cell_layout::{MAX_EXPIRY, SECOND_LIMIT};
use crate::key::Key;
use crate::packed_state::PackedState;
use crate::shard::{Logging, Shard};

/// The whole of a key that is a plain counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PlainCounter {
    /// Its value.
    pub value: i64,
    /// When it expires, in milliseconds since the epoch. It is kept exactly up to `i64::MAX`.
    pub expires_at_ms: Option<u64>,
}

impl PlainCounter {
    pub(crate) fn pack(self) -> PackedState {
        let (expires_at, second) = match self.expires_at_ms {
            Some(ms) if Time::from_ms(ms) < MAX_EXPIRY => (Time::from_ms(ms), 0),
            Some(ms) => (Time(MAX_EXPIRY.0 - ms % 2), (ms / 2).min(SECOND_LIMIT - 1)),
            None => (MAX_EXPIRY, 0),
        };
        PackedState {
            expires_at,
            first: ((self.value << 1) ^ (self.value >> 63)) as u64,
            second,
        }
    }

    pub(crate) fn unpack(state: PackedState) -> PlainCounter {
        let expires_at_ms = match (state.expires_at, state.second) {
            (MAX_EXPIRY, 0) => None,
            (expires_at, 0) => Some(expires_at.as_ms()),
            (expires_at, half_ms) => Some(half_ms * 2 + (MAX_EXPIRY.0 - expires_at.0)),
        };
        PlainCounter {
            value: (state.first >> 1) as i64 ^ -((state.first & 1) as i64),
            expires_at_ms,
        }
    }
}

/// Runs `change` on the key's counter, and stores what it leaves.
pub(crate) fn update<T>(
    shard: &mut Shard,
    key: Key,
    change: impl FnOnce(&mut Option<PlainCounter>) -> T,
) -> Result<T, InvalidLimit> {
    let now = shard.now();
    let lookup = shard.table().find(key);
    let record = lookup
        .record_offset()
        .map(|offset| shard.table().record(offset));
    let mut old = None;
    let mut offsets = None;
    if let Some(record) = record.filter(|record| record.is_live(now)) {
        let only_cell = record
            .only_cell()
            .filter(|(_, cell)| cell.id == CellId::PLAIN);
        let (cell_offset, cell) = only_cell.ok_or(InvalidLimit::WrongType)?;
        old = Some(PlainCounter::unpack(cell.state));
        offsets = Some((record.offset(), cell_offset));
    }

    let mut counter = old;
    let result = change(&mut counter);
    if counter == old {
        return Ok(result);
    }
    let cell = Cell::unnamed(
        CellId::PLAIN,
        counter.map(PlainCounter::pack).unwrap_or_default(),
    );
    if let Some((record_offset, cell_offset)) = offsets
        && cell.is_live(now)
        && shard.overwrite_cell(cell_offset, &cell)
    {
        shard.mark_changed(record_offset);
    } else {
        shard.rewrite(lookup, key, |_| false, [cell], Logging::Logged);
    }
    Ok(result)
}
