//! A small keyspace in real stores: a few slots, and a ring to place them on.

use tollgate_cluster::Placement;
use tollgate_core::{Algorithm, Limit, Operation, Request, Time, Window};
use tollgate_store::Store;

pub(crate) const SLOTS: usize = 24;
pub(crate) const PLACEMENT: Placement = Placement {
    slot_count: SLOTS as u16,
    slot_of: |key| key[0].into(),
    rank_nodes,
};

const LIMIT: u64 = 100_000;
const WINDOW_MS: u64 = 86_400_000;
/// One key in this many is a log, whose changes are replicated in another way.
const LOG_ONE_IN: u32 = 5;

/// A key's usage. Each write has a greater value than any before it.
pub(crate) type Value = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Key(pub(crate) u32);

impl Key {
    pub(crate) fn slot(self) -> usize {
        self.0 as usize % SLOTS
    }

    fn bytes(self) -> [u8; 5] {
        let [a, b, c, d] = self.0.to_le_bytes();
        [self.slot() as u8, a, b, c, d]
    }

    pub(crate) fn read(self, store: &Store, now: Time) -> Option<Value> {
        let used = LIMIT - self.decide(store, Operation::Peek, 0, now);
        if used == 0 { None } else { Some(used) }
    }

    /// `None` deletes the key.
    pub(crate) fn write(self, store: &Store, value: Option<Value>, now: Time) {
        let Some(value) = value else {
            store.delete(store.key(&self.bytes()), now);
            return;
        };
        let used = self.read(store, now).unwrap_or(0);
        self.decide(store, Operation::Charge, value - used, now);
    }

    /// Returns what remains of the limit.
    fn decide(self, store: &Store, operation: Operation, cost: u64, now: Time) -> u64 {
        let algorithm = if self.0.is_multiple_of(LOG_ONE_IN) {
            Algorithm::Log
        } else {
            Algorithm::Fixed
        };
        let window = Window::from_millis(WINDOW_MS).unwrap();
        let limit = Limit::new(algorithm, LIMIT, window).unwrap();
        let request = Request::new(limit.with_units(cost).unwrap());
        let bytes = self.bytes();
        let decision = store.decide(store.key(&bytes), operation, &request, now);
        decision.unwrap().remaining
    }
}

/// Places slots by rendezvous hashing, which moves them as the real ring does.
fn rank_nodes(names: &[&str], depth: usize) -> Vec<u16> {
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
        seed = seed.wrapping_mul(257).wrapping_add(byte.into());
    }
    fastrand::Rng::with_seed(seed).u64(..)
}
