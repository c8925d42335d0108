//! Applies a delta to a replica's key: the cells that it lists change, and the others stay.
//!
//! The replica may lack the key, or hold an older state of it. The delta is applied all the same,
//! since a ban or a count is worth having alone. The rest comes with the next whole key.

use tollgate_core::{MAX_COUNTERS, Time};

use crate::cell::{Cell, CellId};
use crate::key::Key;
use crate::record::Record;
use crate::shard::{Logging, Shard};

/// Gives the key these cells. One that has expired removes the key's own, and has no block.
pub(crate) fn apply(shard: &mut Shard, key: Key, cells: &[Cell]) {
    let lookup = shard.table().find(key);
    // A delta is never of a plain counter, so the replica's is one that the owner has dropped.
    let has_limits = |offset: &usize| {
        let record = shard.table().record(*offset);
        record
            .only_cell()
            .is_none_or(|(_, cell)| cell.id != CellId::PLAIN)
    };
    let Some(record_offset) = lookup.record_offset().filter(has_limits) else {
        shard.rewrite(
            lookup,
            key,
            |_| false,
            cells.iter().copied(),
            Logging::Unlogged,
        );
        return;
    };

    let mut added = Vec::new();
    let mut has_removed = false;
    for cell in cells {
        let is_live = cell.is_live(shard.now());
        if let Some((offset, _)) = shard.table().record(record_offset).find_cell(cell) {
            shard.remove_cell(offset);
            if is_live && shard.overwrite_cell(offset, cell) {
                continue;
            }
            has_removed = true;
        }
        if is_live {
            added.push(*cell);
        }
    }
    if added.is_empty() && !has_removed {
        return;
    }

    let record = shard.table().record(record_offset);
    for offset in surplus_counters(record, &added, shard.now()) {
        shard.remove_cell(offset);
    }
    shard.rewrite(lookup, key, |_| true, added, Logging::Unlogged);
}

/// The offsets of the counters that must go to make room for `added`.
///
/// The owner never has too many, so the replica has some that the owner has dropped. Those that
/// expire first are the likeliest.
fn surplus_counters(record: Record, added: &[Cell], now: Time) -> Vec<usize> {
    let mut counters: Vec<_> = record
        .cells()
        .filter(|(_, cell)| cell.is_counter() && cell.is_live(now))
        .collect();
    let added_counters = added.iter().filter(|cell| cell.is_counter()).count();
    let surplus = (counters.len() + added_counters).saturating_sub(MAX_COUNTERS);
    if surplus > 0 {
        counters.sort_by_key(|(_, cell)| cell.state.expires_at);
    }
    let offsets = counters.into_iter().map(|(offset, _)| offset);
    offsets.take(surplus).collect()
}
