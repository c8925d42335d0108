//! Reads what a key holds, without changing it.

use tollgate_core::{Algorithm, Penalty, Window};

use crate::cell::{Cell, CellKind};
use crate::key::Key;
use crate::packed_history::PackedHistory;
use crate::shard::Shard;

/// One counter, as `RL.INSPECT` shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CounterReport {
    /// Empty if the counter has no name.
    pub name: Vec<u8>,
    /// How it counts.
    pub algorithm: Algorithm,
    /// What it counts over.
    pub window: Window,
    /// Whole units in use.
    pub used: u64,
    /// How long until all of its usage has expired.
    pub reset_ms: u64,
}

/// All that a key holds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeyReport {
    /// Its live counters.
    pub counters: Vec<CounterReport>,
    /// Its ban and strikes.
    pub penalty: Penalty,
}

pub(crate) fn inspect(shard: &Shard, key: Key) -> KeyReport {
    let mut report = KeyReport::default();
    let Some(record) = shard.live_record(key) else {
        return report;
    };
    for cell in record.live_cells(shard.now()) {
        match cell.kind() {
            CellKind::Counter(algorithm) => {
                let usage = counter_usage(shard, algorithm, &cell);
                report.counters.push(CounterReport {
                    name: cell.name.to_vec(),
                    algorithm,
                    window: cell.window(),
                    used: usage.used,
                    reset_ms: usage.reset_ms,
                });
            }
            CellKind::Ban | CellKind::Strikes => cell.copy_to_penalty(&mut report.penalty),
        }
    }
    report
}

/// How long until the key expires, if it exists.
pub(crate) fn ttl_ms(shard: &Shard, key: Key) -> Option<u64> {
    let record = shard.live_record(key)?;
    Some(shard.now().ms_until(record.expires_at()))
}

pub(crate) fn record_bytes(shard: &Shard, key: Key) -> usize {
    match shard.table().find(key).record_offset() {
        Some(offset) => shard.table().record(offset).bytes().len(),
        None => 0,
    }
}

pub(crate) struct Usage {
    /// Whole units in use.
    pub(crate) used: u64,
    /// How long until none are.
    pub(crate) reset_ms: u64,
}

/// The current usage of a cell that is a counter with this algorithm.
pub(crate) fn counter_usage(shard: &Shard, algorithm: Algorithm, cell: &Cell) -> Usage {
    let window = cell.window();
    let now = shard.now();
    // A log's history stays in the shard, so its units are added separately.
    let counter = cell
        .state
        .to_counter(algorithm, window, PackedHistory::default, now);
    let mut used = counter.used();
    if let Some(history) = shard.histories().get(cell.history()) {
        used += history.live_units(window, now);
    }
    Usage {
        used,
        reset_ms: counter.reset_ms(),
    }
}
