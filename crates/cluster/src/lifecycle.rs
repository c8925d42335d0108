//! Moves a node through its phases, from joining to leaving. `docs/cluster-design.md` draws them.

use std::collections::BTreeMap;

use crate::topology::{Epoch, IncarnationId, MAX_MEMBERS, Member, Phase, Topology};

/// How long after the last change a leaver waits, in case the whole cluster is being stopped.
const WHOLE_STOP_WAIT_MS: u64 = 500;
/// How long it waits if some node has no room, since the cleanup after a change frees some.
const ROOM_WAIT_MS: u64 = 3000;

/// Why a node is no longer a member. It keeps its keys unless it has handed them over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitReason {
    /// The node has left, and others have all its keys.
    HandedOver,
    /// The node has left, and the others had no room for some of its keys or their replicas.
    NoRoom,
    /// The node had no slots, or the whole cluster is stopping.
    Withdrawn,
    /// The others took the node for dead. It may rejoin only as a new incarnation.
    Evicted,
    /// The node could not leave in time.
    TimedOut,
}

/// How far the node has got with moving keys.
#[derive(Clone, Copy)]
pub(crate) struct Progress {
    pub(crate) is_handing_over: bool,
    /// Whether every peer has all that it needs from this node, and has room for.
    pub(crate) peers_have_caught_up: bool,
    pub(crate) peers_lack_room: bool,
    /// Whether this node has declined a slot that it is to own.
    pub(crate) lacks_room_for_own_slots: bool,
    /// Whether an owner has yet to take or decline some unconfirmed keys.
    pub(crate) has_open_offers: bool,
    /// Whether an owner has declined some.
    pub(crate) has_stranded_keys: bool,
}

/// A member's word that its peers have caught up.
#[derive(Clone, Copy)]
pub(crate) struct CaughtUp {
    pub(crate) epoch: Epoch,
    pub(crate) lacks_room: bool,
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
    topology_changed_at_ms: u64,
    /// Each member's latest word at the present epoch.
    caught_up: BTreeMap<IncarnationId, CaughtUp>,
    /// Whether some node lacked room when this one went off the ring.
    has_left_without_room: bool,
}

impl Lifecycle {
    pub(crate) fn new(me: Member) -> Lifecycle {
        Lifecycle {
            me,
            wants_to_leave: false,
            yielded_at: None,
            last_phase: None,
            topology_changed_at_ms: 0,
            caught_up: BTreeMap::new(),
            has_left_without_room: false,
        }
    }

    /// `progress` is as it was under the previous topology.
    pub(crate) fn set_topology(&mut self, topology: &Topology, progress: Progress, now_ms: u64) {
        if self.last_phase == Some(Phase::Leaving) {
            self.has_left_without_room = self.any_node_lacks_room(progress);
        }
        if let Some(phase) = topology.phase_of(self.me.incarnation) {
            self.last_phase = Some(phase);
        }
        self.topology_changed_at_ms = now_ms;
        self.caught_up.clear();
    }

    pub(crate) fn member_caught_up(&mut self, id: IncarnationId, report: CaughtUp, epoch: Epoch) {
        if report.epoch == epoch {
            self.caught_up.insert(id, report);
        }
    }

    /// A member is to send this node another copy, so it has not caught up after all.
    pub(crate) fn member_fell_behind(&mut self, id: IncarnationId) {
        self.caught_up.remove(&id);
    }

    fn any_node_lacks_room(&self, progress: Progress) -> bool {
        progress.peers_lack_room || self.caught_up.values().any(|report| report.lacks_room)
    }

    /// Why the node is not in `topology`, if it has been a member or no longer wants to be one.
    /// `progress` is as it was while the node was a member.
    pub(crate) fn exit_reason(
        &self,
        topology: &Topology,
        progress: Progress,
    ) -> Option<ExitReason> {
        let is_ring_empty = topology.ring().next().is_none();
        match self.last_phase {
            Some(Phase::Left) => self
                .outcome_of_leave(progress)
                .or(Some(ExitReason::Evicted)),
            Some(Phase::Active | Phase::Leaving) if is_ring_empty && self.wants_to_leave => {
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

    /// How the leave has gone, once the node is off the ring and has nothing more to send.
    pub(crate) fn outcome_of_leave(&self, progress: Progress) -> Option<ExitReason> {
        let is_sending = progress.is_handing_over || progress.has_open_offers;
        if self.last_phase != Some(Phase::Left) || is_sending {
            return None;
        }
        if self.has_left_without_room || progress.has_stranded_keys {
            return Some(ExitReason::NoRoom);
        }
        Some(ExitReason::HandedOver)
    }

    /// The topology in which this node takes its next step, if that step is due.
    pub(crate) fn next_step(
        &self,
        topology: &Topology,
        progress: Progress,
        now_ms: u64,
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
        let has_yielded = self.yielded_at == Some(topology.epoch);
        match phase {
            Phase::Restoring | Phase::Joining if self.wants_to_leave => exit(),
            Phase::Restoring | Phase::Joining if is_alone => enter(Phase::Active),

            Phase::Restoring if progress.has_open_offers => None,
            Phase::Restoring => enter(Phase::Joining),

            Phase::Joining if self.may_join(topology, progress) => enter(Phase::Active),
            // Entering the phase again puts this node behind the other joiners.
            Phase::Joining if has_yielded => enter(Phase::Joining),
            Phase::Joining => None,

            Phase::Active if self.wants_to_leave => enter(Phase::Leaving),
            Phase::Active => None,

            // Hand-overs would only pile every key onto the last node to stop.
            Phase::Leaving if topology.are_all_leaving() => Some(topology.without_members()),
            Phase::Leaving if !is_alone && self.may_leave(topology, progress, now_ms) => {
                enter(Phase::Left)
            }
            Phase::Leaving => None,

            Phase::Left if self.outcome_of_leave(progress).is_some() => exit(),
            Phase::Left => None,
        }
    }

    /// A joiner waits until it has room for its slots. The exception is one that is full of
    /// stranded keys, because taking its slots is how those keys get served.
    fn may_join(&self, topology: &Topology, progress: Progress) -> bool {
        let has_room = !progress.lacks_room_for_own_slots || progress.has_stranded_keys;
        has_room && self.may_switch(topology, progress)
    }

    fn may_leave(&self, topology: &Topology, progress: Progress, now_ms: u64) -> bool {
        let wait_ms = if self.any_node_lacks_room(progress) {
            ROOM_WAIT_MS
        } else {
            WHOLE_STOP_WAIT_MS
        };
        now_ms >= self.topology_changed_at_ms + wait_ms && self.may_switch(topology, progress)
    }

    /// Whether this node has the turn, and all members have what they need on the next ring.
    fn may_switch(&self, topology: &Topology, progress: Progress) -> bool {
        let turn_holder = topology.turn_holder().map(|member| member.incarnation);
        let mut other_owners = self.other_owners(topology);
        turn_holder == Some(self.me.incarnation)
            && progress.peers_have_caught_up
            && other_owners.all(|id| self.caught_up.contains_key(&id))
    }

    fn other_owners(&self, topology: &Topology) -> impl Iterator<Item = IncarnationId> {
        topology
            .ring()
            .map(|member| member.incarnation)
            .filter(|id| *id != self.me.incarnation)
    }
}
