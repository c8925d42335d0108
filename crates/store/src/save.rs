//! Writes a shard's records in the chunk format.

use smallvec::SmallVec;
use tollgate_core::{Algorithm, History};

use crate::cell::{Cell, CellKind};
use crate::chunk::{Chunk, LOG_APPEND, SavedCell, SavedCounter, SavedKey, SavedLogEntry};
use crate::packed_history::PackedHistory;
use crate::packed_state::PackedState;
use crate::record::Record;
use crate::shard::Shard;
use crate::window::encode_window;

/// Which entries of a log to save.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LogEntries {
    All,
    /// Those that the replicas lack.
    Unsent,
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
    };
    for (_, cell) in record.cells() {
        if cell.is_live(shard.now()) {
            saved.cells.push(save_cell(shard, &cell, entries));
        }
    }
    saved.append_to(out);
}

/// Appends the deletion of a key to `out`.
pub(crate) fn save_deletion(key: &[u8], out: &mut Vec<u8>) {
    let cells = SmallVec::new();
    SavedKey { key, cells }.append_to(out);
}

fn save_cell<'a>(shard: &Shard, cell: &Cell<'a>, entries: LogEntries) -> SavedCell<'a> {
    let ttl_micros = cell.state.expires_at.0 - shard.now().0;
    match cell.kind() {
        CellKind::Ban => SavedCell::Ban { ttl_micros },
        CellKind::Strikes => SavedCell::Strikes {
            ttl_micros,
            count: cell.state.strikes(),
        },
        CellKind::Counter(algorithm) => {
            SavedCell::Counter(save_counter(shard, cell, algorithm, ttl_micros, entries))
        }
    }
}

fn save_counter<'a>(
    shard: &Shard,
    cell: &Cell<'a>,
    algorithm: Algorithm,
    ttl_micros: u64,
    entries: LogEntries,
) -> SavedCounter<'a> {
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

    if let Some(history) = shard.histories().get(cell.history()) {
        let mut count = history.entry_count();
        if entries == LogEntries::Unsent
            && let Some(unsent) = history.unsent()
        {
            saved.algorithm_code = LOG_APPEND;
            count = unsent as usize;
        }
        saved.older = history
            .live_entries(count, window, now)
            .map(|entry| SavedLogEntry {
                age_micros: now.0 - entry.at.0,
                units: entry.units,
            })
            .collect();
    }
    saved
}
