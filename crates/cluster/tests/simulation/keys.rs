//! The toy keyspace: a few slots, a few keys, and a ring to place them on.

use std::collections::BTreeMap;

pub(crate) const SLOTS: usize = 12;
pub(crate) const KEYS: usize = 2 * SLOTS;

/// A number below [`KEYS`].
pub(crate) type Key = usize;

/// Each write has a greater value than any before it.
pub(crate) type Value = u64;

pub(crate) type Keyspace = BTreeMap<Key, Value>;

pub(crate) fn slot_of(key: Key) -> usize {
    key % SLOTS
}

/// Places slots by rendezvous hashing, which moves them as the real ring does.
pub(crate) fn rank_nodes(names: &[&str], depth: usize) -> Vec<u16> {
    let mut ranks = Vec::new();
    for slot in 0..SLOTS {
        let mut order: Vec<u16> = (0..names.len() as u16).collect();
        order.sort_by_key(|&index| score(slot, names[usize::from(index)]));
        order.truncate(depth);
        ranks.extend(order);
    }
    ranks
}

fn score(slot: usize, name: &str) -> u64 {
    let mut seed = slot as u64;
    for byte in name.bytes() {
        seed = seed * 257 + u64::from(byte);
    }
    fastrand::Rng::with_seed(seed).u64(..)
}
