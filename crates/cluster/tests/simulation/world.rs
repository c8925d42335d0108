//! Nodes, etcd, clients and a network, on virtual time. All times are in milliseconds.

use std::collections::BTreeMap;
use std::rc::Rc;

use tollgate_cluster::wire::Version;
use tollgate_cluster::{ExitReason, TICK_INTERVAL_MS};

use crate::clients::{Clients, Workload};
use crate::etcd::Etcd;
use crate::network::{Network, Path};
use crate::node::{Clock, Name, Node, Snapshot};

const STEP_MS: u64 = 10;
pub(crate) const STABLE_WITHIN_MS: u64 = 60_000;
/// A failure may lose the writes of this long before it, if the node was ready.
pub(crate) const LOSS_WINDOW_MS: u64 = 250;

/// How a world starts.
#[derive(Clone, Copy)]
pub(crate) struct Setup {
    pub(crate) seed: u64,
    pub(crate) nodes: u64,
    pub(crate) replicas: u8,
    /// The longest that a message takes.
    pub(crate) max_delay_ms: u64,
    /// Whether links break now and then.
    pub(crate) links_break: bool,
    /// How long a copy or an offer takes for each shard.
    pub(crate) shard_ms: u64,
    /// The memory cap of each node that starts.
    pub(crate) max_bytes: usize,
    /// The newest version of the peer protocol that each node speaks, from its start.
    pub(crate) version: Version,
}

impl Setup {
    /// Three nodes and one replica, with delays of up to 0, 30 or 60 ms.
    pub(crate) fn usual(seed: u64) -> Setup {
        Setup {
            seed,
            nodes: 3,
            replicas: 1,
            max_delay_ms: seed % 3 * 30,
            links_break: false,
            shard_ms: STEP_MS,
            max_bytes: 64 << 20,
            version: Version::V2,
        }
    }
}

/// A node whose process has ended.
pub(crate) struct Stopped {
    pub(crate) name: Name,
    pub(crate) snapshot: Snapshot,
    /// `None` if it was killed.
    pub(crate) reason: Option<ExitReason>,
}

pub(crate) struct World {
    pub(crate) setup: Setup,
    pub(crate) random: fastrand::Rng,
    pub(crate) clock: Rc<Clock>,
    pub(crate) nodes: BTreeMap<Name, Node>,
    /// The nodes that have exited after a leave, in order.
    pub(crate) exited: Vec<Stopped>,
    pub(crate) etcd: Etcd,
    pub(crate) network: Network,
    pub(crate) clients: Clients,
    /// The longest that a node has held commands for hand-overs.
    pub(crate) longest_hold_ms: u64,
    pub(crate) is_tracing: bool,
    last_trace: String,
}

impl World {
    /// A stable cluster, whose clients write and delete.
    pub(crate) fn new(setup: Setup) -> World {
        let mut world = World {
            setup,
            random: fastrand::Rng::with_seed(setup.seed),
            clock: Rc::default(),
            nodes: BTreeMap::new(),
            exited: Vec::new(),
            etcd: Etcd::new(),
            network: Network::default(),
            clients: Clients::new(),
            longest_hold_ms: 0,
            is_tracing: std::env::var_os("SEED").is_some(),
            last_trace: String::new(),
        };
        for _ in 0..setup.nodes {
            world.start_new_node();
        }
        world.run_until_stable();
        world.clients.longest_gap_ms = 0;
        world.clients.workload = Workload::WritesAndDeletes;
        world
    }

    pub(crate) fn now(&self) -> u64 {
        self.clock.now.get()
    }

    pub(crate) fn epoch(&self) -> u64 {
        self.etcd.contents().topology.epoch
    }

    /// When a message that is sent now arrives.
    pub(crate) fn arrival_time(&mut self) -> u64 {
        self.now() + self.random.u64(..=self.setup.max_delay_ms)
    }

    pub(crate) fn new_name(&mut self) -> Name {
        format!("n{}-{}", self.clock.next_serial(), self.setup.seed).into()
    }

    pub(crate) fn start_new_node(&mut self) -> Name {
        let name = self.new_name();
        self.start_node(name.clone(), &Snapshot::new());
        name
    }

    pub(crate) fn start_node(&mut self, name: Name, snapshot: &Snapshot) {
        let Setup {
            replicas,
            max_bytes,
            version,
            ..
        } = self.setup;
        let clock = self.clock.clone();
        let node = Node::start(name.clone(), replicas, max_bytes, version, snapshot, clock);
        self.nodes.insert(name, node);
    }

    pub(crate) fn node_mut(&mut self, name: &Name) -> &mut Node {
        self.nodes.get_mut(name).unwrap()
    }

    /// The nodes that own slots and are not about to leave, in a random order.
    pub(crate) fn staying_nodes(&mut self) -> Vec<Name> {
        let topology = &self.etcd.contents().topology;
        let mut names = Vec::new();
        for node in self.nodes.values() {
            if topology.is_on_ring(node.id()) && !node.is_leaving {
                names.push(node.name.clone());
            }
        }
        self.random.shuffle(&mut names);
        names
    }

    /// Tells the ledger that a node fails now. It may lose more if it reports a lag.
    pub(crate) fn expect_failure(&mut self, name: &Name) {
        let node = &self.nodes[name];
        let health = node.driver.health();
        let lag_ms = if health.is_ready { 0 } else { health.lag_ms };
        let lossy_since = self.now().saturating_sub(LOSS_WINDOW_MS + lag_ms);
        self.clients.ledger.record_failure(node.id(), lossy_since);
        self.clients.excuse_cold_keys(node.id(), lossy_since);
    }

    /// Ends a process, whose host then refuses connections.
    pub(crate) fn kill(&mut self, name: &Name) -> Stopped {
        self.expect_failure(name);
        let node = self.nodes.remove(name).unwrap();
        Stopped {
            snapshot: node.snapshot(),
            name: node.name,
            reason: None,
        }
    }

    /// Cuts a node from all its peers.
    pub(crate) fn isolate(&mut self, name: &Name, until: u64) {
        for other in self.nodes.keys() {
            self.network.cut(name, other, Path::Silent, until);
        }
    }

    pub(crate) fn run_for(&mut self, ms: u64) {
        for _ in 0..ms / STEP_MS {
            self.step();
        }
    }

    #[track_caller]
    pub(crate) fn run_until(&mut self, condition: impl Fn(&World) -> bool) {
        let deadline = self.now() + STABLE_WITHIN_MS;
        while !condition(self) {
            let topology = &self.etcd.contents().topology;
            assert!(self.now() < deadline, "the cluster is stuck: {topology:?}");
            self.step();
        }
    }

    #[track_caller]
    pub(crate) fn run_until_stable(&mut self) {
        self.run_until(World::is_stable);
    }

    /// Whether every fault is over, every node is a ready member, and there are no others.
    pub(crate) fn is_stable(&self) -> bool {
        let now = self.now();
        let contents = self.etcd.contents();
        let is_healthy = |node: &Node| {
            node.frozen_until < now
                && node.cut_from_etcd_until < now
                && *node.machine().topology() == contents.topology
                && contents.leases.get(&*node.name) == Some(&node.id())
                && node.driver.health().is_ready
        };
        self.etcd.paused_until < now
            && self.network.is_whole()
            && contents.topology.members.len() == self.nodes.len()
            && self.nodes.values().all(is_healthy)
    }

    pub(crate) fn step(&mut self) {
        let now = self.now() + STEP_MS;
        self.clock.now.set(now);
        self.network.end_cuts(now);
        self.etcd.expire_leases(now);
        let mut running: Vec<Name> = self.nodes.keys().cloned().collect();
        running.retain(|name| now >= self.nodes[name].frozen_until);
        self.random.shuffle(&mut running);
        for name in running {
            // The node is taken out for its turn, so that it and its peers can both be changed.
            let mut node = self.nodes.remove(&name).unwrap();
            self.take_turn(&mut node);
            match node.driver.exit_reason() {
                Some(reason) => self.exit(node, reason),
                None => drop(self.nodes.insert(name, node)),
            }
        }
        self.clients.measure_gaps(now);
        if self.is_tracing {
            self.trace();
        }
    }

    /// Prints each node's state, if that has changed.
    fn trace(&mut self) {
        let mut lines = format!("    etcd has epoch {}\n", self.epoch());
        for node in self.nodes.values() {
            lines += &format!("    {}\n", node.describe());
        }
        if lines != self.last_trace {
            print!("at {}\n{lines}", self.now());
            self.last_trace = lines;
        }
    }

    fn take_turn(&mut self, node: &mut Node) {
        let now = self.now();
        let incarnation = node.id();
        let arrives_at = self.arrival_time();
        self.serve_clients(node);
        if now.is_multiple_of(TICK_INTERVAL_MS) {
            node.driver.tick();
        }
        node.driver.continue_purge();
        node.add_shard_if_due(now);
        self.etcd.serve(node, now, arrives_at, &mut self.random);
        self.talk_to_peers(node);
        node.held_ms = if node.machine().is_handing_over() {
            node.held_ms + STEP_MS
        } else {
            0
        };
        self.longest_hold_ms = self.longest_hold_ms.max(node.held_ms);
        if node.id() != incarnation {
            node.outbound.clear();
            // An evicted node may lose what it wrote after its lease was last renewed.
            let since = node.last_renewal.saturating_sub(LOSS_WINDOW_MS);
            self.clients.excuse_cold_keys(incarnation, since);
        }
    }

    fn exit(&mut self, node: Node, reason: ExitReason) {
        let snapshot = match reason {
            ExitReason::HandedOver => Snapshot::new(),
            ExitReason::NoRoom
            | ExitReason::Withdrawn
            | ExitReason::Evicted
            | ExitReason::TimedOut => node.snapshot(),
        };
        self.etcd.revoke_lease(&node, self.now());
        self.exited.push(Stopped {
            name: node.name,
            snapshot,
            reason: Some(reason),
        });
    }
}
