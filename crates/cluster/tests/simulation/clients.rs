//! The clients. They change hot keys all the time, and write each cold key once. A later write would
//! hide the loss of a hot key's, but a cold key that is lost stays lost.

use tollgate_cluster::{Host, IncarnationId, Route};

use crate::keys::{Key, SLOTS};
use crate::ledger::{HOT_KEYS, Ledger, Write};
use crate::node::Node;
use crate::world::World;

// The odds of each event, in each tick.
const HOT_KEY_CHANGES_ONE_IN: u8 = 8;
const CHANGE_DELETES_ONE_IN: u8 = 4;
const NEW_COLD_KEY_ONE_IN: u8 = 4;

/// What clients do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Workload {
    /// They neither write nor check what they read.
    Idle,
    /// They only add cold keys.
    ColdKeys,
    /// They also write hot keys, and check every read.
    Writes,
    WritesAndDeletes,
}

/// When a slot was last served, and by which node.
#[derive(Clone, Copy, Default)]
struct LastServed {
    at: u64,
    by: IncarnationId,
}

struct ColdKey {
    key: Key,
    at: u64,
    node: IncarnationId,
}

pub(crate) struct Clients {
    pub(crate) workload: Workload,
    pub(crate) ledger: Ledger,
    /// The longest that a slot has gone with no member serving it.
    pub(crate) longest_gap_ms: u64,
    last_served: [LastServed; SLOTS],
    /// The cold keys that must survive.
    cold_keys: Vec<ColdKey>,
    next_cold_key: u32,
}

impl Clients {
    pub(crate) fn new() -> Clients {
        Clients {
            workload: Workload::Idle,
            ledger: Ledger::new(),
            longest_gap_ms: 0,
            last_served: [LastServed::default(); SLOTS],
            cold_keys: Vec::new(),
            next_cold_key: HOT_KEYS,
        }
    }

    pub(crate) fn measure_gaps(&mut self, now: u64) {
        let oldest = self.last_served.iter().map(|last| last.at).min().unwrap();
        self.longest_gap_ms = self.longest_gap_ms.max(now - oldest);
    }

    /// Excuses the loss of the cold keys that a node has written since a time.
    pub(crate) fn excuse_cold_keys(&mut self, node: IncarnationId, since: u64) {
        self.cold_keys
            .retain(|cold| cold.node != node || cold.at < since);
    }

    fn new_cold_key(&mut self) -> Key {
        self.next_cold_key += 1;
        Key(self.next_cold_key)
    }

    fn write_cold_key(&mut self, key: Key, node: &Node) {
        key.write(node.host.store(), Some(1), node.host.store_time());
        self.cold_keys.push(ColdKey {
            key,
            at: node.host.now_ms(),
            node: node.id(),
        });
    }
}

impl World {
    fn owner_of(&self, key: Key) -> &Node {
        let mut nodes = self.nodes.values();
        nodes
            .find(|node| node.machine().serves(key.slot()))
            .unwrap()
    }

    /// Writes many cold keys to a stable cluster, and lets them replicate.
    pub(crate) fn fill(&mut self, key_count: usize) {
        for _ in 0..key_count {
            let key = self.clients.new_cold_key();
            let owner = self.owner_of(key).name.clone();
            self.clients.write_cold_key(key, &self.nodes[&owner]);
        }
        self.run_for(1500);
    }

    /// Checks that a stable cluster serves every cold key, and has evicted nothing.
    #[track_caller]
    pub(crate) fn assert_nothing_lost(&self) {
        let mut lost = Vec::new();
        for cold in &self.clients.cold_keys {
            let host = &self.owner_of(cold.key).host;
            if cold.key.read(host.store(), host.store_time()) != Some(1) {
                lost.push(cold);
            }
        }
        if let Some(ColdKey { key, at, node }) = lost.first() {
            let (lost, all) = (lost.len(), self.clients.cold_keys.len());
            panic!(
                "{lost} of {all} keys are lost, such as {key:?}, which node {node} wrote at {at}"
            );
        }
        for node in self.nodes.values() {
            assert_eq!(node.host.store().stats().evicted, 0, "{}", node.name);
        }
    }

    pub(crate) fn serve_clients(&mut self, node: &Node) {
        for key in (0..HOT_KEYS).map(Key) {
            let slot = key.slot();
            if node.machine().route(slot) == Route::Here {
                self.serve_hot_key(node, key);
            } else if let Some(owner) = node.machine().owner(slot)
                && [node.id(), owner].contains(&self.clients.last_served[slot].by)
            {
                self.clients.ledger.record_hand_over(key, owner);
            }
        }
        if self.clients.workload != Workload::Idle && self.random.u8(..NEW_COLD_KEY_ONE_IN) == 0 {
            let key = self.clients.new_cold_key();
            if node.machine().route(key.slot()) == Route::Here {
                self.clients.write_cold_key(key, node);
            }
        }
    }

    fn serve_hot_key(&mut self, node: &Node, key: Key) {
        let now = self.now();
        let (store, store_time) = (node.host.store(), node.host.store_time());
        let clients = &mut self.clients;
        let last_served = &mut clients.last_served[key.slot()];
        // Once another node has served the slot, nothing is promised of an evicted node's answers.
        let is_member = self.etcd.contents().topology.contains(node.id());
        let is_promised = is_member || last_served.by == node.id();
        if is_promised {
            last_served.at = now;
            last_served.by = node.id();
        }
        let deletes = match clients.workload {
            Workload::Idle | Workload::ColdKeys => return,
            Workload::Writes => false,
            Workload::WritesAndDeletes => self.random.u8(..CHANGE_DELETES_ONE_IN) == 0,
        };
        if is_promised {
            let value = key.read(store, store_time);
            clients.ledger.check_read(key, value, now);
        }
        if self.random.u8(..HOT_KEY_CHANGES_ONE_IN) > 0 {
            return;
        }
        let serial = self.clock.next_serial();
        let value = if deletes { None } else { Some(serial) };
        key.write(store, value, store_time);
        // If a leaver's successor fails at once, the next node serves before the leaver has stopped.
        let awaits_merge = clients.ledger.allows_merges && node.is_leaving;
        if is_promised && !awaits_merge {
            let node = node.id();
            clients.ledger.record_write(
                key,
                Write {
                    at: now,
                    node,
                    value,
                },
            );
        }
    }
}
