//! Changes one cell of a key, which is how all but the plainest decisions write.

use crate::cell::Cell;
use crate::key::Key;
use crate::shard::{Logging, Shard};
use crate::side::SideStorage;

/// Runs `edit` on the key's own state of `cell`, or on an unused one, and stores what it leaves.
///
/// `edit` must leave no block in a cell that has expired. Such a cell stays where it is, because it
/// is likely to be used again, unless nothing else on the key is live.
pub(crate) fn edit_cell<'a, T>(
    shard: &mut Shard,
    key: Key,
    mut cell: Cell<'a>,
    logging: Logging,
    edit: impl FnOnce(&SideStorage, &mut Cell<'a>) -> T,
) -> T {
    let now = shard.now();
    let lookup = shard.table().find(key);
    let record = lookup
        .record_offset()
        .map(|offset| shard.table().record(offset));
    let Some((record, (cell_offset, old))) =
        record.and_then(|record| Some((record, record.find_cell(&cell)?)))
    else {
        let result = edit(shard.side(), &mut cell);
        if cell.is_live(now) {
            shard.rewrite(lookup, key, |_| true, [cell], logging);
        }
        return result;
    };

    let record_offset = record.offset();
    cell.state = old.state;
    cell.capacity = old.capacity;
    if logging == Logging::Logged {
        shard.log_cells(record_offset, std::iter::once(cell));
    }
    let result = edit(shard.side(), &mut cell);
    if !shard.overwrite_cell(cell_offset, &cell) {
        shard.erase_cell(cell_offset);
        shard.rewrite(lookup, key, |_| true, [cell], logging);
    } else if !cell.is_live(now) {
        let expires_at = shard.table().record(record_offset).expires_at();
        if now < expires_at {
            shard.expect_expiry(expires_at);
        } else {
            shard.rewrite(lookup, key, |_| false, [], logging);
        }
    }
    result
}
