//! Places slots on nodes by consistent hashing, the same way in every client and node.
//!
//! Each node takes many points on a ring, by hashing its name. The slots lie evenly round the ring
//! in order, so a node's slots come in contiguous ranges. A slot belongs to the node at the next
//! point. A node that joins or leaves moves only its own slots.

use std::hash::{BuildHasherDefault, Hash, Hasher};

use hashring::HashRing;
use siphasher::sip::SipHasher13;

use crate::slot::SLOTS;

const POINTS_PER_NODE: u32 = 256;
/// The distance on the ring from one slot to the next.
const SLOT_SPACING: u64 = u64::MAX / SLOTS as u64;

type Ring = HashRing<Point, BuildHasherDefault<IdentityHasher>>;

struct Point {
    position: u64,
    /// The node's index in the list of names.
    node: u16,
}

impl Hash for Point {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.position);
    }
}

/// Passes a position through, since what Rust's `Hash` feeds a hasher differs between platforms.
#[derive(Default)]
struct IdentityHasher(u64);

impl Hasher for IdentityHasher {
    fn write(&mut self, _: &[u8]) {
        unreachable!("only positions are hashed");
    }

    fn write_u64(&mut self, position: u64) {
        self.0 = position;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

/// For each slot, the index in `names` of its node. The result is empty if there are no names.
pub fn place_slots(names: &[impl AsRef<str>]) -> Vec<u16> {
    let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
    rank_nodes(&names, 1)
}

/// For each slot in turn, the indexes in `names` of its first `depth` nodes: its owner, then the
/// node that would own it without that one, and so on.
///
/// The names must be distinct if `depth` is over 1. Their order does not affect the placement.
pub fn rank_nodes(names: &[&str], depth: usize) -> Vec<u16> {
    let ring = build_ring(names);
    let depth = depth.min(names.len());
    let mut ranks = Vec::with_capacity(usize::from(SLOTS) * depth);
    let mut nodes = Vec::new();
    let mut previous_position = None;
    for slot in 0..u64::from(SLOTS) {
        let Some(point) = ring.get(&(slot * SLOT_SPACING)) else {
            break;
        };
        // Neighbouring slots often share a point, and so its nodes.
        if previous_position != Some(point.position) {
            previous_position = Some(point.position);
            find_distinct_nodes(&ring, point, depth, &mut nodes);
        }
        ranks.extend_from_slice(&nodes);
    }
    ranks
}

fn build_ring(names: &[&str]) -> Ring {
    let mut points = Vec::new();
    for (node, name) in (0..).zip(names) {
        for number in 0..POINTS_PER_NODE {
            let position = SipHasher13::new().hash(format!("{name}#{number}").as_bytes());
            points.push(Point { position, node });
        }
    }
    let mut ring = Ring::with_hasher(BuildHasherDefault::default());
    ring.batch_add(points);
    ring
}

/// Fills `nodes` with the first `count` distinct nodes round the ring from `start`.
///
/// `HashRing::get_with_replicas` does not serve: it repeats nodes, and clones the ring for each call.
fn find_distinct_nodes(ring: &Ring, start: &Point, count: usize, nodes: &mut Vec<u16>) {
    nodes.clear();
    let mut point = start;
    for _ in 0..ring.len() {
        if !nodes.contains(&point.node) {
            nodes.push(point.node);
        }
        if nodes.len() >= count {
            return;
        }
        let just_past = point.position.wrapping_add(1);
        point = ring.get(&just_past).expect("the ring has a point");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owners(names: &[&'static str]) -> Vec<&'static str> {
        place_slots(names)
            .into_iter()
            .map(|node| names[usize::from(node)])
            .collect()
    }

    fn checksum(bytes: &[u8]) -> u64 {
        SipHasher13::new().hash(bytes)
    }

    /// Mixed releases must agree on the owners, so this may never change.
    #[test]
    fn the_owners_are_pinned() {
        let table = owners(&["a", "b", "c"]);
        let slots_of = |name| table.iter().filter(|owner| **owner == name).count();
        assert_eq!(["a", "b", "c"].map(slots_of), [5742, 5573, 5069]);
        assert_eq!(
            checksum(table.concat().as_bytes()),
            1_185_657_647_649_482_981
        );
        assert_eq!(owners(&["c", "a", "b"]), table);
    }

    /// Mixed releases must agree on the followers too. The figures are those of release 0.1.0.
    #[test]
    fn the_followers_are_pinned() {
        let ranks = rank_nodes(&["a", "b", "c", "d", "e"], 3);
        assert_eq!(ranks[..3], [4, 3, 2]);
        let bytes: Vec<u8> = ranks.iter().map(|node| *node as u8).collect();
        assert_eq!(checksum(&bytes), 9_652_162_952_438_846_898);
    }

    #[test]
    fn a_slot_has_no_more_ranks_than_there_are_nodes() {
        assert_eq!(rank_nodes(&["a", "b"], 5), rank_nodes(&["a", "b"], 2));
        assert_eq!(rank_nodes(&[], 2), []);
    }

    #[test]
    fn a_join_moves_only_the_new_nodes_slots() {
        let before = owners(&["a", "b", "c"]);
        let after = owners(&["a", "b", "c", "d"]);
        for (before, after) in before.into_iter().zip(after) {
            assert!(before == after || after == "d");
        }
    }

    #[test]
    fn a_slots_second_node_would_own_it_without_the_first() {
        const A: u16 = 3;
        let ranks = rank_nodes(&["b", "c", "d", "a"], 2);
        let owners_without_a = place_slots(&["b", "c", "d"]);
        for (nodes, owner) in ranks.chunks(2).zip(owners_without_a) {
            let expected = if nodes[0] == A { nodes[1] } else { nodes[0] };
            assert_eq!(owner, expected);
        }
    }

    #[test]
    fn the_busiest_of_32_nodes_is_near_the_mean() {
        let names: Vec<String> = (0..32).map(|host| format!("10.0.0.{host}:6390")).collect();
        let mut slot_counts = [0; 32];
        for owner in place_slots(&names) {
            slot_counts[usize::from(owner)] += 1;
        }
        let mean = SLOTS / 32;
        assert!(slot_counts.iter().all(|count| *count < mean * 5 / 4));
    }
}
