//! Which parts of a large record have changed, so that replicas can be sent those alone.

use std::collections::BTreeSet;

use ahash::AHashMap;
use smallvec::SmallVec;

use crate::cell::{Cell, CellId};

/// A record with more changed cells than this is sent with all of its cells. That is at most eight
/// for each change, and it keeps the lists quick to search.
const MAX_CHANGED_CELLS: usize = 128;

/// Names one of a key's cells, whether or not the key still has it.
pub(crate) struct CellName {
    id: CellId,
    name: Box<[u8]>,
}

impl CellName {
    /// The cell, with no state.
    pub(crate) fn to_cell(&self) -> Cell<'_> {
        Cell::unused(self.id, &self.name)
    }
}

/// The parts of one key that have changed.
#[derive(Default)]
pub(crate) struct PartList {
    pub(crate) cells: SmallVec<[CellName; 2]>,
    /// The ids of the reservations that have been made, renewed or ended.
    pub(crate) reservations: BTreeSet<Box<[u8]>>,
    /// The ids of the entries of logs that have given units back.
    pub(crate) log_entries: Vec<u64>,
}

/// A list for each key. A key that has changed and has no list may have changed anywhere.
#[derive(Default)]
pub(crate) struct ChangedParts {
    lists: AHashMap<Box<[u8]>, PartList>,
}

impl ChangedParts {
    /// Starts an empty list, for a key whose replicas are up to date.
    pub(crate) fn start(&mut self, key: &[u8]) {
        self.lists.insert(key.into(), PartList::default());
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, key: &[u8]) -> Option<&mut PartList> {
        // The usual shard has no large record, and need not hash the key.
        if self.lists.is_empty() {
            return None;
        }
        self.lists.get_mut(key)
    }

    /// Adds cells to the key's list, if it has one.
    #[inline]
    pub(crate) fn add_cells<'a>(&mut self, key: &[u8], cells: impl Iterator<Item = Cell<'a>>) {
        let Some(list) = self.get_mut(key) else {
            return;
        };
        for cell in cells {
            let is_same = |listed: &CellName| listed.to_cell().has_same_identity(&cell);
            if list.cells.iter().any(is_same) {
                continue;
            }
            if list.cells.len() == MAX_CHANGED_CELLS {
                self.lists.remove(key);
                return;
            }
            list.cells.push(CellName {
                id: cell.id,
                name: cell.name.into(),
            });
        }
    }

    /// Removes the key's list, and returns it.
    #[inline]
    pub(crate) fn take(&mut self, key: &[u8]) -> Option<PartList> {
        if self.lists.is_empty() {
            return None;
        }
        self.lists.remove(key)
    }

    /// Removes the lists of the keys that `should_move` picks, and returns them.
    pub(crate) fn split_off(&mut self, should_move: impl Fn(&[u8]) -> bool) -> ChangedParts {
        let lists = self.lists.extract_if(|key, _| should_move(key)).collect();
        ChangedParts { lists }
    }

    /// Removes every list, and frees their memory.
    pub(crate) fn clear(&mut self) {
        self.lists.clear();
        self.lists.shrink_to_fit();
    }
}
