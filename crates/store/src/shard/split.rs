//! Splits a shard in two.

use super::Shard;
use crate::arena::BlockId;
use crate::blocks;
use crate::key::KeyHash;
use crate::record::Record;

impl Shard {
    /// Moves the keys that `should_move` picks to `new`, which is empty, with all that is known of them.
    pub(crate) fn split_off(&mut self, new: &mut Shard, should_move: impl Fn(KeyHash) -> bool) {
        self.table.split_off(&mut new.table, &should_move);
        self.keys_split_off += new.table.len() as i64;
        new.keys_split_off -= new.table.len() as i64;
        new.next_expiry = self.next_expiry;
        new.side.note_entry_id(self.side.last_entry_id());
        let should_move = |key: &[u8]| should_move(self.table.hash(key));
        self.change_log.split_off(&mut new.change_log, should_move);

        let mut moved_blocks = Vec::new();
        for (offset, cell) in new.table.records().flat_map(Record::cells) {
            if cell.block() != BlockId::NONE {
                moved_blocks.push((offset, blocks::transfer(&self.side, &new.side, &cell)));
            }
        }
        for (offset, state) in moved_blocks {
            new.table.overwrite_state(offset, state);
        }
        self.compact_if(|occupancy| occupancy.dead_bytes > 0);
    }
}
