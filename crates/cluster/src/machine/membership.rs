//! The state machine's dealings with etcd: who is a member, and what this node proposes.

use super::StateMachine;
use crate::failure_detector::{FailureDetector, Leases};
use crate::lifecycle::ExitReason;
use crate::topology::{IncarnationId, Member, Phase, Topology};
use crate::wire::Version;

impl StateMachine {
    /// This node's id.
    pub fn incarnation(&self) -> IncarnationId {
        self.lifecycle.me.incarnation
    }

    pub(crate) fn me(&self) -> &Member {
        &self.lifecycle.me
    }

    /// The latest topology that the node knows.
    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    /// The node's phase, while it is a member.
    pub fn phase(&self) -> Option<Phase> {
        self.topology.phase_of(self.incarnation())
    }

    /// A member that is known to speak only version 1, and so cannot hold what later versions added.
    pub fn first_release_member(&self) -> Option<&Member> {
        let mut members = self.topology.members.iter();
        members.find(|member| self.contacts.get(member.incarnation).version == Some(Version::V1))
    }

    pub(crate) fn has_turn_to_join(&self) -> bool {
        let turn_holder = self.topology.turn_holder();
        turn_holder.is_some_and(|member| {
            member.incarnation == self.incarnation() && member.phase == Phase::Joining
        })
    }

    /// Takes the leases that etcd holds.
    pub(crate) fn set_leases(&mut self, leases: Leases, now_ms: u64) {
        for member in &self.topology.members {
            if !member.holds_lease(&leases) {
                self.contacts.update(member.incarnation, |contact| {
                    contact.has_been_challenged |= contact.seems_gone();
                });
            }
        }
        if !self.lifecycle.me.holds_lease(&leases) {
            self.failure_detector = None;
        } else if let Some(detector) = &mut self.failure_detector {
            detector.set_leases(leases, &self.topology, now_ms);
        } else {
            self.failure_detector = Some(FailureDetector::new(leases, &self.topology, now_ms));
        }
    }

    pub(crate) fn lease_renewed(&mut self, requested_at_ms: u64) {
        if self.failure_detector.is_some() {
            self.lease_renewed_at_ms = requested_at_ms;
        }
    }

    /// The node proposes nothing until it is given the leases again.
    pub(crate) fn etcd_lost(&mut self) {
        self.failure_detector = None;
    }

    /// Asks the node to hand its slots over and leave.
    pub(crate) fn leave(&mut self) {
        self.lifecycle.wants_to_leave = true;
        if self.phase().is_none() && self.exit_reason.is_none() {
            self.exit_reason = Some(ExitReason::Withdrawn);
        }
    }

    /// Lets the other joiners go first.
    pub(crate) fn yield_turn(&mut self) {
        self.lifecycle.yielded_at = Some(self.topology.epoch);
    }

    /// Why the node is no longer a member, once that is so.
    pub(crate) fn exit_reason(&self) -> Option<ExitReason> {
        self.exit_reason
    }

    /// How the leave has gone, if at most the last write to etcd is missing.
    pub(crate) fn outcome_of_leave(&self) -> Option<ExitReason> {
        self.lifecycle.outcome_of_leave(self.progress())
    }

    /// The next topology, if this node wants one.
    pub(crate) fn proposal(&self, now_ms: u64) -> Option<Topology> {
        let detector = self.failure_detector.as_ref()?;
        if self.exit_reason.is_some() {
            return None;
        }
        let me = &self.lifecycle.me;
        let dead = detector.dead_members(&self.topology, me, &self.contacts, now_ms);
        if !dead.is_empty() {
            return Some(self.topology.without(&dead));
        }
        self.lifecycle
            .next_step(&self.topology, self.progress(), now_ms)
    }

    /// A member that seems gone, though its lease has not expired. Freeing its name settles that
    /// sooner, since a live node takes its name back at once.
    pub(crate) fn member_to_challenge(&self) -> Option<&Member> {
        let detector = self.failure_detector.as_ref()?;
        self.topology.members.iter().find(|member| {
            let contact = self.contacts.get(member.incarnation);
            contact.seems_gone() && !contact.has_been_challenged && detector.has_lease(member)
        })
    }
}
