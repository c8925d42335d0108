//! Writes a log in the chunk format: all of it, or what the replicas lack.

use tollgate_core::{Algorithm, MAX_LOG_ENTRIES, Time};

use crate::cell::Cell;
use crate::chunk::{
    ChangeFormat, CounterName, LOG_APPEND, SavedCell, SavedCounter, SavedItem, SavedLogEntry,
    SavedReservedLog,
};
use crate::item_tree::ItemTree;
use crate::plain_log::PlainLog;
use crate::ring::Entry;
use crate::shard::Shard;
use crate::window::window_micros;

/// Which entries of a log to save.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LogEntries<'a> {
    All,
    /// Those of a plain log that the replicas lack, and all of a reserved log.
    Unsent,
    /// Those of any log that the replicas lack, given the ids of those that gave units back.
    Listed(&'a [u64]),
}

/// The log must be live.
pub(crate) fn save_log<'a>(
    shard: &Shard,
    cell: &Cell<'a>,
    format: ChangeFormat,
    entries: LogEntries,
) -> SavedCell<'a> {
    let now = shard.now();
    if !cell.is_reserved_log() {
        let mut log = cell.state.plain_log(shard.side());
        log.drop_expired(now);
        return save_plain_log(cell, &log, format, entries, now);
    }
    let mut tree = cell.state.tree(shard.side());
    tree.drop_expired(now);
    match format {
        ChangeFormat::V1 => SavedCell::Counter(save_without_ids(cell, &tree, now)),
        ChangeFormat::V2 => SavedCell::ReservedLog(save_reserved_log(cell, &tree, entries, now)),
    }
}

fn save_plain_log<'a>(
    cell: &Cell<'a>,
    log: &PlainLog,
    format: ChangeFormat,
    entries: LogEntries,
    now: Time,
) -> SavedCell<'a> {
    let edits = match log.unsent() {
        Some(_) if entries == LogEntries::All => None,
        Some(edits) if edits.removed > 0 && format == ChangeFormat::V1 => None,
        edits => edits,
    };
    let Some(edits) = edits else {
        let older = log.older_entries(usize::MAX);
        return SavedCell::Counter(save_entries(cell, &older, log.newest, now));
    };
    let older = log.older_entries(edits.added.into());
    let mut saved = save_entries(cell, &older, log.newest, now);
    saved.counter.algorithm_code = LOG_APPEND;
    if edits.removed == 0 {
        return SavedCell::Counter(saved);
    }
    SavedCell::RefundedLog {
        removed: edits.removed.into(),
        log: saved,
    }
}

/// A reserved log as a plain one. The entries that a plain log has no room for join its newest.
fn save_without_ids<'a>(cell: &Cell<'a>, tree: &ItemTree, now: Time) -> SavedCounter<'a> {
    let items = tree.items_from(0);
    let (older, rest) = items.split_at(items.len().min(MAX_LOG_ENTRIES) - 1);
    let newest = Entry {
        expires_at: tree.last_expiry(),
        units: rest.iter().map(|item| item.units).sum(),
    };
    let older = older.iter().map(|item| Entry {
        expires_at: item.expires_at,
        units: item.units,
    });
    save_entries(cell, &older.collect::<Vec<_>>(), newest, now)
}

fn save_entries<'a>(
    cell: &Cell<'a>,
    older: &[Entry],
    newest: Entry,
    now: Time,
) -> SavedCounter<'a> {
    let window = cell.window();
    let older = older.iter().map(|entry| SavedLogEntry {
        age_micros: window_micros(window) - (entry.expires_at.0 - now.0),
        units: entry.units,
    });
    SavedCounter {
        counter: CounterName::new(Algorithm::Log, window, cell.name),
        capacity: cell.capacity.units(),
        ttl_micros: newest.expires_at.0 - now.0,
        first: newest.units,
        second: 0,
        older: older.collect(),
    }
}

fn save_reserved_log<'a>(
    cell: &Cell<'a>,
    tree: &ItemTree,
    entries: LogEntries,
    now: Time,
) -> SavedReservedLog<'a> {
    let (replaces_from, reduced_ids) = match entries {
        LogEntries::All | LogEntries::Unsent => (0, &[][..]),
        LogEntries::Listed(ids) => (tree.unsent_from(), ids),
    };
    let reduced_ids = reduced_ids.iter().filter(|id| **id < replaces_from);
    let reduced = reduced_ids.map(|&id| (id, tree.get(id).map_or(0, |item| item.units)));
    let items = tree
        .items_from(replaces_from)
        .into_iter()
        .map(|item| SavedItem {
            id: item.id,
            ttl_micros: item.expires_at.0 - now.0,
            units: item.units,
        });
    SavedReservedLog {
        counter: CounterName::new(Algorithm::Log, cell.window(), cell.name),
        capacity: cell.capacity.units(),
        replaces_from,
        reduced: reduced.collect(),
        entries: items.collect(),
    }
}
