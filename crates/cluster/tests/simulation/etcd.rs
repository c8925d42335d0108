//! etcd: a topology, names under leases, watches, and compare-and-swap.

use std::collections::BTreeMap;

use tollgate_cluster::{EtcdWrite, Leases, Topology};

use crate::network::Channel;
use crate::node::{Name, Node};

/// A lease's 2 s, and the half second that etcd takes to notice.
const LEASE_MS: u64 = 2500;
const RENEW_INTERVAL_MS: u64 = 400;
/// Nodes do not all reconnect at one instant. These are the odds in each tick.
const RECONNECTS_ONE_IN: u8 = 20;

/// What etcd holds at one revision.
#[derive(Clone, Default)]
pub(crate) struct Contents {
    pub(crate) topology: Topology,
    pub(crate) leases: Leases,
}

/// A node's lease and watch.
#[derive(Default)]
pub(crate) struct Session {
    lease: Option<usize>,
    watch: Option<Watch>,
}

struct Watch {
    /// Revisions that are on their way to the node.
    events: Channel<usize>,
    last_sent: usize,
    last_seen: usize,
}

pub(crate) struct Etcd {
    pub(crate) paused_until: u64,
    revisions: Vec<Contents>,
    /// When each lease was last renewed. A lease's id is its index.
    renewed_at: Vec<u64>,
    /// The lease that each name is under.
    lease_of_name: BTreeMap<String, usize>,
}

impl Etcd {
    pub(crate) fn new() -> Etcd {
        Etcd {
            paused_until: 0,
            revisions: vec![Contents::default()],
            renewed_at: Vec::new(),
            lease_of_name: BTreeMap::new(),
        }
    }

    pub(crate) fn contents(&self) -> &Contents {
        self.revisions.last().unwrap()
    }

    fn revision(&self) -> usize {
        self.revisions.len() - 1
    }

    pub(crate) fn expire_leases(&mut self, now: u64) {
        if now < self.paused_until {
            return;
        }
        let names = self.contents().leases.keys();
        let mut expired = names.filter(|name| self.has_expired(self.lease_of_name[*name], now));
        if let Some(name) = expired.next().cloned() {
            self.free_name(&name);
        }
    }

    fn has_expired(&self, lease: usize, now: u64) -> bool {
        now >= self.renewed_at[lease] + LEASE_MS
    }

    fn has_name(&self, node: &Node) -> bool {
        self.contents().leases.get(&*node.name) == Some(&node.id())
    }

    pub(crate) fn revoke_lease(&mut self, node: &Node, now: u64) {
        if self.is_reachable(node, now) && self.has_name(node) {
            self.free_name(&node.name);
        }
    }

    fn is_reachable(&self, node: &Node, now: u64) -> bool {
        now >= self.paused_until && now >= node.cut_from_etcd_until
    }

    fn free_name(&mut self, name: &str) {
        let mut next = self.contents().clone();
        next.leases.remove(name);
        self.revisions.push(next);
    }

    /// One node's dealings with etcd in a tick. What etcd sends now arrives at `arrives_at`.
    pub(crate) fn serve(
        &mut self,
        node: &mut Node,
        now: u64,
        arrives_at: u64,
        random: &mut fastrand::Rng,
    ) {
        let is_cut = !self.is_reachable(node, now);
        node.session
            .lease
            .take_if(|&mut lease| !is_cut && self.has_expired(lease, now));
        if (is_cut || node.session.lease.is_none()) && node.session.watch.take().is_some() {
            node.driver.etcd_lost();
        }
        if is_cut || (node.session.watch.is_none() && random.u8(..RECONNECTS_ONE_IN) > 0) {
            return;
        }
        let last_seen = self.deliver_changes(node, now, arrives_at);
        let lease = self.renew_or_grant_lease(node, now);
        // This is stricter than the real compare-and-swap, which only makes a node retry.
        if last_seen == self.revision()
            && let Some(write) = node.driver.etcd_write()
        {
            self.write(write, &node.name, lease);
        }
    }

    fn renew_or_grant_lease(&mut self, node: &mut Node, now: u64) -> usize {
        let Some(lease) = node.session.lease else {
            self.renewed_at.push(now);
            return *node.session.lease.insert(self.renewed_at.len() - 1);
        };
        if now >= self.renewed_at[lease] + RENEW_INTERVAL_MS {
            self.renewed_at[lease] = now;
            if self.has_name(node) {
                node.last_renewal = now;
            }
            node.driver.lease_renewed(now);
        }
        lease
    }

    /// Returns the last revision that the node has seen.
    fn deliver_changes(&self, node: &mut Node, now: u64, arrives_at: u64) -> usize {
        let watch = node.session.watch.get_or_insert_with(|| {
            let mut events = Channel::default();
            events.send(self.revision(), now);
            Watch {
                events,
                last_sent: self.revision(),
                last_seen: self.revision(),
            }
        });
        while watch.last_sent < self.revision() {
            watch.last_sent += 1;
            watch.events.send(watch.last_sent, arrives_at);
        }
        while let Some(revision) = watch.events.receive(now) {
            let Contents { topology, leases } = self.revisions[revision].clone();
            node.driver.etcd_changed(topology, leases);
            watch.last_seen = revision;
        }
        watch.last_seen
    }

    fn write(&mut self, write: EtcdWrite, writer: &Name, lease: usize) {
        let mut next = self.contents().clone();
        match write {
            EtcdWrite::ClaimName(incarnation) => {
                next.leases.insert(writer.to_string(), incarnation);
                self.lease_of_name.insert(writer.to_string(), lease);
            }
            EtcdWrite::FreeName(name) => return self.free_name(&name),
            EtcdWrite::Topology(topology) => next.topology = topology,
        }
        self.revisions.push(next);
    }
}
