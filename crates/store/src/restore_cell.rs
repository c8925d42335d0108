//! Checks a saved cell, and makes the cell that it is now.

use tollgate_core::{Algorithm, MAX_AMOUNT, MAX_DURATION_MS, Time};

use crate::cell::{Capacity, Cell, CellId, CellKind};
use crate::chunk::{
    CounterName, InvalidChunk, LOG_APPEND, SavedCell, SavedCellName, SavedCounter,
    SavedReservedLog, require,
};
use crate::key::Key;
use crate::packed_state::PackedState;
use crate::plain_counter::PlainCounter;
use crate::shard::Shard;
use crate::shift::Shift;
use crate::{restore, restore_log};

/// The caller must store the cell, or free its block. A reservation is no cell, and gives `None`.
#[inline(always)]
pub(crate) fn restore_cell<'a>(
    shard: &mut Shard,
    key: Key,
    saved: &SavedCell<'a>,
    shift: Shift,
) -> Result<Option<Cell<'a>>, InvalidChunk> {
    let cell = match *saved {
        SavedCell::Reservation(_) | SavedCell::EndedReservation(_) => return Ok(None),
        SavedCell::Counter(ref counter) => restore_counter(shard, key, counter, 0, shift)?,
        SavedCell::RefundedLog { removed, ref log } => {
            require(log.counter.algorithm_code == LOG_APPEND)?;
            restore_counter(shard, key, log, removed, shift)?
        }
        SavedCell::ReservedLog(ref log) => restore_reserved_log(shard, key, log, shift)?,
        SavedCell::StartedWindow {
            counter,
            capacity,
            ttl_micros,
            used,
        } => {
            let cell = counter_cell(counter, capacity)?;
            require(cell.has_algorithm(Algorithm::Fixed))?;
            let state = restore::restore_started_window(ttl_micros, used, shift)?;
            Cell { state, ..cell }
        }
        SavedCell::Removed(SavedCellName::Counter(counter)) => counter.to_cell()?,
        SavedCell::Removed(SavedCellName::Ban) => Cell::ban(Time(0)),
        SavedCell::Removed(SavedCellName::Strikes) => Cell::strikes(0, Time(0)),
        SavedCell::Ban { ttl_micros } => Cell::ban(shift.checked_ttl(ttl_micros, MAX_DURATION_MS)?),
        SavedCell::Strikes { ttl_micros, count } => {
            require((1..MAX_AMOUNT).contains(&count))?;
            Cell::strikes(count, shift.checked_ttl(ttl_micros, MAX_DURATION_MS)?)
        }
        SavedCell::Plain {
            value,
            expires_at_ms,
        } => {
            let skew_ms = shift.large_skew_micros() / 1000;
            let expires_at_ms = expires_at_ms.map(|ms| ms.saturating_sub(skew_ms));
            Cell::unnamed(
                CellId::PLAIN,
                PlainCounter {
                    value,
                    expires_at_ms,
                }
                .pack(),
            )
        }
    };
    Ok(Some(cell))
}

#[inline(always)]
fn counter_cell(counter: CounterName<'_>, capacity: u64) -> Result<Cell<'_>, InvalidChunk> {
    Ok(Cell {
        capacity: Capacity::new(capacity.min(MAX_AMOUNT)),
        ..counter.to_cell()?
    })
}

#[inline(always)]
fn restore_counter<'a>(
    shard: &mut Shard,
    key: Key,
    saved: &SavedCounter<'a>,
    removed_entries: u32,
    shift: Shift,
) -> Result<Cell<'a>, InvalidChunk> {
    let cell = counter_cell(saved.counter, saved.capacity)?;
    let window = cell.window();
    let CellKind::Counter(algorithm) = cell.kind() else {
        return Err(InvalidChunk);
    };
    if algorithm != Algorithm::Log {
        let state = restore::restore_counter(shard.side(), algorithm, window, saved, shift)?;
        return Ok(Cell { state, ..cell });
    }
    restore_log::check_plain_log(saved, window)?;
    let mut existing = PackedState::default();
    if saved.counter.algorithm_code == LOG_APPEND {
        existing = take_existing(shard, key, &cell, |log| !log.is_reserved_log());
    }
    let side = shard.side();
    let state =
        restore_log::restore_plain_log(side, existing, removed_entries, saved, window, shift);
    Ok(Cell { state, ..cell })
}

fn restore_reserved_log<'a>(
    shard: &mut Shard,
    key: Key,
    saved: &SavedReservedLog<'a>,
    shift: Shift,
) -> Result<Cell<'a>, InvalidChunk> {
    let cell = counter_cell(saved.counter, saved.capacity)?;
    require(cell.has_algorithm(Algorithm::Log))?;
    restore_log::check_reserved_log(saved, cell.window())?;
    let mut existing = PackedState::default();
    if !saved.is_whole() {
        existing = take_existing(shard, key, &cell, |log| log.is_reserved_log());
    }
    let state = restore_log::restore_reserved_log(shard.side(), existing, saved, shift);
    Ok(Cell { state, ..cell })
}

/// Erases the key's own copy of `log` and returns its state, if it is in the right form.
fn take_existing(
    shard: &mut Shard,
    key: Key,
    log: &Cell,
    is_right_form: impl Fn(&Cell) -> bool,
) -> PackedState {
    match shard
        .record_of(key)
        .and_then(|record| record.find_cell(log))
    {
        Some((offset, existing)) if is_right_form(&existing) => {
            let state = existing.state;
            shard.erase_cell(offset);
            state
        }
        Some(_) | None => PackedState::default(),
    }
}
