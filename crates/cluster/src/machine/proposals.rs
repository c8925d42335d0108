//! The changes to the topology that a node asks etcd for.

use std::collections::BTreeMap;

use super::Machine;
use crate::{Boot, MAX_MEMBERS, Member, Phase, Topology};

/// How long a member may lack a lease before it is given up for dead. When etcd comes back from a
/// pause, every lease lapses at once, and the living need time to get new ones.
const GRACE_MS: u64 = 1000;
/// Added for a node that has itself only just reached etcd, as the others may still be dialling.
const RETURN_GRACE_MS: u64 = 2000;

impl Machine {
    /// Takes etcd's list of the names that hold leases, or `None` if etcd is out of reach.
    pub fn see_leases(&mut self, leases: Option<BTreeMap<String, Boot>>, now: u64) {
        // Without a lease of its own, it is in no position to judge others.
        let leases = leases.filter(|leases| leases.get(&self.me.name) == Some(&self.me.boot));
        let has_returned = self.unleased_since.is_none();
        self.unleased_since = leases
            .as_ref()
            .map(|_| self.unleased_since.take().unwrap_or_default());
        self.leases = leases.unwrap_or_default();
        self.note_leases(if has_returned {
            now + RETURN_GRACE_MS
        } else {
            now
        });
    }

    pub(super) fn note_leases(&mut self, now: u64) {
        let Some(since) = &mut self.unleased_since else {
            return;
        };
        let unleased = self
            .topology
            .members
            .iter()
            .filter(|member| self.leases.get(&member.name) != Some(&member.boot));
        *since = unleased
            .map(|member| (member.boot, since.get(&member.boot).copied().unwrap_or(now)))
            .collect();
    }

    /// The next topology, if this node wants one. It must replace exactly the present one, and only
    /// if the leases of this node and of any that it drops are as they were last seen.
    pub fn proposal(&self, now: u64) -> Option<Topology> {
        let (topology, unleased_since) = (
            &self.topology,
            self.unleased_since
                .as_ref()
                .filter(|_| self.fate().is_none())?,
        );
        // A name that another boot now holds needs no grace, unless etcd may just have been restored.
        let is_replaced = |member: &Member, since: u64| {
            self.leases.contains_key(&member.name) && (now >= since || member.name == self.me.name)
        };
        let is_dead = |member: &Member| {
            unleased_since
                .get(&member.boot)
                .is_some_and(|since| now >= since + GRACE_MS || is_replaced(member, *since))
        };
        if topology.members.iter().any(is_dead) {
            return Some(topology.next(is_dead, None));
        }
        let is_me = |member: &Member| member.boot == self.me.boot;
        let become_ = |phase| {
            Some(topology.next(
                is_me,
                Some(Member {
                    phase,
                    ..self.me.clone()
                }),
            ))
        };
        let withdraw = || Some(topology.next(is_me, None));
        let others = || {
            topology
                .ring()
                .filter(|member| !is_me(member))
                .map(|member| member.boot)
        };
        let may_switch = topology.mover().is_some_and(is_me)
            && self.has_caught_up()
            && others().all(|other| self.ready_at.get(&other) == Some(&topology.epoch));
        let is_alone = others().next().is_none();
        match self.phase() {
            None => become_(self.me.phase).filter(|_| topology.members.len() < MAX_MEMBERS),
            Some(Phase::Restoring | Phase::Joining) if self.wants_to_leave => withdraw(),
            Some(Phase::Restoring | Phase::Joining) if is_alone => become_(Phase::Active),
            Some(Phase::Restoring)
                if others().all(|other| self.streams[&other].has_merged_at(topology.epoch)) =>
            {
                become_(Phase::Joining)
            }
            Some(Phase::Joining) if may_switch => become_(Phase::Active),
            Some(Phase::Joining) if self.yields_at == Some(topology.epoch) => {
                become_(Phase::Joining)
            }
            Some(Phase::Active) if self.wants_to_leave => become_(Phase::Leaving),
            // One that is restoring will soon join, and can then take the keys.
            Some(Phase::Leaving) if may_switch && is_alone => withdraw().filter(|_| {
                topology
                    .members
                    .iter()
                    .all(|member| member.phase != Phase::Restoring)
            }),
            Some(Phase::Leaving) if may_switch => become_(Phase::Left),
            Some(Phase::Left) if self.hand_over_until.is_none() => withdraw(),
            Some(_) => None,
        }
    }
}
