//! A decision on one key: read the counters that the request names, decide, and write them back.

use arrayvec::ArrayVec;
use tollgate_core::{
    Counter, Decision, InvalidLimit, Limit, MAX_COUNTERS, MAX_LIMITS, Operation, Penalty, Request,
    Time,
};

use crate::cell::Cell;
use crate::fast_path;
use crate::key::Key;
use crate::packed_history::PackedHistory;
use crate::packed_state::PackedState;
use crate::record::Record;
use crate::shard::Shard;
use crate::table::Lookup;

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
        old.read(shard.table().record(offset), limits, now);
    }
    if old.would_overflow(operation, request, now) {
        return Err(InvalidLimit::TooManyCounters);
    }

    let mut counters = ArrayVec::<Counter<PackedHistory>, N>::new();
    for (old_cell, limit) in old.cells.iter().zip(limits) {
        let history = || shard.take_history(old_cell.state.history());
        counters.push(
            old_cell
                .state
                .to_counter(limit.algorithm(), limit.window(), history, now),
        );
    }
    let mut penalty = old.penalty;
    let decision = tollgate_core::decide(operation, request, &mut counters, &mut penalty, now);

    if operation != Operation::Peek
        && let Some(offset) = lookup.record_offset()
    {
        let unused = PackedState::default();
        shard.log_cells(
            offset,
            limits.iter().map(|limit| Cell::counter(limit, unused)),
        );
    }

    // Cells are written in place if they can be. Any other change needs a new record.
    let mut needs_new_record = penalty != old.penalty;
    let mut added = ArrayVec::<Cell, N>::new();
    for ((old_cell, limit), counter) in old.cells.iter().zip(limits).zip(&mut counters) {
        let cell = new_cell(shard, operation, limit, old_cell, counter);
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

/// The cell to store for `limit` after the decision. This moves a log's history back to the shard.
#[inline(always)]
fn new_cell<'a>(
    shard: &mut Shard,
    operation: Operation,
    limit: &'a Limit,
    old_cell: &OldCell,
    counter: &mut Counter<PackedHistory>,
) -> Cell<'a> {
    // A peek and a limit of 0 leave the counter as it was.
    let mut cell = if operation == Operation::Peek || limit.count() == 0 {
        Cell {
            capacity: old_cell.capacity,
            ..Cell::counter(limit, old_cell.state)
        }
    } else {
        Cell::counter(limit, PackedState::pack(counter))
    };
    if let Some(history) = counter.history_mut() {
        let handle = shard.store_history(std::mem::take(history));
        cell.state.set_history(handle);
    }
    cell
}

/// Keeps the key's live counters, adds the cells in `added`, and replaces the penalty.
#[inline(never)]
fn write_new_record(
    shard: &mut Shard,
    lookup: Lookup,
    key: Key,
    added: &[Cell],
    penalty: &Penalty,
) {
    let added = added.iter().copied().chain(Cell::penalty(penalty));
    shard.rewrite(lookup, key, |cell| cell.is_counter(), added);
}

/// A limit's cell before the decision. The default is a cell that the key does not have.
#[derive(Clone, Copy, Default)]
struct OldCell {
    /// Where the cell is in the table. No cell is at 0, because the index is there.
    offset: usize,
    capacity: f32,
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
    /// All of the key's live counters, whether or not the request names them.
    live_counters: usize,
}

impl<const N: usize> OldKey<N> {
    #[inline]
    fn empty() -> OldKey<N> {
        OldKey {
            cells: [OldCell::default(); N],
            penalty: Penalty::default(),
            live_counters: 0,
        }
    }

    #[inline(always)]
    fn read(&mut self, record: Record, limits: &[Limit], now: Time) {
        for (offset, cell) in record.cells() {
            if !cell.is_counter() {
                cell.copy_to_penalty(&mut self.penalty);
                continue;
            }
            if cell.is_live(now) {
                self.live_counters += 1;
            }
            for (old_cell, limit) in self.cells.iter_mut().zip(limits) {
                if cell.is_counter_of(limit) {
                    *old_cell = OldCell {
                        offset,
                        capacity: cell.capacity,
                        state: cell.state,
                    };
                }
            }
        }
    }

    /// Whether the request could leave the key with more than [`MAX_COUNTERS`] counters.
    #[inline(always)]
    fn would_overflow(&self, operation: Operation, request: &Request, now: Time) -> bool {
        let limits = request.limits();
        if self.live_counters + limits.len() <= MAX_COUNTERS {
            return false;
        }
        match operation {
            Operation::Peek | Operation::Refund => return false,
            Operation::Hit | Operation::Charge => {}
        }
        let mut counters = self.live_counters;
        for (old_cell, limit) in self.cells.iter().zip(limits) {
            let is_new = old_cell.state.expires_at <= now;
            if is_new && limit.count() > 0 && request.cost_on(limit) > 0 {
                counters += 1;
            }
        }
        counters > MAX_COUNTERS
    }
}
