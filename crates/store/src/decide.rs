//! A simple decision on one key: read the counters that the request names, decide, and write them back.

use arrayvec::ArrayVec;
use tollgate_core::{Decision, InvalidLimit, MAX_LIMITS, Operation, Penalty, Request, Time};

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
    let mut cells = [Cell::unused(CellId::BAN, &[]); N];
    for (cell, limit) in cells.iter_mut().zip(limits) {
        *cell = Cell::counter(limit, PackedState::default());
    }
    let cells = &mut cells[..limits.len()];
    if let Some(offset) = lookup.record_offset() {
        let record = shard.table().record(offset);
        old.read(record, cells, now)?;
        if matches!(operation, Operation::Hit | Operation::Charge) {
            inspect::check_room_for_counters(Some(record), request, limits.iter(), now)?;
        }
    }

    let mut counters = ArrayVec::<StoredCounter, N>::new();
    for (cell, limit) in cells.iter().zip(limits) {
        counters.push(
            cell.state
                .to_counter(limit.algorithm(), limit.window(), shard.side(), now),
        );
    }
    let mut penalty = old.penalty;
    let decision = tollgate_core::decide(operation, request, &mut counters, &mut penalty, now);
    if operation == Operation::Peek {
        return Ok(decision);
    }

    // A limit of 0 leaves its counter as it was.
    for ((cell, limit), counter) in cells.iter_mut().zip(limits).zip(&counters) {
        if limit.count() > 0 {
            cell.state = PackedState::pack(counter);
        }
    }
    drop(counters);
    if let Some(offset) = lookup.record_offset() {
        shard.log_cells(offset, cells.iter().copied());
    }

    // Cells are written in place if they can be. Any other change needs a new record.
    let mut needs_new_record = penalty != old.penalty;
    let mut added = ArrayVec::<Cell, N>::new();
    for ((cell, limit), offset) in cells.iter().zip(limits).zip(old.offsets) {
        if limit.count() == 0 {
            continue;
        }
        if offset == NO_OFFSET {
            if cell.is_live(now) {
                added.push(*cell);
            }
        } else if shard.overwrite_cell(offset, cell) {
            needs_new_record |= !cell.is_live(now);
        } else {
            shard.erase_cell(offset);
            added.push(*cell);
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

/// No cell is at this offset in a table, because the index is there.
const NO_OFFSET: usize = 0;

/// What a decision needs from a key's record.
struct OldKey<const N: usize> {
    /// Where the cell of each of the request's limits is, in their order.
    offsets: [usize; N],
    penalty: Penalty,
}

impl<const N: usize> OldKey<N> {
    #[inline]
    fn empty() -> OldKey<N> {
        OldKey {
            offsets: [NO_OFFSET; N],
            penalty: Penalty::default(),
        }
    }

    /// Also gives each of `wanted` the state that the key has for it.
    #[inline(always)]
    fn read(&mut self, record: Record, wanted: &mut [Cell], now: Time) -> Result<(), InvalidLimit> {
        for (offset, cell) in record.cells() {
            if !cell.is_counter() {
                if cell.id == CellId::PLAIN && cell.is_live(now) {
                    return Err(InvalidLimit::WrongType);
                }
                cell.copy_to_penalty(&mut self.penalty);
                continue;
            }
            for (wanted, wanted_offset) in wanted.iter_mut().zip(&mut self.offsets) {
                if cell.has_same_identity(wanted) {
                    wanted.state = cell.state;
                    *wanted_offset = offset;
                }
            }
        }
        Ok(())
    }
}
