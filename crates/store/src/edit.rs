//! Changes to one key other than decisions: bans, resets and deletions.

use tollgate_core::Penalty;

use crate::cell::Cell;
use crate::key::Key;
use crate::shard::Shard;
use crate::table::Lookup;

/// Bans the key, and returns the milliseconds of ban that it has left.
pub(crate) fn ban(shard: &mut Shard, key: Key, duration_ms: u64) -> u64 {
    let lookup = shard.table().find(key);
    let mut penalty = read_penalty(shard, lookup);
    penalty.ban(duration_ms, shard.now());
    write_penalty(shard, lookup, key, &penalty);
    shard.now().ms_until(penalty.banned_until)
}

/// Removes the key's ban and strikes, and returns whether it was banned.
pub(crate) fn unban(shard: &mut Shard, key: Key) -> bool {
    let lookup = shard.table().find(key);
    let was_banned = read_penalty(shard, lookup).is_banned(shard.now());
    write_penalty(shard, lookup, key, &Penalty::default());
    was_banned
}

/// Removes the key's counters, or only those with this name, and returns how many there were.
pub(crate) fn reset(shard: &mut Shard, key: Key, name: Option<&[u8]>) -> usize {
    remove_cells(shard, key, |cell| match name {
        Some(name) => cell.is_counter() && cell.name == name,
        None => cell.is_counter(),
    })
}

/// Removes the key, and returns whether it existed.
pub(crate) fn delete(shard: &mut Shard, key: Key) -> bool {
    remove_cells(shard, key, |_| true) > 0
}

/// Removes the live cells that `should_remove` picks, and returns how many there were.
fn remove_cells(shard: &mut Shard, key: Key, should_remove: impl Fn(&Cell) -> bool) -> usize {
    let lookup = shard.table().find(key);
    let Some(offset) = lookup.record_offset() else {
        return 0;
    };
    let record = shard.table().record(offset);
    let count = record
        .live_cells(shard.now())
        .filter(&should_remove)
        .count();
    if count > 0 {
        shard.rewrite(lookup, key, |cell| !should_remove(cell), []);
    }
    count
}

fn read_penalty(shard: &Shard, lookup: Lookup) -> Penalty {
    let mut penalty = Penalty::default();
    if let Some(offset) = lookup.record_offset() {
        for cell in shard.table().record(offset).live_cells(shard.now()) {
            cell.copy_to_penalty(&mut penalty);
        }
    }
    penalty
}

fn write_penalty(shard: &mut Shard, lookup: Lookup, key: Key, penalty: &Penalty) {
    shard.rewrite(
        lookup,
        key,
        |cell| cell.is_counter(),
        Cell::penalty(penalty),
    );
}
