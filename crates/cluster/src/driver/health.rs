//! How a node's replication is doing.

use std::collections::BTreeMap;

use tollgate_store::Store;

use super::outbound::Outbound;
use crate::lineage::MAX_CURRENT_LAG_MS;
use crate::machine::StateMachine;
use crate::topology::IncarnationId;

/// How a node's replication is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Health {
    /// Whether the node serves its slots, and every follower that has room is current.
    pub is_ready: bool,
    /// How far the slowest follower is behind.
    pub lag_ms: u64,
    /// How many of the node's slots some follower has no room for.
    pub unreplicated_slots: usize,
    /// How many keys the node holds, and nobody serves, because their owners have no room.
    pub stranded_keys: u64,
}

impl Health {
    pub(super) fn new(machine: &StateMachine, store: &Store, lag_ms: u64) -> Health {
        let stranded = machine.holdings().stranded().ones();
        Health {
            is_ready: machine.is_steady() && lag_ms <= MAX_CURRENT_LAG_MS,
            lag_ms,
            unreplicated_slots: machine.peers().count_unreplicated_slots(),
            stranded_keys: stranded.map(|slot| store.keys_in_slot(slot)).sum(),
        }
    }

    pub(super) fn lacks_room(&self) -> bool {
        self.unreplicated_slots > 0 || self.stranded_keys > 0
    }
}

/// A follower's lag is that of its link. But while it lacks a copy, as after a broken link, it is
/// the time since the follower was last current.
#[derive(Default)]
pub(super) struct Lags {
    behind_since_ms: BTreeMap<IncarnationId, u64>,
}

impl Lags {
    pub(super) fn link_lost(&mut self, peer: IncarnationId, link: &Outbound, now_ms: u64) {
        let since = now_ms.saturating_sub(link.heartbeats.lag_ms(now_ms));
        self.behind_since_ms.entry(peer).or_insert(since);
    }

    pub(super) fn update(&mut self, machine: &StateMachine, now_ms: u64) {
        let earlier = std::mem::take(&mut self.behind_since_ms);
        for (id, peer) in machine.peers().iter() {
            if !peer.has_its_replicas() {
                let since = earlier.get(&id).copied().unwrap_or(now_ms);
                self.behind_since_ms.insert(id, since);
            }
        }
    }

    pub(super) fn longest_ms(
        &self,
        machine: &StateMachine,
        links: &BTreeMap<IncarnationId, Outbound>,
        now_ms: u64,
    ) -> u64 {
        let mut longest_ms = 0;
        for (id, peer) in machine.peers().iter() {
            if !peer.is_follower() {
                continue;
            }
            if let Some(link) = links.get(&id) {
                longest_ms = longest_ms.max(link.heartbeats.lag_ms(now_ms));
            }
            if let Some(since) = self.behind_since_ms.get(&id) {
                longest_ms = longest_ms.max(now_ms - since);
            }
        }
        longest_ms
    }
}
