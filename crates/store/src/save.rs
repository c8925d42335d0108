//! Writes a shard's records in the chunk format.

use smallvec::SmallVec;
use tollgate_core::{Algorithm, History};

use crate::cell::{Cell, CellKind};
use crate::changed_cells::CellName;
use crate::chunk::{
    Chunk, LOG_APPEND, SavedCell, SavedCellName, SavedCounter, SavedKey, SavedLogEntry,
};
use crate::packed_history::PackedHistory;
use crate::packed_state::PackedState;
use crate::record::Record;
use crate::shard::Shard;
use crate::window::encode_window;

/// Which entries of a log to save.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LogEntries {
    All,
    /// Those that the replicas lack, or all if a refund has removed one that they have.
    Appended,
    /// Those that the replicas lack, and how many of theirs refunds have removed.
    Edited,
}

/// Appends the shard's keys to `out`, as a chunk.
pub(crate) fn save_shard(shard: &Shard, out: &mut Vec<u8>) {
    Chunk::begin(shard.now(), out);
    for record in shard.live_records() {
        save_record(shard, record, LogEntries::All, out);
    }
}

/// Appends one key to `out`, with its live cells.
pub(crate) fn save_record(shard: &Shard, record: Record, entries: LogEntries, out: &mut Vec<u8>) {
    let mut saved = SavedKey {
        key: record.key(),
        cells: SmallVec::new(),
        is_delta: false,
    };
    for (_, cell) in record.cells() {
        if cell.is_live(shard.now()) {
            saved.cells.push(save_cell(shard, &cell, entries));
        }
    }
    saved.append_to(out);
}

/// Appends a delta to `out`, with the state of each cell in `changed`.
pub(crate) fn save_delta(shard: &Shard, record: Record, changed: &[CellName], out: &mut Vec<u8>) {
    let mut saved = SavedKey {
        key: record.key(),
        cells: SmallVec::new(),
        is_delta: true,
    };
    for name in changed {
        let wanted = name.to_cell();
        saved.cells.push(match record.find_cell(&wanted) {
            Some((_, cell)) if cell.is_live(shard.now()) => {
                save_cell(shard, &cell, LogEntries::Edited)
            }
            Some(_) | None => SavedCell::Removed(save_name(&wanted)),
        });
    }
    saved.append_to(out);
}

/// Appends the deletion of a key to `out`.
pub(crate) fn save_deletion(key: &[u8], out: &mut Vec<u8>) {
    let saved = SavedKey {
        key,
        cells: SmallVec::new(),
        is_delta: false,
    };
    saved.append_to(out);
}

fn save_name<'a>(cell: &Cell<'a>) -> SavedCellName<'a> {
    match cell.kind() {
        CellKind::Ban => SavedCellName::Ban,
        CellKind::Strikes => SavedCellName::Strikes,
        CellKind::Counter(algorithm) => SavedCellName::Counter {
            algorithm_code: algorithm as u8,
            window_ms: encode_window(cell.window()),
            name: cell.name,
        },
    }
}

fn save_cell<'a>(shard: &Shard, cell: &Cell<'a>, entries: LogEntries) -> SavedCell<'a> {
    let ttl_micros = cell.state.expires_at.0 - shard.now().0;
    match cell.kind() {
        CellKind::Ban => SavedCell::Ban { ttl_micros },
        CellKind::Strikes => SavedCell::Strikes {
            ttl_micros,
            count: cell.state.strikes(),
        },
        CellKind::Counter(algorithm) => save_counter(shard, cell, algorithm, ttl_micros, entries),
    }
}

fn save_counter<'a>(
    shard: &Shard,
    cell: &Cell<'a>,
    algorithm: Algorithm,
    ttl_micros: u64,
    entries: LogEntries,
) -> SavedCell<'a> {
    let now = shard.now();
    let window = cell.window();
    // Packing it again brings the state up to now, and leaves out a log's handle.
    let counter = cell
        .state
        .to_counter(algorithm, window, PackedHistory::default, now);
    let state = PackedState::pack(&counter);
    let mut saved = SavedCounter {
        algorithm_code: algorithm as u8,
        window_ms: encode_window(window),
        name: cell.name,
        capacity: cell.capacity as u64,
        ttl_micros,
        first: state.first,
        second: state.second,
        older: Vec::new(),
    };

    let Some(history) = shard.histories().get(cell.history()) else {
        return SavedCell::Counter(saved);
    };
    let edits = match entries {
        LogEntries::All => None,
        LogEntries::Appended => history.unsent().filter(|edits| edits.removed == 0),
        LogEntries::Edited => history.unsent(),
    };
    let mut count = history.entry_count();
    if let Some(edits) = edits {
        saved.algorithm_code = LOG_APPEND;
        count = edits.added.into();
    }
    saved.older = history
        .live_entries(count, window, now)
        .map(|entry| SavedLogEntry {
            age_micros: now.0 - entry.at.0,
            units: entry.units,
        })
        .collect();
    match edits {
        Some(edits) if edits.removed > 0 => SavedCell::RefundedLog {
            removed: edits.removed.into(),
            log: saved,
        },
        Some(_) | None => SavedCell::Counter(saved),
    }
}
