//! The writes that clients have had acknowledged. Every later read must agree with them.

use std::collections::BTreeMap;

use tollgate_cluster::IncarnationId;

use crate::keys::{KEYS, Key, Value};

/// A failure may lose the writes of this long before it.
const LOSS_WINDOW_MS: u64 = 250;

#[derive(Clone, Default)]
pub(crate) struct Write {
    pub(crate) at: u64,
    /// The node whose failure could lose the write.
    pub(crate) node: IncarnationId,
    /// `None` is a deletion.
    pub(crate) value: Option<Value>,
}

impl Write {
    fn may_be_lost_by_failure_at(&self, failed_at: u64) -> bool {
        self.at + LOSS_WINDOW_MS > failed_at
    }
}

pub(crate) struct Ledger {
    /// Each key's writes, oldest first. The first says that the key does not exist.
    writes: Vec<Vec<Write>>,
    failed_at: BTreeMap<IncarnationId, u64>,
}

impl Ledger {
    pub(crate) fn new() -> Ledger {
        Ledger {
            writes: vec![vec![Write::default()]; KEYS],
            failed_at: BTreeMap::new(),
        }
    }

    pub(crate) fn record_write(&mut self, key: Key, write: Write) {
        self.writes[key].push(write);
    }

    pub(crate) fn record_failure(&mut self, node: IncarnationId, now: u64) {
        self.failed_at.insert(node, now);
    }

    /// A new owner that has failed may lose the key's last writes, whichever node took them.
    pub(crate) fn record_hand_over(&mut self, key: Key, new_owner: IncarnationId) {
        let Some(&failed_at) = self.failed_at.get(&new_owner) else {
            return;
        };
        for write in self.writes[key].iter_mut().rev() {
            if !write.may_be_lost_by_failure_at(failed_at) {
                break;
            }
            write.node = new_owner;
        }
    }

    /// Checks that a read has the key's last write, or lacks only what a failure may lose.
    pub(crate) fn check_read(&mut self, key: Key, value: Option<Value>) {
        while let Some(lost) = self.writes[key].pop_if(|write| write.value != value) {
            let is_excused = match self.failed_at.get(&lost.node) {
                Some(&failed_at) => lost.may_be_lost_by_failure_at(failed_at),
                None => false,
            };
            assert!(
                is_excused,
                "key {key} holds {value:?}, not the {:?} that node {} wrote at {}",
                lost.value, lost.node, lost.at
            );
        }
    }
}
