//! The most common decision: a hit on one limit, on a key that has that counter and nothing else.
//!
//! It gives the same result as the general path in `decide`, with less work.

use tollgate_core::{Algorithm, Decision, Limit, Operation, Penalty, Request, decide};

use crate::cell::Cell;
use crate::cell_layout::NARROW_LIMIT;
use crate::packed_state::PackedState;
use crate::shard::Shard;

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
    let wanted = Cell::counter(limit, PackedState::default());
    let (offset, state) = shard.table().record(record_offset).only_interned(&wanted)?;
    // The changes to a reserved log are tracked in parts.
    if !keeps_record_shape(request, limit) || (Cell { state, ..wanted }).is_reserved_log() {
        return None;
    }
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
    // With such a count and capacity, no number of the state outgrows a narrow cell.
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
    let mut counter = state.to_counter(algorithm, limit.window(), shard.side(), now);

    let counters = std::slice::from_mut(&mut counter);
    let mut no_penalty = Penalty::default();
    let decision = decide(Operation::Hit, request, counters, &mut no_penalty, now);

    let state = PackedState::pack(&counter);
    shard.overwrite_state(cell_offset, state);
    decision
}
