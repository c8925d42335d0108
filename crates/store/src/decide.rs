//! A simple decision on one key: read the counters that the request names, decide, and write them back.

use arrayvec::ArrayVec;
use tollgate_core::{Decision, InvalidLimit, Limit, MAX_LIMITS, Operation, Penalty, Request, Time};

use crate::cell::{Cell, CellId};
use crate::key::Key;
use crate::packed_state::{PackedState, StoredCounter};
use crate::record::Record;
use crate::shard::{Logging, Shard};
use crate::table::Lookup;
use crate::{fast_path, inspect};

#[inline(always)]
pub(crate) fn decide(
    shard: &mut Shard,
    key: Key,
    operation: Operation,
    request: &Request,
) -> Result<Decision, InvalidLimit> {
    let lookup = shard.table().find(key);
    if operation == Operation::Hit
        && let Some(record_offset) = lookup.record_offset()
        && let [limit] = request.limits()
        && let Some(decision) = fast_path::try_hit(shard, record_offset, request, limit)
    {
        return Ok(decision);
    }
    general_path(shard, lookup, key, operation, request)
}

#[inline(never)]
fn general_path(
    shard: &mut Shard,
    lookup: Lookup,
    key: Key,
    operation: Operation,
    request: &Request,
) -> Result<Decision, InvalidLimit> {
    // The copies for one limit and for two have short loops and small arrays.
    match request.limits().len() {
        1 => decide_up_to::<1>(shard, lookup, key, operation, request),
        2 => decide_up_to::<2>(shard, lookup, key, operation, request),
        _ => decide_up_to::<MAX_LIMITS>(shard, lookup, key, operation, request),
    }
}

/// Decides a request that has at most `N` limits.
#[inline(always)]
fn decide_up_to<const N: usize>(
    shard: &mut Shard,
    lookup: Lookup,
    key: Key,
    operation: Operation,
    request: &Request,
) -> Result<Decision, InvalidLimit> {
    let now = shard.now();
    let limits = request.limits();
    let mut old = OldKey::<N>::empty();
    if let Some(offset) = lookup.record_offset() {
        let record = shard.table().record(offset);
        old.read(record, limits, now)?;
        if matches!(operation, Operation::Hit | Operation::Charge) {
            inspect::check_room_for_counters(Some(record), request, limits.iter(), now)?;
        }
    }

    let mut counters = ArrayVec::<StoredCounter, N>::new();
    for (old_cell, limit) in old.cells.iter().zip(limits) {
        let state = old_cell.state;
        counters.push(state.to_counter(limit.algorithm(), limit.window(), shard.side(), now));
    }
    let mut penalty = old.penalty;
    let decision = tollgate_core::decide(operation, request, &mut counters, &mut penalty, now);
    if operation == Operation::Peek {
        return Ok(decision);
    }

    let mut states = [PackedState::default(); N];
    for ((state, limit), counter) in states.iter_mut().zip(limits).zip(counters) {
        if limit.count() > 0 {
            *state = PackedState::pack(counter);
        }
    }
    if let Some(offset) = lookup.record_offset() {
        let unused = PackedState::default();
        shard.log_cells(
            offset,
            limits.iter().map(|limit| Cell::counter(limit, unused)),
        );
    }

    // Cells are written in place if they can be. Any other change needs a new record.
    let mut needs_new_record = penalty != old.penalty;
    let mut added = ArrayVec::<Cell, N>::new();
    for ((old_cell, limit), state) in old.cells.iter().zip(limits).zip(states) {
        // A limit of 0 leaves its counter as it was.
        if limit.count() == 0 {
            continue;
        }
        let cell = Cell::counter(limit, state);
        if !old_cell.exists() {
            if cell.is_live(now) {
                added.push(cell);
            }
        } else if shard.overwrite_cell(old_cell.offset, &cell) {
            needs_new_record |= !cell.is_live(now);
        } else {
            shard.erase_cell(old_cell.offset);
            added.push(cell);
        }
    }
    if needs_new_record || !added.is_empty() {
        write_new_record(shard, lookup, key, &added, &penalty);
    }
    Ok(decision)
}

/// Keeps the key's live cells, adds those in `added`, and replaces the penalty.
#[inline(never)]
fn write_new_record(
    shard: &mut Shard,
    lookup: Lookup,
    key: Key,
    added: &[Cell],
    penalty: &Penalty,
) {
    let added = added.iter().copied().chain(Cell::penalty(penalty));
    shard.rewrite(
        lookup,
        key,
        |cell| !cell.is_penalty(),
        added,
        Logging::Logged,
    );
}

/// A limit's cell before the decision. The default is a cell that the key does not have.
#[derive(Clone, Copy, Default)]
struct OldCell {
    /// Where the cell is in the table. No cell is at 0, because the index is there.
    offset: usize,
    state: PackedState,
}

impl OldCell {
    #[inline]
    fn exists(&self) -> bool {
        self.offset != 0
    }
}

/// What a decision needs from a key's record.
struct OldKey<const N: usize> {
    /// The cell of each of the request's limits, in their order.
    cells: [OldCell; N],
    penalty: Penalty,
}

impl<const N: usize> OldKey<N> {
    #[inline]
    fn empty() -> OldKey<N> {
        OldKey {
            cells: [OldCell::default(); N],
            penalty: Penalty::default(),
        }
    }

    #[inline(always)]
    fn read(&mut self, record: Record, limits: &[Limit], now: Time) -> Result<(), InvalidLimit> {
        for (offset, cell) in record.cells() {
            if !cell.is_counter() {
                if cell.id == CellId::PLAIN && cell.is_live(now) {
                    return Err(InvalidLimit::WrongType);
                }
                cell.copy_to_penalty(&mut self.penalty);
                continue;
            }
            for (old_cell, limit) in self.cells.iter_mut().zip(limits) {
                if cell.is_counter_of(limit) {
                    let state = cell.state;
                    *old_cell = OldCell { offset, state };
                }
            }
        }
        Ok(())
    }
}
