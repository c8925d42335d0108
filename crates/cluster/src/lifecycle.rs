//! Moves a node through its phases, from joining to leaving. `docs/cluster.md` draws them.

use std::collections::BTreeMap;

use crate::peers::Peers;
use crate::slot_table::SlotTable;
use crate::topology::{Epoch, IncarnationId, MAX_MEMBERS, Member, Phase, Topology};

/// Why a node is no longer a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitReason {
    /// The others took the node for dead. Its keys are stale, and it may rejoin only as a new
    /// incarnation.
    Evicted,
    /// The node has left, and others have all its keys.
    HandedOver,
    /// The node has left with its keys, since it had no slots or nobody to give them to.
    Withdrawn,
}

/// What decides a node's next phase.
pub(crate) struct Lifecycle {
    /// This node, with the phase that it enters the cluster in.
    pub(crate) me: Member,
    pub(crate) wants_to_leave: bool,
    /// The epoch at which the node offered to go behind the other joiners.
    pub(crate) yielded_at: Option<Epoch>,
    /// The node's phase in the last topology that had it.
    last_phase: Option<Phase>,
    /// The epoch of each member's latest `CaughtUp`.
    caught_up_at: BTreeMap<IncarnationId, Epoch>,
}

impl Lifecycle {
    pub(crate) fn new(me: Member) -> Lifecycle {
        Lifecycle {
            me,
            wants_to_leave: false,
            yielded_at: None,
            last_phase: None,
            caught_up_at: BTreeMap::new(),
        }
    }

    pub(crate) fn set_topology(&mut self, topology: &Topology) {
        if let Some(phase) = topology.phase_of(self.me.incarnation) {
            self.last_phase = Some(phase);
        }
        self.caught_up_at.retain(|id, _| topology.contains(*id));
    }

    pub(crate) fn member_caught_up(&mut self, id: IncarnationId, epoch: Epoch) {
        self.caught_up_at.insert(id, epoch);
    }

    pub(crate) fn exit_reason(&self, topology: &Topology) -> Option<ExitReason> {
        if topology.contains(self.me.incarnation) {
            return None;
        }
        let is_ring_empty = topology.ring().next().is_none();
        match self.last_phase {
            Some(Phase::Left) => Some(ExitReason::HandedOver),
            Some(Phase::Leaving) if is_ring_empty && self.wants_to_leave => {
                Some(ExitReason::Withdrawn)
            }
            Some(Phase::Active | Phase::Leaving) => Some(ExitReason::Evicted),
            Some(Phase::Restoring | Phase::Joining) | None if self.wants_to_leave => {
                Some(ExitReason::Withdrawn)
            }
            Some(Phase::Restoring | Phase::Joining) => Some(ExitReason::Evicted),
            None => None,
        }
    }

    pub(crate) fn rejoin_phase(&self) -> Phase {
        if self.last_phase == Some(Phase::Restoring) {
            Phase::Restoring
        } else {
            Phase::Joining
        }
    }

    /// The topology in which this node takes its next step, if that step is due.
    pub(crate) fn next_step(
        &self,
        topology: &Topology,
        peers: &Peers,
        slots: &SlotTable,
    ) -> Option<Topology> {
        let enter = |phase| Some(topology.with_member_in(&self.me, phase));
        let exit = || Some(topology.without(&[self.me.incarnation]));
        let Some(phase) = topology.phase_of(self.me.incarnation) else {
            if topology.members.len() >= MAX_MEMBERS {
                return None;
            }
            return enter(self.me.phase);
        };
        let is_alone = self.other_owners(topology).next().is_none();
        let may_switch = self.may_switch(topology, peers, slots);
        let has_yielded = self.yielded_at == Some(topology.epoch);
        match phase {
            Phase::Restoring | Phase::Joining if self.wants_to_leave => exit(),
            Phase::Restoring | Phase::Joining if is_alone => enter(Phase::Active),

            Phase::Restoring if self.is_snapshot_merged(topology, peers) => enter(Phase::Joining),
            Phase::Restoring => None,

            Phase::Joining if may_switch => enter(Phase::Active),
            // Entering the phase again puts this node behind the other joiners.
            Phase::Joining if has_yielded => enter(Phase::Joining),
            Phase::Joining => None,

            Phase::Active if self.wants_to_leave => enter(Phase::Leaving),
            Phase::Active => None,

            Phase::Leaving if !may_switch => None,
            Phase::Leaving if !is_alone => enter(Phase::Left),
            // A restoring member will soon join, and can then take the keys.
            Phase::Leaving if topology.first_in(Phase::Restoring).is_some() => None,
            Phase::Leaving => exit(),

            Phase::Left if slots.is_handing_over() => None,
            Phase::Left => exit(),
        }
    }

    /// Whether this node has the turn, and all members have what they need on the next ring.
    fn may_switch(&self, topology: &Topology, peers: &Peers, slots: &SlotTable) -> bool {
        let turn_holder = topology.turn_holder().map(|member| member.incarnation);
        turn_holder == Some(self.me.incarnation)
            && peers.have_caught_up(slots)
            && self
                .other_owners(topology)
                .all(|id| self.caught_up_at.get(&id) == Some(&topology.epoch))
    }

    fn is_snapshot_merged(&self, topology: &Topology, peers: &Peers) -> bool {
        self.other_owners(topology)
            .all(|id| peers.has_acknowledged_offer(id, topology.epoch))
    }

    fn other_owners(&self, topology: &Topology) -> impl Iterator<Item = IncarnationId> {
        topology
            .ring()
            .map(|member| member.incarnation)
            .filter(|id| *id != self.me.incarnation)
    }
}
