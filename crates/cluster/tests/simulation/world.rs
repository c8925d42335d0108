//! Nodes, etcd, clients and a network, on virtual time. All times are in milliseconds.

use std::collections::BTreeMap;

use tollgate_cluster::{ExitReason, IncarnationId, Phase, Route};

use crate::keys::{KEYS, Key, Keyspace, SLOTS, slot_of};
use crate::ledger::{Ledger, Write};
use crate::node::{EtcdState, Link, Node, Watch};

const TICK_MS: u64 = 10;
const FLUSH_INTERVAL_MS: u64 = 20;
/// A lease's 2 s, and the half second that etcd takes to notice.
const LEASE_MS: u64 = 2500;
const STABLE_WITHIN_MS: u64 = 60_000;

// The odds of each event, in each tick.
const FINDS_ETCD_ONE_IN: u8 = 20;
const LINK_BREAKS_ONE_IN: u16 = 3000;
const KEY_CHANGES_ONE_IN: u8 = 8;
const CHANGE_DELETES_ONE_IN: u8 = 4;

/// What clients do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Workload {
    /// They neither write nor check what they read.
    Idle,
    Writes,
    WritesAndDeletes,
}

/// How a world starts.
pub(crate) struct Setup {
    pub(crate) seed: u64,
    pub(crate) nodes: u64,
    pub(crate) replicas: u8,
    /// The longest that a message takes. Unless it is 0, links also break now and then.
    pub(crate) max_delay_ms: u64,
}

/// When a slot was last served, and by which node.
#[derive(Clone, Copy, Default)]
struct LastServed {
    at: u64,
    by: IncarnationId,
}

pub(crate) struct World {
    pub(crate) random: fastrand::Rng,
    pub(crate) now: u64,
    pub(crate) nodes: BTreeMap<IncarnationId, Node>,
    pub(crate) etcd: EtcdState,
    pub(crate) etcd_paused_until: u64,
    pub(crate) ledger: Ledger,
    pub(crate) workload: Workload,
    /// The longest that a slot has gone with no member serving it.
    pub(crate) longest_gap_ms: u64,
    setup: Setup,
    last_served: [LastServed; SLOTS],
    lease_renewed_at: BTreeMap<IncarnationId, u64>,
    /// The source of incarnation ids and of values.
    last_serial: u64,
}

impl World {
    /// A stable cluster.
    pub(crate) fn new(setup: Setup) -> World {
        let mut world = World {
            random: fastrand::Rng::with_seed(setup.seed),
            now: 0,
            nodes: BTreeMap::new(),
            etcd: EtcdState::default(),
            etcd_paused_until: 0,
            ledger: Ledger::new(),
            workload: Workload::WritesAndDeletes,
            longest_gap_ms: 0,
            setup,
            last_served: [LastServed::default(); SLOTS],
            lease_renewed_at: BTreeMap::new(),
            last_serial: 0,
        };
        for _ in 0..world.setup.nodes {
            world.start_node(None, Keyspace::new());
        }
        world.run_until_stable();
        world.longest_gap_ms = 0;
        world
    }

    /// Starts a node, under a new name unless one is given.
    pub(crate) fn start_node(&mut self, name: Option<String>, snapshot: Keyspace) {
        let id = self.next_serial();
        let name = name.unwrap_or_else(|| format!("n{id}"));
        let node = Node::new(name, id, self.setup.replicas, snapshot);
        self.nodes.insert(id, node);
    }

    pub(crate) fn node_mut(&mut self, id: IncarnationId) -> &mut Node {
        self.nodes.get_mut(&id).unwrap()
    }

    /// The nodes that own slots and are not about to leave.
    pub(crate) fn staying_nodes(&self) -> Vec<IncarnationId> {
        self.etcd
            .topology
            .ring()
            .map(|member| member.incarnation)
            .filter(|id| self.nodes.get(id).is_some_and(|node| !node.is_leaving))
            .collect()
    }

    pub(crate) fn run_for(&mut self, ms: u64) {
        for _ in 0..ms / TICK_MS {
            self.tick();
        }
    }

    /// Runs until every fault is over, every node is a ready member, and there are no others.
    pub(crate) fn run_until_stable(&mut self) {
        let deadline = self.now + STABLE_WITHIN_MS;
        while !self.is_stable() {
            assert!(
                self.now < deadline,
                "the cluster does not become stable: {:?}",
                self.etcd.topology
            );
            self.tick();
        }
    }

    fn is_stable(&self) -> bool {
        let is_healthy = |node: &Node| {
            node.faults.are_over(self.now)
                && node.machine.is_ready()
                && *node.machine.topology() == self.etcd.topology
                && node.me.holds_lease(&self.etcd.leases)
        };
        self.etcd_paused_until < self.now
            && self.etcd.topology.members.len() == self.nodes.len()
            && self.nodes.values().all(is_healthy)
    }

    fn next_serial(&mut self) -> u64 {
        self.last_serial += 1;
        self.last_serial
    }

    /// When a message that is sent now arrives.
    fn arrival_time(&mut self) -> u64 {
        self.now + self.random.u64(..=self.setup.max_delay_ms)
    }

    fn tick(&mut self) {
        self.now += TICK_MS;
        if self.now >= self.etcd_paused_until {
            self.expire_leases();
        }
        let mut running: Vec<IncarnationId> = self
            .nodes
            .values()
            .filter(|node| self.now >= node.faults.frozen_until)
            .map(Node::id)
            .collect();
        self.random.shuffle(&mut running);
        for id in running {
            // The node is taken out for its turn, so that it and its peers can both be changed.
            let mut node = self.nodes.remove(&id).unwrap();
            self.talk_to_etcd(&mut node);
            self.talk_to_peers(&mut node);
            self.serve_clients(&mut node);
            self.end_turn(node);
        }
        let oldest = self.last_served.iter().map(|last| last.at).min().unwrap();
        self.longest_gap_ms = self.longest_gap_ms.max(self.now - oldest);
    }

    /// Puts the node back, unless it has left.
    fn end_turn(&mut self, mut node: Node) {
        match node.machine.exit_reason() {
            None => {
                let arrives_at = self.arrival_time();
                node.machine.tick(self.now);
                node.continue_transfers(arrives_at);
                node.purge();
                if self.now.is_multiple_of(FLUSH_INTERVAL_MS) {
                    node.flush(arrives_at);
                }
                self.nodes.insert(node.id(), node);
            }
            Some(ExitReason::Evicted) if !node.is_leaving => self.rejoin(node),
            Some(ExitReason::Evicted | ExitReason::HandedOver | ExitReason::Withdrawn) => {}
        }
    }

    fn rejoin(&mut self, mut evicted: Node) {
        if evicted.machine.rejoin_phase() != Phase::Restoring {
            evicted.keys.clear();
        }
        let id = self.next_serial();
        let mut node = Node::new(evicted.me.name, id, self.setup.replicas, evicted.keys);
        node.faults = evicted.faults;
        node.machine
            .adopt(evicted.machine.topology().clone(), self.now);
        self.nodes.insert(id, node);
    }
}

/// etcd.
impl World {
    fn expire_leases(&mut self) {
        let mut next = self.etcd.clone();
        next.leases
            .retain(|_, id| self.now < self.lease_renewed_at[id] + LEASE_MS);
        if next != self.etcd {
            self.commit(next);
        }
    }

    /// Changes what etcd holds, and tells every watch but that of a node in its turn.
    fn commit(&mut self, next: EtcdState) {
        self.etcd = next;
        for node in self.nodes.values_mut() {
            if let Some(watch) = &mut node.watch {
                let delay_ms = self.random.u64(..=self.setup.max_delay_ms);
                watch.events.send(self.etcd.clone(), self.now + delay_ms);
            }
        }
    }

    fn talk_to_etcd(&mut self, node: &mut Node) {
        let now = self.now;
        let arrives_at = self.arrival_time();
        if now < self.etcd_paused_until || now < node.faults.cut_from_etcd_until {
            node.watch = None;
            node.machine.etcd_lost();
            return;
        }
        let watch = match &mut node.watch {
            Some(watch) => watch,
            // Nodes do not all reconnect at one instant.
            None if self.random.u8(..FINDS_ETCD_ONE_IN) > 0 => return,
            None => {
                let watch = node.watch.insert(Watch::default());
                watch.events.send(self.etcd.clone(), now);
                watch
            }
        };
        self.lease_renewed_at.insert(node.me.incarnation, now);
        while let Some(state) = watch.events.receive(now) {
            node.machine.adopt(state.topology.clone(), now);
            node.machine.set_leases(state.leases.clone(), now);
            watch.last_seen = state;
        }

        let mut next = self.etcd.clone();
        next.leases
            .entry(node.me.name.clone())
            .or_insert(node.me.incarnation);
        // This is stricter than the real compare-and-swap, which only makes a node retry.
        if watch.last_seen == next
            && let Some(topology) = node.machine.proposal(now)
        {
            next.topology = topology;
        }
        if next != self.etcd {
            watch.events.send(next.clone(), arrives_at);
            self.commit(next);
        }
        node.run_actions(arrives_at);
    }
}

/// The network.
impl World {
    fn talk_to_peers(&mut self, node: &mut Node) {
        let now = self.now;
        let peers: Vec<IncarnationId> = node.machine.peers().collect();
        for id in peers {
            let arrives_at = self.arrival_time();
            let breaks = self.setup.max_delay_ms > 0 && self.random.u16(..LINK_BREAKS_ONE_IN) == 0;
            let is_cut = breaks || now < node.faults.cut_from_peers_until;
            match self.nodes.get_mut(&id) {
                Some(peer) if !is_cut && now >= peer.faults.cut_from_peers_until => {
                    if now >= peer.faults.frozen_until {
                        connect_or_deliver(node, peer, now, arrives_at);
                    }
                }
                Some(_) | None => {
                    if node.links.remove(&id).is_some() {
                        node.machine.link_down(id);
                    }
                }
            }
            node.run_actions(arrives_at);
        }
    }
}

/// Makes the link from `node` to `peer`, or else delivers what has arrived at both its ends.
fn connect_or_deliver(node: &mut Node, peer: &mut Node, now: u64, arrives_at: u64) {
    let from = node.id();
    let Some(link) = node.links.get_mut(&peer.id()) else {
        if node.has_peer(peer.id()) {
            node.links.insert(peer.id(), Link::default());
            node.machine.link_up(peer.id());
        }
        return;
    };
    while let Some(next) = link.frames.peek(now)
        && peer.can_receive(next)
    {
        let frame = link.frames.receive(now).unwrap();
        if let Some(reply) = peer.receive(from, frame, now) {
            link.replies.send(reply, arrives_at);
        }
        peer.run_actions(arrives_at);
    }
    while let Some(reply) = link.replies.receive(now) {
        node.machine.receive_reply(peer.id(), reply, now);
    }
}

/// The clients.
impl World {
    /// Clients read every key that the node serves, and change some.
    fn serve_clients(&mut self, node: &mut Node) {
        for key in 0..KEYS {
            let slot = slot_of(key);
            if node.machine.route(slot) == Route::Here {
                self.serve_key(node, key);
            } else if let Some(owner) = node.machine.owner(slot)
                && [node.id(), owner].contains(&self.last_served[slot].by)
            {
                self.ledger.record_hand_over(key, owner);
            }
        }
    }

    fn serve_key(&mut self, node: &mut Node, key: Key) {
        let last_served = &mut self.last_served[slot_of(key)];
        // Once another node has served the slot, nothing is promised of an evicted node's answers.
        let is_promised = self.etcd.topology.contains(node.id()) || last_served.by == node.id();
        if is_promised {
            last_served.at = self.now;
            last_served.by = node.id();
        }
        if self.workload == Workload::Idle {
            return;
        }
        if is_promised {
            self.ledger.check_read(key, node.keys.get(&key).copied());
        }
        if self.random.u8(..KEY_CHANGES_ONE_IN) > 0 {
            return;
        }
        let serial = self.next_serial();
        let deletes = self.workload == Workload::WritesAndDeletes
            && self.random.u8(..CHANGE_DELETES_ONE_IN) == 0;
        let value = if deletes { None } else { Some(serial) };
        node.write(key, value);
        if is_promised {
            let write = Write {
                at: self.now,
                node: node.id(),
                value,
            };
            self.ledger.record_write(key, write);
        }
    }
}
