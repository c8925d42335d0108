//! Reclaims the expired keys of one shard.
//!
//! Every read checks the time, so expired state is never visible. Sweeping only frees its memory.

use crate::histories::HistoryHandle;
use crate::shard::{NEVER, Removal, Shard};

/// Removes the keys that have expired, and frees the histories of expired logs on the other keys.
///
/// Other expired cells stay, because they are small and likely to be used again.
pub(crate) fn sweep(shard: &mut Shard) {
    if !shard.may_have_expired() {
        return;
    }
    let now = shard.now();
    let mut next_expiry = NEVER;
    let mut expired_logs = Vec::new();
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
            if cell.history() == HistoryHandle::EMPTY {
                continue;
            }
            if cell.is_live(now) {
                next_expiry = next_expiry.min(cell.state.expires_at);
            } else {
                expired_logs.push(cell_offset);
            }
        }
        for cell_offset in expired_logs.drain(..) {
            shard.remove_cell(cell_offset);
        }
    }
    shard.set_next_expiry(next_expiry);
}

/// Compacts the shard if that releases enough memory to be worth the time.
pub(crate) fn compact_if_needed(shard: &mut Shard) {
    if shard.table().needs_compaction() {
        shard.compact();
    }
}
