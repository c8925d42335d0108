//! Writes a shard's records in the chunk format.

use smallvec::SmallVec;
use tollgate_core::{Algorithm, Time, Window, window_end_at};

use crate::cell::{Cell, CellId, CellKind};
use crate::changed_parts::PartList;
use crate::chunk::{
    ChangeFormat, Chunk, CounterName, SavedCell, SavedCellName, SavedCounter, SavedKey,
};
use crate::ledger::Ledger;
use crate::packed_state::PackedState;
use crate::plain_counter::PlainCounter;
use crate::record::Record;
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
    let mut saved = SavedKey {
        key: record.key(),
        cells: SmallVec::new(),
        is_delta: false,
    };
    let mut needed = ChangeFormat::V1;
    let mut ledger = None;
    for cell in record.live_cells(shard.now()) {
        if cell.id == CellId::LEDGER && format >= ChangeFormat::V2 {
            ledger = Some(Ledger::open(shard.side(), cell.state, shard.now()));
        } else if let Some(cell) = save_cell(shard, &cell, format, entries)
            && cell.format() <= format
        {
            needed = needed.max(cell.format());
            saved.cells.push(cell);
        }
    }

    let Some(ledger) = ledger else {
        saved.append_to(0, out);
        return needed;
    };
    saved.append_to(ledger.count() as usize, out);
    for reservation in ledger.all() {
        save_reservation(&reservation, out);
    }
    ChangeFormat::V2
}

/// Appends a delta to `out`, with the state of each part in `changed`.
pub(crate) fn save_delta(shard: &Shard, record: Record, changed: &PartList, out: &mut Vec<u8>) {
    let now = shard.now();
    let mut saved = SavedKey {
        key: record.key(),
        cells: SmallVec::new(),
        is_delta: true,
    };
    let entries = LogEntries::Listed(&changed.log_entries);
    for name in &changed.cells {
        let wanted = name.to_cell();
        saved.cells.extend(match record.find_cell(&wanted) {
            Some((_, cell)) if cell.is_live(now) => {
                save_cell(shard, &cell, ChangeFormat::V2, entries)
            }
            Some(_) | None => save_name(&wanted).map(SavedCell::Removed),
        });
    }
    saved.append_to(changed.reservations.len(), out);

    if changed.reservations.is_empty() {
        return;
    }
    let state = record.live_cell(CellId::LEDGER, now).map(|cell| cell.state);
    let ledger = Ledger::open(shard.side(), state.unwrap_or_default(), now);
    for id in &changed.reservations {
        match ledger.get(id) {
            Some(reservation) => save_reservation(&reservation, out),
            None => SavedCell::EndedReservation(id).append_to(out),
        }
    }
}

/// Appends the deletion of a key to `out`.
pub(crate) fn save_deletion(key: &[u8], out: &mut Vec<u8>) {
    let saved = SavedKey {
        key,
        cells: SmallVec::new(),
        is_delta: false,
    };
    saved.append_to(0, out);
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
