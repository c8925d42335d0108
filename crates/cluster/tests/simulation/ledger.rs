//! A few hot keys, and the writes to them that clients have had acknowledged. Every later read must
//! agree with those.

use std::collections::BTreeMap;

use tollgate_cluster::IncarnationId;

use crate::keys::{Key, Value};

pub(crate) const HOT_KEYS: u32 = 36;

#[derive(Clone, Default)]
pub(crate) struct Write {
    pub(crate) at: u64,
    /// The node whose failure could lose the write.
    pub(crate) node: IncarnationId,
    /// `None` is a deletion.
    pub(crate) value: Option<Value>,
}

pub(crate) struct Ledger {
    /// Whether a write that was lost may come back, when a returning node's keys are merged.
    pub(crate) allows_merges: bool,
    /// Each key's writes, oldest first. The first says that the key does not exist.
    writes: Vec<Vec<Write>>,
    /// The writes of a node that has failed may be lost from this time on.
    lossy_since: BTreeMap<IncarnationId, u64>,
}

impl Ledger {
    pub(crate) fn new() -> Ledger {
        Ledger {
            allows_merges: false,
            writes: vec![vec![Write::default()]; HOT_KEYS as usize],
            lossy_since: BTreeMap::new(),
        }
    }

    pub(crate) fn record_write(&mut self, key: Key, write: Write) {
        self.writes[key.0 as usize].push(write);
    }

    pub(crate) fn record_failure(&mut self, node: IncarnationId, lossy_since: u64) {
        self.lossy_since.insert(node, lossy_since);
    }

    /// A new owner that has failed may lose the key's last writes, whichever node took them.
    pub(crate) fn record_hand_over(&mut self, key: Key, new_owner: IncarnationId) {
        let Some(&lossy_since) = self.lossy_since.get(&new_owner) else {
            return;
        };
        for write in self.writes[key.0 as usize].iter_mut().rev() {
            if write.at < lossy_since {
                break;
            }
            write.node = new_owner;
        }
    }

    /// Checks that a read has the key's last write, or lacks only what a failure may lose.
    pub(crate) fn check_read(&mut self, key: Key, value: Option<Value>, now: u64) {
        let is_lost =
            |write: &mut Write| write.value > value || (write.value < value && !self.allows_merges);
        while let Some(lost) = self.writes[key.0 as usize].pop_if(is_lost) {
            let lossy_since = self.lossy_since.get(&lost.node);
            assert!(
                lossy_since.is_some_and(|&since| lost.at >= since),
                "at {now}, {key:?} holds {value:?}, not the {:?} that node {} wrote at {}",
                lost.value,
                lost.node,
                lost.at
            );
        }
    }
}
