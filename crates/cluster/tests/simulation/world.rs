//! Nodes, etcd and a network, on virtual time.

use std::collections::BTreeMap;

use tollgate_cluster::{Boot, Fate, Phase, Route};

use crate::ledger::Ledger;
use crate::node::{Frame, KEYS, Link, Node, SLOTS, Stored};

const TICK_MS: u64 = 10;
/// With the half second that etcd takes to notice.
const LEASE_MS: u64 = 2500;

pub(crate) struct World {
    pub(crate) random: fastrand::Rng,
    pub(crate) now: u64,
    pub(crate) nodes: BTreeMap<Boot, Node>,
    pub(crate) etcd: Stored,
    pub(crate) etcd_paused_until: u64,
    pub(crate) ledger: Ledger,
    /// The longest that a message takes.
    pub(crate) delay_ms: u64,
    pub(crate) replicas: u8,
    /// Whether clients write, and whether they delete too.
    pub(crate) writes: Option<bool>,
    /// The longest that a slot has gone with no member serving it.
    pub(crate) longest_gap_ms: u64,
    served_at: [u64; SLOTS],
    served_by: [Boot; SLOTS],
    renewed_at: BTreeMap<Boot, u64>,
    serial: u64,
}

impl World {
    /// A settled cluster.
    pub(crate) fn new(seed: u64, size: usize, replicas: u8, delay_ms: u64) -> World {
        let mut world = World {
            random: fastrand::Rng::with_seed(seed),
            now: 0,
            nodes: BTreeMap::new(),
            etcd: Stored::default(),
            etcd_paused_until: 0,
            ledger: Ledger::new(),
            delay_ms,
            replicas,
            writes: Some(true),
            longest_gap_ms: 0,
            served_at: [0; SLOTS],
            served_by: [0; SLOTS],
            renewed_at: BTreeMap::new(),
            serial: 0,
        };
        (0..size).for_each(|_| world.start(None, BTreeMap::new()));
        world.settle();
        world.longest_gap_ms = 0;
        world
    }

    fn serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn due(&mut self) -> u64 {
        self.now + self.random.u64(..=self.delay_ms)
    }

    pub(crate) fn start(&mut self, name: Option<String>, snapshot: BTreeMap<usize, u64>) {
        let boot = self.serial();
        self.nodes.insert(
            boot,
            Node::new(
                name.unwrap_or_else(|| format!("n{boot}")),
                boot,
                self.replicas,
                snapshot,
            ),
        );
    }

    /// The nodes that serve slots and are not about to leave.
    pub(crate) fn staying(&self) -> Vec<Boot> {
        self.etcd
            .topology
            .ring()
            .map(|member| member.boot)
            .filter(|boot| self.nodes.get(boot).is_some_and(|node| !node.leaving))
            .collect()
    }

    pub(crate) fn run(&mut self, ms: u64) {
        (0..ms / TICK_MS).for_each(|_| self.tick());
    }

    /// Runs until every node is a ready member, and there are no others.
    pub(crate) fn settle(&mut self) {
        let deadline = self.now + 60_000;
        let is_settled = |world: &World| {
            let is_well = |node: &Node| {
                node.frozen_until
                    .max(node.cut_from_etcd_until)
                    .max(node.cut_from_peers_until)
                    < world.now
            };
            let is_ready = |node: &Node| {
                node.machine.is_ready() && *node.machine.topology() == world.etcd.topology
            };
            world.nodes.values().all(|node| {
                is_well(node)
                    && is_ready(node)
                    && world.etcd.leases.get(&node.me.name) == Some(&node.me.boot)
            }) && world.etcd.topology.members.len() == world.nodes.len()
                && world.etcd_paused_until < world.now
        };
        while !is_settled(self) {
            assert!(
                self.now < deadline,
                "the cluster does not settle: {:?}",
                self.etcd.topology
            );
            self.tick();
        }
    }

    fn tick(&mut self) {
        self.now += TICK_MS;
        if self.now >= self.etcd_paused_until {
            let mut next = self.etcd.clone();
            next.leases
                .retain(|_, boot| self.now < self.renewed_at[boot] + LEASE_MS);
            self.commit(next);
        }
        let mut awake: Vec<_> = self
            .nodes
            .iter()
            .filter(|(_, node)| self.now >= node.frozen_until)
            .map(|(boot, _)| *boot)
            .collect();
        self.random.shuffle(&mut awake);
        for boot in awake {
            let mut node = self.nodes.remove(&boot).unwrap();
            self.talk_to_etcd(&mut node);
            self.talk_to_peers(&mut node);
            self.serve(&mut node);
            self.live_on(node);
        }
        self.longest_gap_ms = self
            .longest_gap_ms
            .max(self.now - self.served_at.iter().min().unwrap());
    }

    fn live_on(&mut self, mut node: Node) {
        match node.machine.fate() {
            Some(Fate::Evicted) if !node.leaving => {
                let (boot, topology) = (self.serial(), node.machine.topology().clone());
                node.keys
                    .retain(|_, _| node.machine.phase_to_return_in() == Phase::Restoring);
                let mut reborn = Node::new(node.me.name, boot, self.replicas, node.keys);
                (reborn.cut_from_etcd_until, reborn.cut_from_peers_until) =
                    (node.cut_from_etcd_until, node.cut_from_peers_until);
                reborn.machine.adopt(topology, self.now);
                self.nodes.insert(boot, reborn);
            }
            Some(_) => {}
            None => {
                let due = self.due();
                node.machine.tick(self.now);
                node.stream(due);
                node.purge();
                if self.now.is_multiple_of(20) {
                    node.flush(due);
                }
                self.nodes.insert(node.me.boot, node);
            }
        }
    }

    fn commit(&mut self, next: Stored) {
        if next != self.etcd {
            self.etcd = next;
            for (events, _) in self
                .nodes
                .values_mut()
                .filter_map(|node| node.watch.as_mut())
            {
                events.push_back((
                    self.now + self.random.u64(..=self.delay_ms),
                    self.etcd.clone(),
                ));
            }
        }
    }

    fn talk_to_etcd(&mut self, node: &mut Node) {
        let (now, due) = (self.now, self.due());
        let Node {
            me, machine, watch, ..
        } = node;
        if now < self.etcd_paused_until.max(node.cut_from_etcd_until) {
            *watch = None;
            return machine.see_leases(None, now);
        }
        // Nodes do not all find etcd again at one instant.
        if watch.is_none() && self.random.u8(..20) > 0 {
            return;
        }
        self.renewed_at.insert(me.boot, now);
        let (events, seen) =
            watch.get_or_insert_with(|| ([(now, self.etcd.clone())].into(), Stored::default()));
        while let Some((_, stored)) = events.pop_front_if(|(due, _)| *due <= now) {
            machine.adopt(stored.topology.clone(), now);
            machine.see_leases(Some(stored.leases.clone()), now);
            *seen = stored;
        }
        let mut next = self.etcd.clone();
        next.leases.entry(me.name.clone()).or_insert(me.boot);
        // Stricter than etcd's conditions, which only makes a node try again.
        next.topology = machine
            .proposal(now)
            .filter(|_| *seen == next)
            .unwrap_or(next.topology);
        if next != self.etcd {
            events.push_back((due, next.clone()));
            self.commit(next);
        }
        node.act(due);
    }

    fn talk_to_peers(&mut self, node: &mut Node) {
        let (now, me) = (self.now, node.me.boot);
        for boot in node.machine.peers().collect::<Vec<_>>() {
            let (due, breaks) = (
                self.due(),
                self.delay_ms > 0 && self.random.u16(..3000) == 0,
            );
            let peer = self.nodes.get_mut(&boot).filter(|peer| {
                !breaks && now >= peer.cut_from_peers_until.max(node.cut_from_peers_until)
            });
            match (peer, node.links.get_mut(&boot)) {
                (None, None) => {}
                (None, Some(_)) => {
                    node.links.remove(&boot);
                    node.machine.set_connected(boot, false);
                }
                (Some(peer), _) if now < peer.frozen_until => {}
                (Some(_), None) if node.machine.peers().any(|peer| peer == boot) => {
                    node.links.insert(boot, Link::default());
                    node.machine.set_connected(boot, true);
                }
                (Some(_), None) => {}
                (Some(peer), Some(link)) => {
                    let waits = |frame: &Frame, peer: &Node| {
                        matches!(frame, Frame::Offer(..)) && peer.machine.is_handing_over()
                    };
                    while let Some((_, frame)) = link
                        .frames
                        .pop_front_if(|(due, frame)| *due <= now && !waits(frame, peer))
                    {
                        link.replies
                            .extend(peer.receive(me, frame, now).map(|reply| (due, reply)));
                        peer.act(due);
                    }
                    while let Some((_, reply)) = link.replies.pop_front_if(|(due, _)| *due <= now) {
                        node.machine.replied(boot, reply, now);
                    }
                }
            }
            node.act(due);
        }
    }

    /// Clients read every key that the node serves, and write some.
    fn serve(&mut self, node: &mut Node) {
        let is_member = self.etcd.topology.member(node.me.boot).is_some();
        for key in 0..KEYS {
            match (
                node.machine.route(key % SLOTS),
                node.machine.owner(key % SLOTS),
            ) {
                (Route::Here, _) => {}
                (_, Some(heir)) if [node.me.boot, heir].contains(&self.served_by[key % SLOTS]) => {
                    self.ledger.hand_over(key, heir);
                    continue;
                }
                _ => continue,
            }
            // Once a node that was given up for dead has a successor, what it admits must stay off the record.
            let counts = is_member || self.served_by[key % SLOTS] == node.me.boot;
            if counts {
                (self.served_at[key % SLOTS], self.served_by[key % SLOTS]) =
                    (self.now, node.me.boot);
                if self.writes.is_some() {
                    self.ledger.observe(key, node.keys.get(&key).copied());
                }
            }
            if let Some(deletes) = self.writes.filter(|_| self.random.u8(..8) == 0) {
                let value = Some(self.serial()).filter(|_| !deletes || self.random.u8(..4) > 0);
                node.write(key, value);
                if counts {
                    self.ledger.record(key, value, node.me.boot, self.now);
                }
            }
        }
    }
}
