//! What is done to a cell's block in the side storage, whatever kind of cell it is.

use tollgate_core::{Algorithm, Time};

use crate::arena::BlockId;
use crate::cell::{Cell, CellId};
use crate::ledger::{self, Ledger};
use crate::packed_state::PackedState;
use crate::side::SideStorage;

/// Frees the cell's block, if it has one. The cell must then be dropped or erased.
#[inline]
pub(crate) fn free(side: &SideStorage, cell: &Cell) {
    let block = cell.block();
    if block == BlockId::NONE {
        return;
    }
    side.with_arena(|arena| {
        if cell.id == CellId::LEDGER {
            ledger::free(arena, cell.state);
        } else {
            arena.free(block);
        }
    });
}

/// Moves the cell's block to another shard's storage, and returns the state that the cell has there.
pub(crate) fn transfer(from: &SideStorage, to: &SideStorage, cell: &Cell) -> PackedState {
    let block = from.with_arena(|from| {
        to.with_arena(|to| {
            if cell.id == CellId::LEDGER {
                ledger::transfer(from, to, cell.state)
            } else {
                from.transfer(to, cell.block())
            }
        })
    });
    cell.state.with_block(block)
}

/// Records that the replicas have every entry of a log. Other cells track nothing.
#[inline]
pub(crate) fn mark_sent(side: &SideStorage, cell: &Cell) {
    if cell.is_reserved_log() {
        cell.state.tree(side).mark_sent();
    } else if cell.has_algorithm(Algorithm::Log) {
        cell.state.plain_log(side).mark_sent();
    }
}

/// About how many entries or reservations are saved with the cell.
pub(crate) fn item_count(side: &SideStorage, cell: &Cell, now: Time) -> usize {
    if cell.id == CellId::LEDGER {
        Ledger::open(side, cell.state, now).count() as usize
    } else if cell.is_reserved_log() {
        cell.state.tree(side).len()
    } else if cell.has_algorithm(Algorithm::Log) {
        cell.state.plain_log(side).older_count()
    } else {
        0
    }
}
