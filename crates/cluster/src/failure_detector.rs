//! Decides which members are dead, from their leases in etcd and from this node's links to them.

use std::collections::BTreeMap;

use crate::contacts::{Contact, Contacts};
use crate::topology::{IncarnationId, Member, Phase, Topology};

/// How long a member may lack a lease before it is evicted. When etcd resumes after a pause, every
/// lease expires at once, and live nodes need time to get new ones.
const GRACE_MS: u64 = 1000;
/// How long it may if its process seems to have ended. A live node takes its name back sooner.
const GONE_GRACE_MS: u64 = 400;
/// The extra grace just after this node has reached etcd, since the others may still be connecting.
const RECONNECT_GRACE_MS: u64 = 2000;

/// The incarnation that holds each name's lease in etcd.
pub type Leases = BTreeMap<String, IncarnationId>;

/// Judges members by their leases. A node has one only while it can reach etcd and holds a lease
/// itself. Otherwise it could not tell another node's failure from its own.
pub(crate) struct FailureDetector {
    leases: Leases,
    /// Until then, a member's silence may come from this node's own links, which resume after etcd's.
    reconnecting_until_ms: u64,
    /// When the grace period starts for each member that has no lease. It may be in the future.
    grace_start_ms: BTreeMap<IncarnationId, u64>,
}

impl FailureDetector {
    /// For a node that has just reached etcd.
    pub(crate) fn new(leases: Leases, topology: &Topology, now_ms: u64) -> FailureDetector {
        let mut detector = FailureDetector {
            leases,
            reconnecting_until_ms: now_ms + RECONNECT_GRACE_MS,
            grace_start_ms: BTreeMap::new(),
        };
        detector.check_members(topology, now_ms + RECONNECT_GRACE_MS);
        detector
    }

    pub(crate) fn set_leases(&mut self, leases: Leases, topology: &Topology, now_ms: u64) {
        self.leases = leases;
        self.check_members(topology, now_ms);
    }

    /// Starts a grace period at `start_ms` for each member that has newly been found with no lease.
    pub(crate) fn check_members(&mut self, topology: &Topology, start_ms: u64) {
        let earlier = std::mem::take(&mut self.grace_start_ms);
        for member in &topology.members {
            if !member.holds_lease(&self.leases) {
                let id = member.incarnation;
                let start_ms = earlier.get(&id).copied().unwrap_or(start_ms);
                self.grace_start_ms.insert(id, start_ms);
            }
        }
    }

    /// The members that the node `me` should evict.
    pub(crate) fn dead_members(
        &self,
        topology: &Topology,
        me: &Member,
        contacts: &Contacts,
        now_ms: u64,
    ) -> Vec<IncarnationId> {
        topology
            .members
            .iter()
            .filter(|member| self.is_dead(member, me, contacts.get(member.incarnation), now_ms))
            .map(|member| member.incarnation)
            .collect()
    }

    pub(crate) fn has_lease(&self, member: &Member) -> bool {
        member.holds_lease(&self.leases)
    }

    fn is_dead(&self, member: &Member, me: &Member, contact: Contact, now_ms: u64) -> bool {
        let Some(&grace_start_ms) = self.grace_start_ms.get(&member.incarnation) else {
            return false;
        };
        if member.name == me.name {
            // The member is an earlier incarnation of this node.
            return true;
        }
        if self.leases.contains_key(&member.name) {
            // Another incarnation holds the name, so the member needs no grace. The wait after a
            // reconnect still applies, since a restored etcd may have brought back an old lease.
            return now_ms >= grace_start_ms;
        }
        if contact.seems_gone() {
            return now_ms >= grace_start_ms + GONE_GRACE_MS;
        }
        // A member that has lost only etcd goes on serving. One that has yet to join could not take
        // its turn, and would block the others.
        let is_serving = match member.phase {
            Phase::Active | Phase::Leaving | Phase::Left => contact.is_talking(),
            Phase::Restoring | Phase::Joining => false,
        };
        !is_serving && now_ms >= grace_start_ms.max(self.reconnecting_until_ms) + GRACE_MS
    }
}

impl Member {
    /// Whether this incarnation holds the lease on its name.
    pub fn holds_lease(&self, leases: &Leases) -> bool {
        leases.get(&self.name) == Some(&self.incarnation)
    }
}
