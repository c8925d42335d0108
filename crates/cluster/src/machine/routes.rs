//! What the state machine says of each slot.

use super::StateMachine;
use crate::holdings::Holdings;
use crate::slot_table::SlotState;
use crate::topology::{IncarnationId, Phase};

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

impl StateMachine {
    /// A number that changes whenever the topology or the routes do.
    pub(crate) fn routes_revision(&self) -> u64 {
        self.routes_revision
    }

    pub(crate) fn slot_count(&self) -> usize {
        self.slots.states().len()
    }

    pub(crate) fn holdings(&self) -> &Holdings {
        &self.holdings
    }

    /// A slot's owner.
    pub fn owner(&self, slot: usize) -> Option<IncarnationId> {
        self.layout.owner(slot)
    }

    /// Whether this node owns a slot, or will on the next ring.
    pub(crate) fn is_to_own(&self, slot: usize) -> bool {
        let me = Some(self.incarnation());
        self.layout.owner(slot) == me || self.layout.next_owner(slot) == me
    }

    /// What to do with a command on a slot.
    pub fn route(&self, slot: usize) -> Route {
        match self.slots.states()[slot] {
            SlotState::Serving => Route::Here,
            SlotState::Awaiting { .. }
            | SlotState::Promoting { .. }
            | SlotState::Releasing { .. } => Route::AwaitRoute,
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

    /// Whether the node serves a slot.
    pub fn serves(&self, slot: usize) -> bool {
        self.slots.states()[slot] == SlotState::Serving
    }

    /// Whether any slot is on its way to or from this node.
    pub fn is_handing_over(&self) -> bool {
        self.slots.is_handing_over()
    }

    /// Whether the node should keep its keys in a slot.
    pub(crate) fn keeps(&self, slot: usize) -> bool {
        let me = self.incarnation();
        // Until its turn comes, a joiner does not know which slots it will need.
        let knows_its_slots = self.topology.is_on_ring(me) || self.has_turn_to_join();
        !knows_its_slots
            || self.slots.states()[slot] != SlotState::Elsewhere
            || self.layout.is_needed_by(slot, me)
            || self.holdings.unconfirmed().contains(slot)
    }

    /// Whether the node serves its slots, and has passed on all that its peers have room for.
    pub(crate) fn is_steady(&self) -> bool {
        self.phase() == Some(Phase::Active)
            && !self.lifecycle.wants_to_leave
            && !self.is_handing_over()
            && !self.holdings.has_open_offers()
            && self.peers.iter().all(|(_, peer)| peer.has_its_replicas())
    }
}
