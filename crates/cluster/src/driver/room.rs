//! Whether a node has room for keys that a peer wants to send. A node that took more would evict.

use tollgate_store::Store;

use crate::message::{Inventory, SlotSize};

/// What a node wants a slot's keys for. That decides how full it may get with them.
#[derive(Clone, Copy)]
pub(super) enum Allowance {
    /// It is to serve them.
    OwnKeys,
    /// It is to follow them.
    Replicas,
    /// It is to serve them until the joiner that offers them takes most of them back.
    JoinersKeys,
}

impl Allowance {
    /// In percent of the node's cap.
    fn max_percent(self) -> u64 {
        match self {
            // The manual says 90, and sizes are only estimates.
            Allowance::OwnKeys => 88,
            // Replicas leave some room for the node's own keys.
            Allowance::Replicas => 85,
            // After the whole cluster has stopped, the first nodes to start would otherwise fill up
            // with the keys of the rest.
            Allowance::JoinersKeys => 50,
        }
    }
}

/// A joiner's offer that adds at most this share of the cap counts as the node's own keys.
const SMALL_OFFER_PERCENT: u64 = 2;

/// A request renews what the node has if it has at most this many percent more keys in all.
const MAX_RENEWAL_GROWTH_PERCENT: u64 = 5;

/// The keys that a node has agreed to take on one link.
#[derive(Default)]
pub(super) struct Promise {
    pub(super) bytes_per_key: u32,
    pub(super) slots: Vec<SlotSize>,
}

impl Promise {
    /// The memory of the keys that have yet to arrive.
    pub(super) fn outstanding_bytes(&self, store: &Store) -> u64 {
        let missing = self.slots.iter().map(|&size| missing_keys(size, store));
        missing
            .sum::<u64>()
            .saturating_mul(self.bytes_per_key.into())
    }
}

fn missing_keys(size: SlotSize, store: &Store) -> u64 {
    u64::from(size.keys).saturating_sub(store.keys_in_slot(size.slot.into()))
}

/// Judges the slots of one request in turn.
pub(super) struct Room<'a> {
    store: &'a Store,
    /// What the store holds, and what has been promised or set aside.
    committed_bytes: u64,
    /// Whether the request as a whole adds next to nothing. Single slots have so few keys that some
    /// always seem to grow.
    is_renewal: bool,
    pub(super) promise: Promise,
}

impl<'a> Room<'a> {
    pub(super) fn new<Origin>(
        store: &'a Store,
        promised_bytes: u64,
        request: &Inventory<Origin>,
    ) -> Room<'a> {
        let mut their_keys = 0;
        let mut own_keys = 0;
        for size in request.sizes() {
            let keys = u64::from(size.keys);
            their_keys += keys;
            // A slot that is far larger here is no chance, and must not hide the growth of others.
            own_keys += store.keys_in_slot(size.slot.into()).min(2 * keys + 1);
        }
        Room {
            store,
            committed_bytes: promised_bytes.saturating_add(store.bytes() as u64),
            is_renewal: their_keys <= own_keys + own_keys * MAX_RENEWAL_GROWTH_PERCENT / 100,
            promise: Promise {
                bytes_per_key: request.bytes_per_key,
                slots: Vec::new(),
            },
        }
    }

    /// The allowance for an offer from a node that has yet to join.
    pub(super) fn allowance_for_joiner(&self, sizes: impl Iterator<Item = SlotSize>) -> Allowance {
        let offer = Promise {
            bytes_per_key: self.promise.bytes_per_key,
            slots: sizes.collect(),
        };
        if offer.outstanding_bytes(self.store) <= self.percent_of_cap(SMALL_OFFER_PERCENT) {
            Allowance::OwnKeys
        } else {
            Allowance::JoinersKeys
        }
    }

    fn percent_of_cap(&self, percent: u64) -> u64 {
        self.store.max_bytes() as u64 / 100 * percent
    }

    /// Keeps room for a slot that another peer will send.
    pub(super) fn set_aside(&mut self, size: SlotSize) {
        self.committed_bytes = self.bytes_with(size);
    }

    /// Promises room for a slot, if the store stays within the allowance.
    pub(super) fn take(&mut self, size: SlotSize, allowance: Allowance) -> bool {
        // A slot that the node mostly has is always taken. Otherwise a node that clients keep at
        // its cap could never renew a replica.
        let is_mostly_here =
            self.is_renewal || missing_keys(size, self.store) <= u64::from(size.keys / 2);
        if !is_mostly_here && self.bytes_with(size) > self.percent_of_cap(allowance.max_percent()) {
            return false;
        }
        self.set_aside(size);
        self.promise.slots.push(size);
        true
    }

    fn bytes_with(&self, size: SlotSize) -> u64 {
        let growth = missing_keys(size, self.store) * u64::from(self.promise.bytes_per_key);
        self.committed_bytes.saturating_add(growth)
    }
}

#[cfg(test)]
mod tests {
    use tollgate_core::Time;

    use super::*;
    use crate::message::Group;

    /// Asks a store with no room, and two keys in each even slot, for so many keys in each slot.
    fn count_slots_taken(keys: u32) -> usize {
        let store = Store::repeatable(1 << 20, 1, 10, |key| key[0].into());
        for slot in [0, 2, 4, 6, 8] {
            for key in [[slot, 0], [slot, 1]] {
                store.ban(store.key(&key), 1000, Time(0)).unwrap();
            }
        }
        let slots = (0..10).map(|slot| SlotSize { slot, keys }).collect();
        let request = Inventory {
            bytes_per_key: 50,
            groups: vec![Group { origin: (), slots }],
        };
        let mut room = Room::new(&store, 1 << 20, &request);
        let taken = request
            .sizes()
            .filter(|&size| room.take(size, Allowance::OwnKeys));
        taken.count()
    }

    #[test]
    fn a_full_node_takes_what_only_renews_its_keys() {
        assert_eq!(count_slots_taken(1), 10);
        assert_eq!(count_slots_taken(2), 5);
        assert_eq!(count_slots_taken(5), 0);
    }
}
