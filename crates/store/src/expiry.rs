//! Reclaims the expired keys of one shard.
//!
//! Every read checks the time, so expired state is never visible. Sweeping only frees its memory.

use crate::arena::BlockId;
use crate::cell::CellId;
use crate::ledger::Ledger;
use crate::mapping::Occupancy;
use crate::shard::{NEVER, Removal, Shard};

/// Removes the keys that have expired, and frees the blocks of what has expired on the other keys.
///
/// Other expired cells stay, because they are small and likely to be used again.
pub(crate) fn sweep(shard: &mut Shard) {
    if !shard.may_have_expired() {
        return;
    }
    let now = shard.now();
    let mut next_expiry = NEVER;
    let mut expired_cells = Vec::new();
    let mut next_offset = 0;
    while let Some(record) = shard.table().next_record(next_offset) {
        next_offset = record.end_offset();
        let expires_at = record.expires_at();
        if expires_at <= now {
            shard.remove(record.offset(), Removal::Expired);
            continue;
        }
        next_expiry = next_expiry.min(expires_at);

        for (cell_offset, cell) in record.cells() {
            if cell.block() == BlockId::NONE {
                continue;
            }
            if !cell.is_live(now) {
                expired_cells.push(cell_offset);
            } else if cell.id == CellId::LEDGER {
                let mut ledger = Ledger::open(shard.side(), cell.state, now);
                ledger.reclaim_lapsed();
                next_expiry = next_expiry.min(ledger.next_lapse().unwrap_or(NEVER));
            } else {
                next_expiry = next_expiry.min(cell.state.expires_at);
            }
        }
        for cell_offset in expired_cells.drain(..) {
            shard.remove_cell(cell_offset);
        }
    }
    shard.set_next_expiry(next_expiry);
}

/// Compacts the shard if that releases enough memory to be worth the time.
pub(crate) fn compact_if_needed(shard: &mut Shard) {
    shard.compact_if(Occupancy::needs_compaction);
}
