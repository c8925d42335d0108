//! Writes a shard's records in the chunk format.

use tollgate_core::{Algorithm, Time, Window, window_end_at};

use crate::cell::{Cell, CellId, CellKind};
use crate::changed_parts::PartList;
use crate::chunk::{
    ChangeFormat, Chunk, CounterName, KeyStart, KeyWriter, SavedCell, SavedCellName, SavedCounter,
};
use crate::packed_state::PackedState;
use crate::plain_counter::PlainCounter;
use crate::record::Record;
use crate::reservations::ledger_of;
use crate::save_log::{LogEntries, save_log};
use crate::saved_reservation::save_reservation;
use crate::shard::Shard;

/// Appends the shard's keys to `out`, as a chunk. Returns the first format that has all of them.
pub(crate) fn save_shard(shard: &Shard, out: &mut Vec<u8>) -> ChangeFormat {
    Chunk::begin(shard.now(), out);
    let mut needed = ChangeFormat::V1;
    for record in shard.live_records() {
        needed = needed.max(save_record(
            shard,
            record,
            ChangeFormat::V2,
            LogEntries::All,
            out,
        ));
    }
    needed
}

/// Appends one key to `out`, with all that `format` has room for. Returns the format that it needed.
pub(crate) fn save_record(
    shard: &Shard,
    record: Record,
    format: ChangeFormat,
    entries: LogEntries,
    out: &mut Vec<u8>,
) -> ChangeFormat {
    let now = shard.now();
    let mut writer = KeyWriter::new(whole(record.key()), out);
    let mut needed = ChangeFormat::V1;
    for (_, cell) in record.cells() {
        if cell.is_live(now)
            && let Some(saved) = &save_cell(shard, &cell, format, entries)
            && saved.format() <= format
        {
            needed = needed.max(saved.format());
            writer.push(saved);
        }
    }
    if format >= ChangeFormat::V2 && record.live_cell(CellId::LEDGER, now).is_some() {
        needed = ChangeFormat::V2;
        for reservation in ledger_of(shard, Some(record)).all() {
            save_reservation(&reservation, &mut writer);
        }
    }
    writer.finish();
    needed
}

/// Appends a delta to `out`, with the state of each part in `changed`.
pub(crate) fn save_delta(shard: &Shard, record: Record, changed: &PartList, out: &mut Vec<u8>) {
    let start = KeyStart {
        key: record.key(),
        is_delta: true,
    };
    let mut writer = KeyWriter::new(start, out);
    let entries = LogEntries::Listed(&changed.log_entries);
    for name in &changed.cells {
        let wanted = name.to_cell();
        let saved = match record.find_cell(&wanted) {
            Some((_, cell)) if cell.is_live(shard.now()) => {
                save_cell(shard, &cell, ChangeFormat::V2, entries)
            }
            Some(_) | None => save_name(&wanted).map(SavedCell::Removed),
        };
        if let Some(saved) = &saved {
            writer.push(saved);
        }
    }

    let ledger = ledger_of(shard, Some(record));
    for id in &changed.reservations {
        match ledger.get(id) {
            Some(reservation) => save_reservation(&reservation, &mut writer),
            None => writer.push(&SavedCell::EndedReservation(id)),
        }
    }
    writer.finish();
}

/// Appends the deletion of a key to `out`.
pub(crate) fn save_deletion(key: &[u8], out: &mut Vec<u8>) {
    KeyWriter::new(whole(key), out).finish();
}

fn whole(key: &[u8]) -> KeyStart<'_> {
    KeyStart {
        key,
        is_delta: false,
    }
}

/// `None` for a cell that a delta never names.
fn save_name<'a>(cell: &Cell<'a>) -> Option<SavedCellName<'a>> {
    match cell.kind() {
        CellKind::Ledger | CellKind::Plain | CellKind::Counter(Algorithm::Concurrent) => None,
        CellKind::Ban => Some(SavedCellName::Ban),
        CellKind::Strikes => Some(SavedCellName::Strikes),
        CellKind::Counter(algorithm) => {
            let name = CounterName::new(algorithm, cell.window(), cell.name);
            Some(SavedCellName::Counter(name))
        }
    }
}

/// `None` for a cell that the reader makes from the key's reservations.
#[inline(always)]
fn save_cell<'a>(
    shard: &Shard,
    cell: &Cell<'a>,
    format: ChangeFormat,
    entries: LogEntries,
) -> Option<SavedCell<'a>> {
    let ttl_micros = cell.state.expires_at.0 - shard.now().0;
    let saved = match cell.kind() {
        CellKind::Ledger | CellKind::Counter(Algorithm::Concurrent) => return None,
        CellKind::Ban => SavedCell::Ban { ttl_micros },
        CellKind::Strikes => SavedCell::Strikes {
            ttl_micros,
            count: cell.state.strikes(),
        },
        CellKind::Plain => {
            let PlainCounter {
                value,
                expires_at_ms,
            } = PlainCounter::unpack(cell.state);
            SavedCell::Plain {
                value,
                expires_at_ms,
            }
        }
        CellKind::Counter(Algorithm::Log) => save_log(shard, cell, format, entries),
        CellKind::Counter(algorithm) => save_counter(shard, cell, algorithm, ttl_micros, format),
    };
    Some(saved)
}

/// Saves a counter that has no block.
#[inline(always)]
fn save_counter<'a>(
    shard: &Shard,
    cell: &Cell<'a>,
    algorithm: Algorithm,
    ttl_micros: u64,
    format: ChangeFormat,
) -> SavedCell<'a> {
    let window = cell.window();
    let counter = CounterName::new(algorithm, window, cell.name);
    let capacity = cell.capacity.units();
    // Packing it again brings the state up to now.
    let state = PackedState::pack(&cell.state.to_counter(
        algorithm,
        window,
        shard.side(),
        shard.now(),
    ));

    // A reader of `V1` moves a window's end to the nearest usual edge, which is the best it can do.
    let keeps_own_end = algorithm == Algorithm::Fixed
        && format >= ChangeFormat::V2
        && window_end_at(window, Time(state.expires_at.0 - 1)) != state.expires_at;
    if keeps_own_end || window == Window::YEAR {
        return SavedCell::StartedWindow {
            counter,
            capacity,
            ttl_micros,
            used: state.first,
        };
    }
    SavedCell::Counter(SavedCounter {
        counter,
        capacity,
        ttl_micros,
        first: state.first,
        second: state.second,
        older: Vec::new(),
    })
}
