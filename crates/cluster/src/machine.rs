//! One node's part in the cluster, apart from its keys and its sockets.
//!
//! Replicas and hand-overs share one mechanism. An owner sends each slot to every member that needs
//! it, now or on the next ring: one full copy, and a stream of the keys that change.
//!
//! 1. Each member tells the turn holder when its peers have caught up.
//! 2. The turn holder switches the topology.
//! 3. An old owner stops serving the slots that moved, flushes their changes, and releases them.
//! 4. The new owner holds their commands until that release arrives.
//!
//! In a failover there is no release to wait for, and the freshest replica is served.

mod membership;
mod receiving;
mod routes;
mod sending;

pub(crate) use self::receiving::{CopyNeed, OfferNeed};
pub use self::routes::Route;
use crate::contacts::Contacts;
use crate::failure_detector::FailureDetector;
use crate::holdings::{Holdings, RouteChange};
use crate::layout::{Layout, RankNodes};
use crate::lifecycle::{ExitReason, Lifecycle, Progress};
use crate::lineage::LineageId;
use crate::peers::Peers;
use crate::promotion::Promotion;
use crate::slot_set::SlotSet;
use crate::slot_table::{HandOverEnd, SlotState, SlotTable};
use crate::topology::{IncarnationId, Member, Phase, Topology};

/// One node's part in the cluster. Times are milliseconds on any monotonic clock.
pub struct StateMachine {
    rank_nodes: RankNodes,
    topology: Topology,
    layout: Layout,
    lifecycle: Lifecycle,
    exit_reason: Option<ExitReason>,
    slots: SlotTable,
    holdings: Holdings,
    promotion: Promotion,
    peers: Peers,
    /// The slots that this node is to own, and has had no room for at this epoch.
    declined_own_slots: SlotSet,
    pub(crate) contacts: Contacts,
    failure_detector: Option<FailureDetector>,
    /// When the node last renewed the lease on its name.
    lease_renewed_at_ms: u64,
    routes_revision: u64,
}

impl StateMachine {
    /// A node that is not yet a member, with a snapshot's keys in the `restored` slots.
    pub(crate) fn new(me: Member, rank_nodes: RankNodes, restored: &SlotSet) -> StateMachine {
        let holdings = Holdings::new(restored.len(), restored);
        StateMachine::with_holdings(me, rank_nodes, holdings)
    }

    fn with_holdings(mut me: Member, rank_nodes: RankNodes, holdings: Holdings) -> StateMachine {
        let slot_count = holdings.unconfirmed().len();
        me.phase = if holdings.has_open_offers() {
            Phase::Restoring
        } else {
            Phase::Joining
        };
        StateMachine {
            rank_nodes,
            topology: Topology::default(),
            layout: Layout::default(),
            exit_reason: None,
            slots: SlotTable::new(slot_count),
            holdings,
            promotion: Promotion::default(),
            peers: Peers::new(me.incarnation),
            declined_own_slots: SlotSet::with_capacity(slot_count),
            lifecycle: Lifecycle::new(me),
            contacts: Contacts::default(),
            failure_detector: None,
            lease_renewed_at_ms: 0,
            routes_revision: 0,
        }
    }

    /// Starts again as a new incarnation, after an eviction. The node will offer all its keys back.
    pub(crate) fn rejoin(&mut self, incarnation: IncarnationId, now_ms: u64) {
        let me = Member {
            incarnation,
            ..self.lifecycle.me.clone()
        };
        let mut next = StateMachine::with_holdings(me, self.rank_nodes, self.holdings.clone());
        next.routes_revision = self.routes_revision;
        next.adopt(self.topology.clone(), now_ms);
        *self = next;
    }

    /// Takes a topology, if it is newer.
    pub(crate) fn adopt(&mut self, topology: Topology, now_ms: u64) {
        if topology.epoch <= self.topology.epoch || !topology.is_valid() {
            return;
        }
        let me = self.incarnation();
        let progress = self.progress();
        let has_missed_topology = topology.epoch > self.topology.epoch + 1;
        if has_missed_topology {
            // Under a topology that this node never saw, a peer may have dropped its copy.
            self.peers.forget_all_copies();
        }
        self.lifecycle.set_topology(&topology, progress, now_ms);
        if !topology.contains(me) && self.exit_reason.is_none() {
            self.exit_reason = self.lifecycle.exit_reason(&topology, progress);
        }
        self.peers.set_topology(&topology);
        self.contacts.set_topology(&topology);
        self.promotion.set_topology(&topology);
        if let Some(detector) = &mut self.failure_detector {
            detector.check_members(&topology, now_ms);
        }
        self.holdings.forget_declines();
        self.declined_own_slots.clear();

        let layout = Layout::new(&topology, self.rank_nodes);
        let old_layout = std::mem::replace(&mut self.layout, layout);
        self.topology = topology;
        self.slots
            .reassign(me, &self.topology, &old_layout, &self.layout, now_ms);
        self.wait_for_other_followers(&old_layout, now_ms);
        self.routes_changed(has_missed_topology, now_ms);
        self.peers.forget_declines();
    }

    fn wait_for_other_followers(&mut self, old_layout: &Layout, now_ms: u64) {
        let me = self.incarnation();
        for (slot, &state) in self.slots.states().iter().enumerate() {
            let Some(from) = old_layout.owner(slot) else {
                continue;
            };
            if state == (SlotState::Promoting { from }) {
                for follower in old_layout.other_followers(slot, me, &self.topology) {
                    self.promotion.wait_for(follower, now_ms);
                }
            }
        }
    }

    /// Ends the waits that are over, and queues what is due on each link. It follows every input.
    pub(crate) fn advance(&mut self, now_ms: u64) {
        if self.slots.has_timed_out(now_ms) {
            self.finish_hand_overs(HandOverEnd::TimedOut, now_ms);
        }
        if self.is_handing_over() && self.promotion.is_over(now_ms) {
            self.finish_hand_overs(HandOverEnd::Promoted, now_ms);
        }
        if !self.is_handing_over() {
            self.promotion = Promotion::default();
        }
        self.peers
            .queue_due_actions(&self.topology, &self.slots, now_ms);
    }

    fn finish_hand_overs(&mut self, end: HandOverEnd, now_ms: u64) {
        let has_changed = self.slots.finish_hand_overs(end);
        if has_changed {
            self.routes_changed(false, now_ms);
        }
    }

    fn routes_changed(&mut self, has_missed_topology: bool, now_ms: u64) {
        self.routes_revision += 1;
        // What an evicted node wrote after its last renewal is the loss that a failure may cause.
        let written_until_ms = match self.phase() {
            Some(_) => now_ms,
            None => self.lease_renewed_at_ms,
        };
        self.holdings.follow_routes(&RouteChange {
            slots: &self.slots,
            layout: &self.layout,
            new_lineage: LineageId {
                founder: self.incarnation(),
                epoch: self.topology.epoch,
            },
            written_until_ms,
            has_missed_topology,
        });
        self.peers.assign_slots(&self.slots, &self.layout);
        self.holdings_changed();
    }

    fn holdings_changed(&mut self) {
        self.drop_offers_that_cannot_be_judged();
        self.peers
            .assign_offers(self.holdings.unconfirmed(), &self.layout);
    }

    fn progress(&self) -> Progress {
        Progress {
            is_handing_over: self.is_handing_over(),
            peers_have_caught_up: self.peers.have_caught_up(&self.slots),
            peers_lack_room: self.peers.lack_room(),
            lacks_room_for_own_slots: self.lacks_room_for_own_slots(),
            has_open_offers: self.holdings.has_open_offers(),
            has_stranded_keys: !self.holdings.stranded().is_clear(),
        }
    }
}
