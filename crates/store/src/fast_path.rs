//! The most common decision: a hit on one limit, on a key that has that counter and nothing else.
//!
//! It gives the same result as the general path in `decide`, with less work.

use tollgate_core::{Algorithm, Decision, Limit, Operation, Penalty, Request, decide};

use crate::cell::Cell;
use crate::packed_state::PackedState;
use crate::shard::Shard;

/// With a count and a capacity below this, a hit never makes a state outgrow a narrow cell.
const NARROW_LIMIT: u64 = 1 << 31;

/// Decides a hit on `limit`, which is the request's only limit.
///
/// Returns `None` if the hit needs the general path.
#[inline(always)]
pub(crate) fn try_hit(
    shard: &mut Shard,
    record_offset: usize,
    request: &Request,
    limit: &Limit,
) -> Option<Decision> {
    let (offset, cell) = shard.table().record(record_offset).only_cell()?;
    if !cell.is_counter_of(limit) || !keeps_record_shape(request, limit) {
        return None;
    }
    let state = cell.state;
    shard.mark_changed(record_offset);
    // Each arm passes a constant, so that it is compiled for that algorithm's state alone.
    let decision = match limit.algorithm() {
        Algorithm::Fixed => hit(shard, Algorithm::Fixed, request, limit, offset, state),
        Algorithm::Log => hit(shard, Algorithm::Log, request, limit, offset, state),
        Algorithm::Sliding => hit(shard, Algorithm::Sliding, request, limit, offset, state),
        Algorithm::Token => hit(shard, Algorithm::Token, request, limit, offset, state),
        Algorithm::Leaky => hit(shard, Algorithm::Leaky, request, limit, offset, state),
        // `Algorithm` is non-exhaustive. The general path handles any algorithm.
        _ => return None,
    };
    Some(decision)
}

/// Whether the hit is sure to add no cell, remove no cell and widen no cell.
#[inline]
fn keeps_record_shape(request: &Request, limit: &Limit) -> bool {
    // With such a cost, the counter is in use afterwards, whether or not the hit passes.
    let stays_live = (1..=limit.capacity()).contains(&request.cost_on(limit));
    let stays_narrow = (limit.count() | limit.capacity()) < NARROW_LIMIT;
    stays_live && request.ban().is_none() && stays_narrow
}

/// Decides on `state`, and writes the new state to the cell at `cell_offset`.
#[inline(always)]
fn hit(
    shard: &mut Shard,
    algorithm: Algorithm,
    request: &Request,
    limit: &Limit,
    cell_offset: usize,
    state: PackedState,
) -> Decision {
    let now = shard.now();
    let history = || shard.take_history(state.history());
    let mut counter = state.to_counter(algorithm, limit.window(), history, now);

    let counters = std::slice::from_mut(&mut counter);
    let mut no_penalty = Penalty::default();
    let decision = decide(Operation::Hit, request, counters, &mut no_penalty, now);

    let mut cell = Cell::counter(limit, PackedState::pack(&counter));
    if let Some(history) = counter.into_history() {
        cell.state.set_history(shard.store_history(history));
    }
    let fits = shard.overwrite_cell(cell_offset, &cell);
    debug_assert!(fits && cell.is_live(now));
    decision
}
