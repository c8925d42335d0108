//! Loads one saved key into a shard, from a snapshot or from another node.

use smallvec::SmallVec;
use tollgate_core::{MAX_COUNTERS, Time, check_key};

use crate::cell::{Cell, CellId, CellKind};
use crate::chunk::{InvalidChunk, SavedCell, require};
use crate::key::Key;
use crate::load_batch::SavedKey;
use crate::plain_counter::PlainCounter;
use crate::record::Flag;
use crate::restore_cell::restore_cell;
use crate::saved_reservation::restore_reservation;
use crate::shard::{Logging, Shard};
use crate::shift::Shift;
use crate::{blocks, delta, reservations};

/// The most saved cells on one key: its counters, a ban, and a count of strikes.
const MAX_CELLS: usize = MAX_COUNTERS + 2;

/// What happens to a key that the store already has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoadMode {
    /// The loaded key takes its place, or a delta changes it. The replicas are not sent the change.
    Replace,
    /// Each counter keeps the greater usage, and the key keeps the longer ban and the reservations
    /// of both. A key of the other type stays as it is. It is safe to retry.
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
    require(check_key(key.bytes).is_ok() && saved_at < Time::END)?;
    let shift = Shift {
        saved_at,
        now: shard.now(),
    };
    let is_plain = saved
        .cells
        .iter()
        .any(|cell| matches!(cell, SavedCell::Plain { .. }));
    require(!is_plain || (saved.cells.len() == 1 && !saved.is_delta))?;
    if mode == LoadMode::Merge
        && let Some(record) = shard.live_record(key)
        && record.live_cell(CellId::PLAIN, shift.now).is_some() != is_plain
    {
        return Ok(());
    }

    let mut loaded = CellList::new();
    if let Err(error) = restore_cells(shard, key, saved, shift, &mut loaded) {
        free_blocks(shard, &loaded);
        return Err(error);
    }
    // Only a whole key shows that the rest of a stale record is current.
    let stays_stale = saved.is_delta
        && shard
            .record_of(key)
            .is_some_and(|record| record.has_flag(Flag::Stale));
    match mode {
        LoadMode::Replace => replace(shard, key, &loaded, saved.is_delta),
        LoadMode::Merge => merge(shard, key, &loaded),
    }
    load_reservations(shard, key, saved, shift, mode)?;
    if stays_stale && let Some(offset) = shard.table().find(key).record_offset() {
        shard.mark_stale(offset);
    }
    Ok(())
}

/// Checks the saved cells, and appends them to `cells` as they are now.
///
/// The cells in `cells` may have blocks, even if this fails.
fn restore_cells<'a>(
    shard: &mut Shard,
    key: Key,
    saved: &SavedKey<'_, 'a>,
    shift: Shift,
    cells: &mut CellList<'a>,
) -> Result<(), InvalidChunk> {
    let max_cells = if saved.is_delta {
        MAX_COUNTERS
    } else {
        MAX_CELLS
    };
    for saved_cell in saved.cells {
        if let Some(cell) = restore_cell(shard, key, saved_cell, shift)? {
            let is_duplicate = find_same(cells, &cell).is_some();
            cells.push(cell);
            require(!is_duplicate && cells.len() <= max_cells)?;
        }
    }
    Ok(())
}

fn load_reservations(
    shard: &mut Shard,
    key: Key,
    saved: &SavedKey,
    shift: Shift,
    mode: LoadMode,
) -> Result<(), InvalidChunk> {
    for saved_cell in saved.cells {
        if let SavedCell::Reservation(bytes) = saved_cell {
            let reservation = restore_reservation(bytes, shift)?;
            match mode {
                LoadMode::Replace => reservations::replace(shard, key, &reservation),
                LoadMode::Merge => reservations::merge(shard, key, &reservation),
            }
        } else if let SavedCell::EndedReservation(id) = saved_cell {
            reservations::drop_loaded(shard, key, id);
        }
    }
    Ok(())
}

fn replace(shard: &mut Shard, key: Key, loaded: &[Cell], is_delta: bool) {
    // Should this node become the owner, its replicas get a full copy. If the next change to each
    // log sent all of it as well, they would fall far behind.
    for cell in loaded {
        blocks::mark_sent(shard.side(), cell);
    }
    if is_delta {
        delta::apply(shard, key, loaded);
        return;
    }
    let lookup = shard.table().find(key);
    if let Some(offset) = lookup.record_offset()
        && shard.overwrite_record(offset, loaded)
    {
        return;
    }
    let added = loaded
        .iter()
        .copied()
        .filter(|cell| cell.is_live(shard.now()));
    let added: CellList = limit_counters(shard, added, 0);
    shard.rewrite(lookup, key, |_| false, added, Logging::Unlogged);
}

/// Accepts each loaded cell that outweighs the key's existing one, or that is new and has room.
fn merge(shard: &mut Shard, key: Key, loaded: &[Cell]) {
    let now = shard.now();
    let lookup = shard.table().find(key);
    let mut existing = CellList::new();
    if let Some(offset) = lookup.record_offset() {
        existing.extend(shard.table().record(offset).live_cells(now));
    }
    let mut heavier = CellList::new();
    let mut new = CellList::new();
    for cell in loaded.iter().filter(|cell| cell.is_live(now)) {
        match find_same(&existing, cell) {
            None => new.push(*cell),
            Some(old) if Weight::of(shard, cell) > Weight::of(shard, old) => heavier.push(*cell),
            Some(_) => blocks::free(shard.side(), cell),
        }
    }
    let counters = existing.into_iter().filter(Cell::is_counter).count();
    let mut added = limit_counters(shard, new.into_iter(), counters);
    added.extend_from_slice(&heavier);
    let keep = |old: &Cell| find_same(&heavier, old).is_none();
    shard.rewrite(lookup, key, keep, added, Logging::Logged);
}

/// Leaves out the counters that a key which has `counters` already has no room for.
fn limit_counters<'a>(
    shard: &Shard,
    cells: impl Iterator<Item = Cell<'a>>,
    mut counters: usize,
) -> CellList<'a> {
    let mut kept = CellList::new();
    for cell in cells {
        counters += usize::from(cell.is_counter());
        if cell.is_counter() && counters > MAX_COUNTERS {
            blocks::free(shard.side(), &cell);
        } else {
            kept.push(cell);
        }
    }
    kept
}

/// Orders two states of one cell in a merge. The fields are compared in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Weight {
    /// A counter's units in use, or the number of strikes.
    amount: i64,
    expires_at: Time,
}

impl Weight {
    fn of(shard: &Shard, cell: &Cell) -> Weight {
        let amount = match cell.kind() {
            CellKind::Counter(algorithm) => {
                cell.to_counter(algorithm, shard.side(), shard.now()).used() as i64
            }
            CellKind::Strikes => cell.state.strikes() as i64,
            CellKind::Plain => PlainCounter::unpack(cell.state).value,
            CellKind::Ban | CellKind::Ledger => 0,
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

fn free_blocks(shard: &Shard, cells: &[Cell]) {
    for cell in cells {
        blocks::free(shard.side(), cell);
    }
}
