//! Which node serves each slot.

use redis_protocol::resp2::types::{OwnedFrame, Resp2Frame};
use tollgate_protocol::{SLOTS, place_slots};

use crate::Endpoint;

const UNSERVED: u16 = u16::MAX;

/// Which node serves each slot.
pub struct SlotMap {
    /// The nodes.
    pub nodes: Vec<Endpoint>,
    /// For each slot, the index of its node. It is empty if there are no nodes.
    pub owners: Vec<u16>,
}

impl SlotMap {
    /// Spreads the slots over independent nodes, by the ring.
    pub fn independent(nodes: Vec<Endpoint>) -> SlotMap {
        let names: Vec<String> = nodes.iter().map(Endpoint::name).collect();
        let owners = place_slots(&names);
        SlotMap { nodes, owners }
    }

    /// Reads a reply to `CLUSTER SLOTS`, if it has a node for every slot. The nodes are siblings of
    /// `seed`.
    pub fn from_cluster_slots(reply: &OwnedFrame, seed: &Endpoint) -> Option<SlotMap> {
        use OwnedFrame::{Array, Integer};
        let Array(ranges) = reply else { return None };
        let mut map = SlotMap {
            nodes: Vec::new(),
            owners: vec![UNSERVED; SLOTS.into()],
        };
        for range in ranges {
            let Array(range) = range else { return None };
            let [Integer(first), Integer(last), Array(owner), ..] = &range[..] else {
                return None;
            };
            let [host, Integer(port), ..] = &owner[..] else {
                return None;
            };
            let owner = seed.sibling(host.as_str()?, u16::try_from(*port).ok()?);
            let index = u16::try_from(map.find_or_add(owner)).ok()?;
            let slots = usize::try_from(*first).ok()?..=usize::try_from(*last).ok()?;
            map.owners.get_mut(slots)?.fill(index);
        }
        if map.owners.contains(&UNSERVED) {
            return None;
        }
        Some(map)
    }

    fn find_or_add(&mut self, node: Endpoint) -> usize {
        let is_same = |known: &Endpoint| known.host == node.host && known.port == node.port;
        if let Some(index) = self.nodes.iter().position(is_same) {
            return index;
        }
        self.nodes.push(node);
        self.nodes.len() - 1
    }
}
