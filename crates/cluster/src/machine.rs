//! One node's part in the cluster, with no I/O and no clock.
//!
//! Replicas and hand-overs share one mechanism. An owner sends each slot to every member that needs
//! it, now or on the next ring: one full copy, and a stream of the keys that change.
//!
//! 1. Each member tells the turn holder when its peers have caught up.
//! 2. The turn holder switches the topology.
//! 3. An old owner stops serving the slots that moved, flushes their changes, and releases them.
//! 4. The new owner holds their commands until that release arrives.
//!
//! In a failover there is no release to wait for, and the follower serves what it has.

use fixedbitset::FixedBitSet as SlotSet;

use crate::action::Action;
use crate::failure_detector::{FailureDetector, Leases};
use crate::layout::{Layout, RankNodes};
use crate::lifecycle::{ExitReason, Lifecycle};
use crate::message::{Message, Reply};
use crate::peers::Peers;
use crate::slot_table::{HandOverEnd, SlotState, SlotTable};
use crate::topology::{Epoch, IncarnationId, Member, Phase, Topology};

/// What to do with a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// Run it.
    Here,
    /// Hold it until the routes change.
    AwaitRoute,
    /// Redirect it to this member.
    Moved(IncarnationId),
}

/// One node's part in the cluster. Times are milliseconds on any monotonic clock.
///
/// After each input, the driver must first put the [routes](Self::route) in force, and then carry
/// out the [actions](Self::next_action) in order.
pub struct StateMachine {
    rank_nodes: RankNodes,
    topology: Topology,
    layout: Layout,
    lifecycle: Lifecycle,
    slots: SlotTable,
    peers: Peers,
    failure_detector: Option<FailureDetector>,
    version: u64,
}

/// The inputs.
impl StateMachine {
    /// A node that is not yet a member. It will enter the cluster in `me.phase`.
    pub fn new(me: Member, rank_nodes: RankNodes) -> StateMachine {
        let slot_count = rank_nodes(&[&me.name], 1).len();
        StateMachine {
            rank_nodes,
            topology: Topology::default(),
            layout: Layout::default(),
            slots: SlotTable::new(slot_count),
            peers: Peers::new(me.incarnation, slot_count),
            lifecycle: Lifecycle::new(me),
            failure_detector: None,
            version: 0,
        }
    }

    /// Takes a topology from etcd or from a peer, if it is newer.
    pub fn adopt(&mut self, topology: Topology, now_ms: u64) {
        if topology.epoch <= self.topology.epoch || !topology.is_valid() {
            return;
        }
        if topology.epoch > self.topology.epoch + 1 {
            // Under a topology that this node never saw, a peer may have dropped its copy.
            self.peers.forget_all_copies();
        }
        let me = self.incarnation();
        let layout = Layout::new(&topology, self.rank_nodes);
        self.slots
            .reassign(me, &topology, &self.layout, &layout, now_ms);
        self.lifecycle.set_topology(&topology);
        self.peers.set_topology(&topology);
        if let Some(detector) = &mut self.failure_detector {
            detector.check_members(&topology, now_ms);
        }
        self.layout = layout;
        self.topology = topology;
        self.routes_changed();
    }

    /// Takes the leases that etcd holds.
    pub fn set_leases(&mut self, leases: Leases, now_ms: u64) {
        if !self.lifecycle.me.holds_lease(&leases) {
            self.failure_detector = None;
        } else if let Some(detector) = &mut self.failure_detector {
            detector.set_leases(leases, &self.topology, now_ms);
        } else {
            self.failure_detector = Some(FailureDetector::new(leases, &self.topology, now_ms));
        }
    }

    /// etcd is unreachable. The node proposes nothing until it is given the leases again.
    pub fn etcd_lost(&mut self) {
        self.failure_detector = None;
    }

    /// Takes a peer's message. The driver must first deal with the keys that the message is about.
    pub fn receive(&mut self, from: IncarnationId, message: Message, now_ms: u64) -> Option<Reply> {
        match message {
            Message::Topology(topology) => {
                self.adopt(topology, now_ms);
                self.reply_to_non_member(from)
            }
            _ if !self.topology.contains(from) => self.reply_to_non_member(from),
            Message::CopyBegin(_) => None,
            Message::CopyEnd(_) => Some(Reply::CopyAck),
            Message::Release(epoch) => {
                self.finish_hand_overs(HandOverEnd::Released { by: from, epoch });
                Some(Reply::ReleaseAck(epoch))
            }
            Message::CaughtUp(epoch) => {
                self.lifecycle.member_caught_up(from, epoch);
                None
            }
            Message::OfferEnd(epoch) => Some(Reply::OfferAck(epoch)),
        }
    }

    /// Takes what came back on the link to a peer.
    pub fn receive_reply(&mut self, peer: IncarnationId, reply: Reply, now_ms: u64) {
        match reply {
            Reply::CopyAck => self.peers.copy_acknowledged(peer),
            Reply::ReleaseAck(epoch) => {
                self.finish_hand_overs(HandOverEnd::Acknowledged { by: peer, epoch });
            }
            Reply::OfferAck(epoch) => self.peers.offer_acknowledged(peer, epoch),
            Reply::NotMember(topology) => self.adopt(topology, now_ms),
        }
        self.queue_due_actions();
    }

    /// The driver has made a link to a peer.
    pub fn link_up(&mut self, peer: IncarnationId) {
        self.peers.link_up(peer, &self.topology);
        self.queue_due_actions();
    }

    /// The link to a peer has broken.
    pub fn link_down(&mut self, peer: IncarnationId) {
        self.peers.link_down(peer);
    }

    /// The driver has sent the last key of a copy.
    pub fn copy_sent(&mut self, peer: IncarnationId) {
        self.peers.copy_sent(peer);
        self.queue_due_actions();
    }

    /// The driver has sent the last key of an offer.
    pub fn offer_sent(&mut self, peer: IncarnationId, epoch: Epoch) {
        self.peers.send(peer, Message::OfferEnd(epoch));
    }

    /// Asks the node to hand its slots over and leave.
    pub fn leave(&mut self) {
        self.lifecycle.wants_to_leave = true;
    }

    /// Lets the other joiners go first.
    pub fn yield_turn(&mut self) {
        self.lifecycle.yielded_at = Some(self.topology.epoch);
    }

    /// Lets time pass.
    pub fn tick(&mut self, now_ms: u64) {
        if self.slots.has_timed_out(now_ms) {
            self.finish_hand_overs(HandOverEnd::TimedOut);
        }
    }

    fn finish_hand_overs(&mut self, end: HandOverEnd) {
        let has_changed = self.slots.finish_hand_overs(end);
        if has_changed {
            self.routes_changed();
        }
    }

    fn routes_changed(&mut self) {
        self.version += 1;
        self.peers.assign_slots(&self.slots, &self.layout);
        self.queue_due_actions();
    }

    fn queue_due_actions(&mut self) {
        self.peers.queue_due_actions(&self.topology, &self.slots);
    }
}

/// The outputs.
impl StateMachine {
    /// The next thing for the driver to do.
    pub fn next_action(&mut self) -> Option<Action> {
        self.peers.next_action()
    }

    /// The next topology, if this node wants one.
    ///
    /// The driver must write it by compare-and-swap. The write may succeed only if the topology,
    /// this node's lease and the leases of any removed members are as the machine last saw them.
    pub fn proposal(&self, now_ms: u64) -> Option<Topology> {
        let detector = self.failure_detector.as_ref()?;
        if self.exit_reason().is_some() {
            return None;
        }
        let dead = detector.dead_members(&self.topology, &self.lifecycle.me, now_ms);
        if !dead.is_empty() {
            return Some(self.topology.without(&dead));
        }
        self.lifecycle
            .next_step(&self.topology, &self.peers, &self.slots)
    }

    /// This node's id.
    pub fn incarnation(&self) -> IncarnationId {
        self.lifecycle.me.incarnation
    }

    /// The latest topology that the node knows.
    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    /// The node's phase, while it is a member.
    pub fn phase(&self) -> Option<Phase> {
        self.topology.phase_of(self.incarnation())
    }

    /// A number that changes whenever the topology or the routes do.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// A slot's owner.
    pub fn owner(&self, slot: usize) -> Option<IncarnationId> {
        self.layout.owner(slot)
    }

    /// What to do with a command on a slot.
    pub fn route(&self, slot: usize) -> Route {
        match self.slots.states()[slot] {
            SlotState::Serving => Route::Here,
            SlotState::Awaiting { .. } | SlotState::Releasing { .. } => Route::AwaitRoute,
            SlotState::Elsewhere => self.redirect(slot),
        }
    }

    fn redirect(&self, slot: usize) -> Route {
        let Some(owner) = self.owner(slot).and_then(|id| self.topology.member(id)) else {
            return Route::AwaitRoute;
        };
        // A redirect to an earlier incarnation of this node would only come back.
        if owner.address == self.lifecycle.me.address {
            return Route::AwaitRoute;
        }
        Route::Moved(owner.incarnation)
    }

    /// Whether the node serves a slot. Only then may it merge offered keys into the slot.
    pub fn serves(&self, slot: usize) -> bool {
        self.slots.states()[slot] == SlotState::Serving
    }

    /// Whether the node should keep its keys in a slot.
    pub fn keeps(&self, slot: usize) -> bool {
        let me = self.incarnation();
        // Off the ring a node keeps every key, since it may yet have to start the cluster with them.
        !self.topology.is_on_ring(me)
            || self.slots.states()[slot] != SlotState::Elsewhere
            || self.layout.members_needing(slot).any(|id| id == me)
    }

    /// Whether a peer's records in a slot replace this node's own. This fences off old owners.
    pub fn accepts(&self, peer: IncarnationId, slot: usize) -> bool {
        match self.slots.states().get(slot) {
            Some(SlotState::Awaiting { from, .. }) => *from == peer,
            Some(SlotState::Elsewhere | SlotState::Releasing { .. }) => {
                self.owner(slot) == Some(peer) && self.keeps(slot)
            }
            Some(SlotState::Serving) | None => false,
        }
    }

    /// Whether any slot is on its way to or from this node. Offered keys must wait until none is.
    pub fn is_handing_over(&self) -> bool {
        self.slots.is_handing_over()
    }

    /// Whether the node serves its slots, and their followers have caught up.
    pub fn is_ready(&self) -> bool {
        let is_steady = self.phase() == Some(Phase::Active)
            && !self.lifecycle.wants_to_leave
            && !self.is_handing_over();
        let mut served = (0..self.slots.states().len()).filter(|slot| self.serves(*slot));
        is_steady && served.all(|slot| self.is_replicated(slot))
    }

    fn is_replicated(&self, slot: usize) -> bool {
        self.layout
            .followers(slot)
            .all(|follower| self.peers.has_acknowledged_copy(follower, slot))
    }

    /// Why the node is no longer a member, once that is so.
    pub fn exit_reason(&self) -> Option<ExitReason> {
        self.lifecycle.exit_reason(&self.topology)
    }

    /// The phase to rejoin in after an eviction. The node keeps its keys only if it is `Restoring`.
    pub fn rejoin_phase(&self) -> Phase {
        self.lifecycle.rejoin_phase()
    }

    /// The reply for a peer that is not a member. It tells a partitioned node of its eviction.
    pub fn reply_to_non_member(&self, peer: IncarnationId) -> Option<Reply> {
        if self.topology.contains(peer) {
            return None;
        }
        Some(Reply::NotMember(self.topology.clone()))
    }

    /// The members that the node should have links to.
    pub fn peers(&self) -> impl Iterator<Item = IncarnationId> {
        self.peers.ids()
    }

    /// Whether a peer needs any slot from this node.
    pub fn is_followed_by(&self, peer: IncarnationId) -> bool {
        self.peers.needs_any_slot(peer)
    }

    /// The slots whose changes go to a peer, if it is connected.
    pub fn streamed_slots(&self, peer: IncarnationId) -> Option<&SlotSet> {
        self.peers.streamed_slots(peer)
    }

    /// The slots of the copy under way to a peer.
    pub fn slots_being_copied(&self, peer: IncarnationId) -> Option<&SlotSet> {
        self.peers.slots_being_copied(peer)
    }
}
