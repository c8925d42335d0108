//! The cursor of a `SCAN` over the whole cluster. It holds all of the scan's state, so that the
//! next call may go to any node.

use crate::cluster::NodeInfo;

const NODE_BITS: u32 = 8;
const RING_BITS: u32 = 16;

pub(super) struct ScanCursor {
    /// A fingerprint of the owners.
    ring: u16,
    /// Which of the owners is being scanned.
    pub(super) node_index: usize,
    /// That owner's own cursor.
    pub(super) node_cursor: u64,
}

impl ScanCursor {
    /// If the owners have changed, the scan starts again: keys may have moved to a node that it has
    /// already passed.
    pub(super) fn decode(cursor: u64, owners: &[&NodeInfo]) -> ScanCursor {
        let ring = fingerprint(owners);
        let node_index = usize::from(cursor as u8);
        if (cursor >> NODE_BITS) as u16 != ring || node_index >= owners.len() {
            return ScanCursor {
                ring,
                node_index: 0,
                node_cursor: 0,
            };
        }
        ScanCursor {
            ring,
            node_index,
            node_cursor: cursor >> (NODE_BITS + RING_BITS),
        }
    }

    /// The client's next cursor, given the owner's. It is `None` if the owner's is too large.
    pub(super) fn next(&self, node_cursor: u64, owner_count: usize) -> Option<u64> {
        let node_index = self.node_index + usize::from(node_cursor == 0);
        if node_index == owner_count {
            return Some(0);
        }
        let high_bits = node_cursor.checked_mul(1 << (NODE_BITS + RING_BITS))?;
        Some(high_bits | u64::from(self.ring) << NODE_BITS | node_index as u64)
    }
}

fn fingerprint(owners: &[&NodeInfo]) -> u16 {
    let mut hasher = crc32fast::Hasher::new();
    for owner in owners {
        hasher.update(owner.id.as_bytes());
    }
    hasher.finalize() as u16
}
