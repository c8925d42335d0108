//! The state machine's side of the links on which the node receives.

use std::rc::Rc;

use super::StateMachine;
use crate::holdings::Holding;
use crate::lifecycle::CaughtUp;
use crate::lineage::{Lineage, Position};
use crate::promotion::Promotion;
use crate::slot_set::SlotSet;
use crate::slot_table::{HandOverEnd, SlotState};
use crate::topology::{Epoch, IncarnationId};

/// Whether a node takes a copy of a slot.
pub(crate) enum CopyNeed {
    IfThereIsRoom,
    Declined,
    /// The two nodes disagree on the routes, or the node has yet to offer its own keys.
    Later,
}

/// What a slot's owner does with an offer.
pub(crate) enum OfferNeed {
    /// It has the data already.
    Nothing,
    Merge,
    /// It has yet to serve after a failover, and the offer is a fresher replica than its own.
    Replace(Position),
    /// It does not serve the slot yet.
    Later,
}

impl StateMachine {
    /// Whether a peer's records in a slot may replace this node's own. This fences off old owners.
    pub(crate) fn accepts(&self, peer: IncarnationId, slot: usize) -> bool {
        match self.slots.states()[slot] {
            SlotState::Awaiting { from, .. } => from == peer,
            SlotState::Elsewhere | SlotState::Releasing { .. } => {
                self.owner(slot) == Some(peer) && self.layout.is_needed_by(slot, self.incarnation())
            }
            SlotState::Serving | SlotState::Promoting { .. } => false,
        }
    }

    /// Judges a peer's request to send a copy of a slot. [`Self::copy_judged`] must follow.
    pub(crate) fn judge_copy(
        &mut self,
        peer: IncarnationId,
        slot: usize,
        lineage: &Lineage,
    ) -> CopyNeed {
        if self.serves(slot) {
            // The peer is releasing a slot that this node has taken over without it.
            return CopyNeed::Declined;
        }
        if !self.accepts(peer, slot) {
            return CopyNeed::Later;
        }
        match *self.holdings.get(slot) {
            Holding::Nothing => CopyNeed::IfThereIsRoom,
            Holding::Served(_) | Holding::Released { .. } => CopyNeed::Later,
            Holding::Replica { position, .. } if lineage.continues(position) => {
                CopyNeed::IfThereIsRoom
            }
            Holding::Replica { position, .. } => {
                self.holdings
                    .set(slot, Holding::Unconfirmed(Some(position)));
                CopyNeed::Later
            }
            Holding::Unconfirmed(Some(position)) if lineage.continues(position) => {
                self.holdings.set(slot, Holding::Nothing);
                CopyNeed::IfThereIsRoom
            }
            // The copy would overwrite keys that the peer cannot take. If this node is to own the
            // slot, it serves those, and the peer's are offered to it in turn.
            Holding::Unconfirmed(_) => {
                let is_owner = self.owner(slot) == Some(self.incarnation());
                if is_owner || self.holdings.stranded().contains(slot) {
                    CopyNeed::Declined
                } else {
                    CopyNeed::Later
                }
            }
        }
    }

    /// Takes the outcome of a whole request.
    pub(crate) fn copy_judged(
        &mut self,
        peer: IncarnationId,
        wanted: &SlotSet,
        without_room: &SlotSet,
    ) {
        if !wanted.is_clear() {
            self.lifecycle.member_fell_behind(peer);
        }
        self.declined_own_slots.difference_with(wanted);
        for slot in without_room.ones() {
            if self.is_to_own(slot) {
                self.declined_own_slots.insert(slot);
            }
        }
        self.holdings_changed();
    }

    pub(crate) fn lacks_room_for_own_slots(&self) -> bool {
        !self.declined_own_slots.is_clear()
    }

    /// The node has a complete copy of a slot.
    pub(crate) fn replica_completed(
        &mut self,
        slot: usize,
        lineage: Rc<Lineage>,
        position: Position,
    ) {
        self.holdings
            .set(slot, Holding::Replica { lineage, position });
    }

    /// The replicas in these slots have their owner's changes up to `at_ms`.
    pub(crate) fn replicas_advanced(&mut self, slots: &SlotSet, at_ms: u64) {
        self.holdings.advance(slots, at_ms);
    }

    /// A peer has released its slots. The node has all of those in `complete`.
    pub(crate) fn released(
        &mut self,
        by: IncarnationId,
        epoch: Epoch,
        complete: &SlotSet,
        now_ms: u64,
    ) {
        let end = HandOverEnd::Released { by, epoch };
        for slot in complete.ones() {
            if end.applies_to(self.slots.states()[slot]) {
                self.holdings.inherit(slot);
            }
        }
        self.finish_hand_overs(end, now_ms);
    }

    pub(crate) fn member_caught_up(&mut self, id: IncarnationId, report: CaughtUp) {
        self.lifecycle
            .member_caught_up(id, report, self.topology.epoch);
    }

    /// Judges an offer of a slot's keys. A snapshot's have no position.
    pub(crate) fn judge_offer(&self, slot: usize, offered: Option<Position>) -> OfferNeed {
        let holding = self.holdings.get(slot);
        if let SlotState::Promoting { from } = self.slots.states()[slot] {
            return match offered {
                Some(offered) if offered.writer == from && is_fresher(offered, holding) => {
                    OfferNeed::Replace(offered)
                }
                Some(_) | None => OfferNeed::Later,
            };
        }
        let Holding::Served(lineage) = holding else {
            return OfferNeed::Later;
        };
        match offered {
            Some(offered) if lineage.continues(offered) => OfferNeed::Nothing,
            Some(_) | None => OfferNeed::Merge,
        }
    }

    pub(crate) fn is_promoting(&self, slot: usize) -> bool {
        matches!(self.slots.states()[slot], SlotState::Promoting { .. })
    }

    pub(crate) fn promotion(&mut self) -> &mut Promotion {
        &mut self.promotion
    }

    /// The node has replaced its replica of a slot with a fresher one.
    pub(crate) fn replica_replaced(&mut self, slot: usize, position: Position) {
        let lineage = match self.holdings.get(slot) {
            Holding::Replica { lineage, .. } => lineage.clone(),
            Holding::Nothing
            | Holding::Served(_)
            | Holding::Released { .. }
            | Holding::Unconfirmed(_) => Rc::new(Lineage::new(position.lineage)),
        };
        self.replica_completed(slot, lineage, position);
    }
}

fn is_fresher(offered: Position, holding: &Holding) -> bool {
    match holding {
        Holding::Nothing => true,
        Holding::Replica { position, .. } => offered.is_fresher_than(*position),
        Holding::Served(_) | Holding::Released { .. } | Holding::Unconfirmed(_) => false,
    }
}
