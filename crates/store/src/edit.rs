//! Changes to one key other than decisions: bans, resets and deletions.

use tollgate_core::{BanPolicy, Penalty};

use crate::cell::Cell;
use crate::key::Key;
use crate::shard::{Logging, Shard};
use crate::{inspect, reservations};

/// Bans the key, and returns the milliseconds of ban that it has left.
pub(crate) fn ban(shard: &mut Shard, key: Key, duration_ms: u64) -> u64 {
    let now = shard.now();
    change_penalty(shard, key, |penalty| penalty.ban(duration_ms, now))
}

/// Counts a denial, and returns the milliseconds of ban that the key then has.
pub(crate) fn strike(shard: &mut Shard, key: Key, policy: &BanPolicy) -> u64 {
    let now = shard.now();
    change_penalty(shard, key, |penalty| penalty.strike(policy, now))
}

/// Removes the key's ban and strikes, and returns whether it was banned.
pub(crate) fn unban(shard: &mut Shard, key: Key) -> bool {
    let now = shard.now();
    let was_banned = inspect::penalty_of(shard.record_of(key), now).is_banned(now);
    remove_cells(shard, key, |cell| cell.is_penalty());
    was_banned
}

/// Removes the key's counters, or only those with this name, and returns how many there were.
pub(crate) fn reset(shard: &mut Shard, key: Key, name: Option<&[u8]>) -> usize {
    let is_removed = |cell: &Cell| cell.is_counter() && name.is_none_or(|name| cell.name == name);
    let count = remove_cells(shard, key, is_removed);
    reservations::void_charges(shard, key, is_removed);
    count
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
        shard.rewrite(
            lookup,
            key,
            |cell| !should_remove(cell),
            [],
            Logging::Logged,
        );
    }
    count
}

/// Returns the milliseconds of ban that the key has after the change.
fn change_penalty(shard: &mut Shard, key: Key, change: impl FnOnce(&mut Penalty)) -> u64 {
    let mut penalty = inspect::penalty_of(shard.record_of(key), shard.now());
    change(&mut penalty);
    let lookup = shard.table().find(key);
    let keep = |cell: &Cell| !cell.is_penalty();
    shard.rewrite(lookup, key, keep, Cell::penalty(&penalty), Logging::Logged);
    shard.now().ms_until(penalty.banned_until)
}
