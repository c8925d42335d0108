//! Loads one saved key into a shard, from a snapshot or from another node.

use smallvec::SmallVec;
use tollgate_core::{
    ALGORITHMS, Algorithm, MAX_AMOUNT, MAX_COUNTERS, MAX_DURATION_MS, MAX_NAME_BYTES, Time,
    check_key,
};

use crate::cell::{Cell, CellId, CellKind};
use crate::chunk::{InvalidChunk, LOG_APPEND, SavedCell, SavedCellName, SavedCounter, SavedKey};
use crate::delta;
use crate::inspect::counter_usage;
use crate::key::Key;
use crate::packed_history::PackedHistory;
use crate::packed_state::PackedState;
use crate::restore::{UncheckedCounter, require};
use crate::shard::Shard;
use crate::window::decode_window;

/// The most cells on one key: its counters, a ban, and a count of strikes.
const MAX_CELLS: usize = MAX_COUNTERS + 2;

/// What happens to a key that the store already has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoadMode {
    /// The loaded key takes its place, or a delta changes it. The replicas are not sent the change.
    Replace,
    /// Each counter keeps the greater usage, and the key keeps the longer ban. It is safe to retry.
    Merge,
}

type CellList<'a> = SmallVec<[Cell<'a>; 2]>;

pub(crate) fn load_key(
    shard: &mut Shard,
    key: Key,
    saved: &SavedKey,
    saved_at: Time,
    mode: LoadMode,
) -> Result<(), InvalidChunk> {
    let mut loaded = CellList::new();
    if let Err(error) = restore_cells(shard, key, saved, saved_at, &mut loaded) {
        free_histories(shard, &loaded);
        return Err(error);
    }

    if mode == LoadMode::Replace {
        // Should this node become the owner, its replicas get a full copy. If the next change to
        // each log sent all of it as well, they would fall far behind.
        for cell in &loaded {
            shard.mark_history_sent(cell.history());
        }
    }
    if saved.is_delta {
        delta::apply(shard, key, &loaded);
        return Ok(());
    }

    let lookup = shard.table().find(key);
    let mut existing = CellList::new();
    if mode == LoadMode::Merge
        && let Some(offset) = lookup.record_offset()
    {
        existing.extend(shard.table().record(offset).live_cells(shard.now()));
    }
    let Selection { accepted, rejected } = select(shard, existing, &loaded);
    free_histories(shard, &rejected);

    let added = accepted.iter().copied();
    match mode {
        LoadMode::Replace => shard.rewrite_unlogged(lookup, key, |_| false, added),
        LoadMode::Merge => {
            let keep = |old: &Cell| find_same(&accepted, old).is_none();
            shard.rewrite(lookup, key, keep, added);
        }
    }
    Ok(())
}

/// Checks the saved cells, and appends them to `cells` as they are now.
///
/// The histories of the logs in `cells` are stored in the shard, even if this fails.
fn restore_cells<'a>(
    shard: &mut Shard,
    key: Key,
    saved: &SavedKey<'a>,
    saved_at: Time,
    cells: &mut CellList<'a>,
) -> Result<(), InvalidChunk> {
    require(check_key(key.bytes).is_ok())?;
    let max_cells = if saved.is_delta {
        MAX_COUNTERS
    } else {
        MAX_CELLS
    };
    require(saved.cells.len() <= max_cells)?;
    for saved_cell in &saved.cells {
        let cell = match *saved_cell {
            SavedCell::Counter(ref counter) => restore_counter(shard, key, counter, 0, saved_at)?,
            SavedCell::RefundedLog { removed, ref log } => {
                require(log.algorithm_code == LOG_APPEND)?;
                restore_counter(shard, key, log, removed, saved_at)?
            }
            SavedCell::Removed(ref name) => removed_cell(name)?,
            SavedCell::Ban { ttl_micros } => {
                Cell::ban(penalty_expiry(ttl_micros, saved_at, shard.now())?)
            }
            SavedCell::Strikes { ttl_micros, count } => {
                require((1..MAX_AMOUNT).contains(&count))?;
                Cell::strikes(count, penalty_expiry(ttl_micros, saved_at, shard.now())?)
            }
        };
        let is_duplicate = find_same(cells, &cell).is_some();
        cells.push(cell);
        require(!is_duplicate)?;
    }
    Ok(())
}

/// The cell that has this name, expired.
fn removed_cell<'a>(name: &SavedCellName<'a>) -> Result<Cell<'a>, InvalidChunk> {
    match *name {
        SavedCellName::Ban => Ok(Cell::ban(Time(0))),
        SavedCellName::Strikes => Ok(Cell::strikes(0, Time(0))),
        SavedCellName::Counter {
            algorithm_code,
            window_ms,
            name,
        } => {
            let algorithm = ALGORITHMS
                .get(usize::from(algorithm_code))
                .ok_or(InvalidChunk)?;
            let window = decode_window(window_ms).ok_or(InvalidChunk)?;
            require(name.len() <= MAX_NAME_BYTES)?;
            Ok(Cell::unused(
                CellId::counter(*algorithm, window, name),
                name,
            ))
        }
    }
}

/// A penalty from a clock that is ahead of ours keeps only the time that it had left.
fn penalty_expiry(ttl_micros: u64, saved_at: Time, now: Time) -> Result<Time, InvalidChunk> {
    require(ttl_micros <= MAX_DURATION_MS * 1000)?;
    Ok(Time(saved_at.min(now).0 + ttl_micros))
}

fn restore_counter<'a>(
    shard: &mut Shard,
    key: Key,
    saved: &SavedCounter<'a>,
    removed_entries: u32,
    saved_at: Time,
) -> Result<Cell<'a>, InvalidChunk> {
    let algorithm = match saved.algorithm_code {
        LOG_APPEND => Algorithm::Log,
        code => *ALGORITHMS.get(usize::from(code)).ok_or(InvalidChunk)?,
    };
    let window = decode_window(saved.window_ms).ok_or(InvalidChunk)?;
    require(saved.name.len() <= MAX_NAME_BYTES)?;
    let expires_at = saved_at
        .0
        .checked_add(saved.ttl_micros)
        .ok_or(InvalidChunk)?;
    let mut cell = Cell {
        id: CellId::counter(algorithm, window, saved.name),
        name: saved.name,
        capacity: saved.capacity as f32,
        state: PackedState {
            expires_at: Time(expires_at),
            first: saved.first,
            second: saved.second,
        },
    };

    let mut history = if saved.algorithm_code == LOG_APPEND {
        take_existing_history(shard, key, &cell)
    } else {
        PackedHistory::default()
    };
    history.drop_newest(removed_entries as usize);
    let unchecked = UncheckedCounter {
        algorithm,
        window,
        saved_at,
        state: cell.state,
        older: &saved.older,
    };
    let counter = unchecked.restore(history, shard.now())?;
    cell.state = PackedState::pack(&counter);
    if let Some(history) = counter.into_history() {
        cell.state.set_history(shard.store_history(history));
    }
    Ok(cell)
}

/// Erases the key's own copy of `log`. Returns its history, which is empty if it had expired.
fn take_existing_history(shard: &mut Shard, key: Key, log: &Cell) -> PackedHistory {
    let Some(record_offset) = shard.table().find(key).record_offset() else {
        return PackedHistory::default();
    };
    let Some((offset, existing)) = shard.table().record(record_offset).find_cell(log) else {
        return PackedHistory::default();
    };
    let is_live = existing.is_live(shard.now());
    let history = shard.take_history(existing.history());
    shard.erase_cell(offset);
    if is_live {
        history
    } else {
        PackedHistory::default()
    }
}

#[derive(Default)]
struct Selection<'a> {
    accepted: CellList<'a>,
    rejected: CellList<'a>,
}

/// Accepts each loaded cell that outweighs the key's existing one, or that is new and has room.
fn select<'a>(shard: &Shard, existing: CellList, loaded: &[Cell<'a>]) -> Selection<'a> {
    let mut selection = Selection::default();
    let mut counters = existing.iter().filter(|cell| cell.is_counter()).count();
    for cell in loaded {
        let is_accepted = if !cell.is_live(shard.now()) {
            false
        } else if let Some(old) = find_same(&existing, cell) {
            Weight::of(shard, cell) > Weight::of(shard, old)
        } else if cell.is_counter() {
            counters += 1;
            counters <= MAX_COUNTERS
        } else {
            true
        };
        if is_accepted {
            selection.accepted.push(*cell);
        } else {
            selection.rejected.push(*cell);
        }
    }
    selection
}

/// Orders two states of one cell in a merge. The fields are compared in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Weight {
    /// A counter's units in use, or the number of strikes.
    amount: u64,
    expires_at: Time,
}

impl Weight {
    fn of(shard: &Shard, cell: &Cell) -> Weight {
        let amount = match cell.kind() {
            CellKind::Counter(algorithm) => counter_usage(shard, algorithm, cell).used,
            CellKind::Strikes => cell.state.strikes(),
            CellKind::Ban => 0,
        };
        Weight {
            amount,
            expires_at: cell.state.expires_at,
        }
    }
}

fn find_same<'list, 'a>(cells: &'list [Cell<'a>], wanted: &Cell) -> Option<&'list Cell<'a>> {
    cells.iter().find(|cell| cell.has_same_identity(wanted))
}

fn free_histories(shard: &mut Shard, cells: &[Cell]) {
    for cell in cells {
        shard.take_history(cell.history());
    }
}
