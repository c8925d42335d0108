//! Places slots on nodes by consistent hashing, the same way in every client and node.
//!
//! Each node takes many points on a ring, by hashing its name. The slots lie evenly round the ring
//! in order, so a node's slots come in contiguous ranges, and a slot belongs to the node at the next
//! point. A node that joins or leaves moves only its own slots.

use std::hash::{BuildHasherDefault, Hash, Hasher};

use hashring::HashRing;
use siphasher::sip::SipHasher13;

use crate::SLOTS;

const POINTS_PER_NODE: u32 = 256;

#[derive(Clone)]
struct Point {
    position: u64,
    node: usize,
}

impl Hash for Point {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.position);
    }
}

/// Passes a position through, since what Rust's `Hash` feeds a hasher differs between platforms.
#[derive(Default)]
struct Position(u64);

impl Hasher for Position {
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

/// For each slot in turn, the indexes in `names` of its first `depth` nodes: its owner, the node that
/// would own it without that one, and so on. The order of the names changes nothing else.
pub fn rank_nodes(names: &[&str], depth: usize) -> Vec<u16> {
    let point = |node: usize, number: u32| Point {
        position: SipHasher13::new().hash(format!("{}#{number}", names[node]).as_bytes()),
        node,
    };
    let mut ring = HashRing::with_hasher(BuildHasherDefault::<Position>::default());
    let mut points: Vec<_> = (0..names.len())
        .flat_map(|node| (0..POINTS_PER_NODE).map(move |number| point(node, number)))
        .collect();
    ring.batch_add(points.clone());
    points.sort_unstable_by_key(|point| point.position);
    let (spacing, mut ranks) = (u64::MAX / u64::from(SLOTS), Vec::new());
    for owner in (0..u64::from(SLOTS)).filter_map(|slot| ring.get(&(slot * spacing))) {
        // The ring's own walk to further nodes would clone it for each slot.
        let (before, after) = points.split_at(if depth > 1 {
            points.partition_point(|point| point.position < owner.position)
        } else {
            0
        });
        let start = ranks.len();
        for node in [owner]
            .into_iter()
            .chain(after)
            .chain(before)
            .map(|point| point.node as u16)
        {
            if !ranks[start..].contains(&node) {
                ranks.push(node);
            }
            if ranks.len() - start >= depth {
                break;
            }
        }
    }
    ranks
}

/// For each slot, the index in `names` of its node. There are no slots if there are no names.
pub fn place_slots(names: &[impl AsRef<str>]) -> Vec<u16> {
    rank_nodes(&names.iter().map(AsRef::as_ref).collect::<Vec<_>>(), 1)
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

    /// Mixed releases must agree on the table, so this may never change.
    #[test]
    fn the_table_is_pinned() {
        let table = owners(&["a", "b", "c"]);
        let shares =
            ["a", "b", "c"].map(|name| table.iter().filter(|owner| **owner == name).count());
        assert_eq!(
            (shares, SipHasher13::new().hash(table.concat().as_bytes())),
            ([5742, 5573, 5069], 1_185_657_647_649_482_981)
        );
        assert_eq!(owners(&["c", "a", "b"]), table);
    }

    #[test]
    fn a_join_moves_only_the_new_nodes_slots() {
        let (before, after) = (owners(&["a", "b", "c"]), owners(&["a", "b", "c", "d"]));
        assert!(
            before
                .iter()
                .zip(&after)
                .all(|(before, after)| before == after || *after == "d")
        );
    }

    #[test]
    fn a_slots_second_node_would_own_it_without_the_first() {
        let (names, without_a) = (["b", "c", "d", "a"], place_slots(&["b", "c", "d"]));
        for (ranks, heir) in rank_nodes(&names, 2).chunks(2).zip(without_a) {
            assert_eq!(ranks[usize::from(ranks[0] == 3)], heir);
        }
    }

    #[test]
    fn the_busiest_of_32_nodes_is_near_the_mean() {
        let table = place_slots(
            &(0..32)
                .map(|n| format!("10.0.0.{n}:6390"))
                .collect::<Vec<_>>(),
        );
        let busiest = (0..32)
            .map(|node| table.iter().filter(|owner| **owner == node).count())
            .max();
        assert!(busiest < Some(512 * 5 / 4));
    }
}
