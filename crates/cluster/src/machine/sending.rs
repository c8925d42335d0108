//! The state machine's side of the links on which the node sends.

use super::StateMachine;
use crate::action::Action;
use crate::holdings::Holding;
use crate::link::Link;
use crate::message::{Message, Reply};
use crate::peers::Peers;
use crate::slot_set::{self, SlotSet};
use crate::slot_table::HandOverEnd;
use crate::topology::IncarnationId;
use crate::wire::Version;

impl StateMachine {
    /// The members that the node should have links to.
    pub fn peer_ids(&self) -> impl Iterator<Item = IncarnationId> {
        self.peers.iter().map(|(id, _)| id)
    }

    pub(crate) fn peers(&self) -> &Peers {
        &self.peers
    }

    pub(crate) fn take_actions(&mut self) -> Vec<(IncarnationId, Action)> {
        self.peers.take_actions()
    }

    pub(crate) fn link_up(&mut self, peer: IncarnationId, version: Version) {
        let mut link = Link::new(version);
        link.send(Message::Topology(self.topology.clone()));
        self.peers.set_link(peer, Some(link));
        self.holdings_changed();
    }

    pub(crate) fn link_down(&mut self, peer: IncarnationId) {
        self.peers.set_link(peer, None);
    }

    /// The driver has sent the last key of a copy.
    pub(crate) fn copy_sent(&mut self, peer: IncarnationId) {
        if let Some(link) = self.peers.link_mut(peer) {
            link.copy_sent();
        }
    }

    /// The driver has sent the last key of an offer.
    pub(crate) fn offer_sent(&mut self, peer: IncarnationId) {
        if let Some(link) = self.peers.link_mut(peer) {
            link.offer_sent();
        }
    }

    /// Takes what came back on the link to a peer.
    pub(crate) fn receive_reply(&mut self, peer: IncarnationId, reply: Reply, now_ms: u64) {
        let Some(link) = self.peers.link_mut(peer) else {
            return;
        };
        match reply {
            Reply::Topology(topology) => self.adopt(topology, now_ms),
            Reply::CopyAnswer(answer) => link.copy_answered(&answer, now_ms),
            Reply::CopyAck => link.copy_acknowledged(),
            Reply::ReleaseAck(epoch) => {
                self.finish_hand_overs(HandOverEnd::Acknowledged { by: peer, epoch }, now_ms);
            }
            Reply::OfferAnswer(answer) => {
                if let Some(verdicts) = link.offer_answered(&answer, now_ms) {
                    self.holdings.strand(&verdicts.declined);
                    self.confirm(&verdicts.not_needed);
                }
            }
            Reply::OfferTaken(slots) => {
                let taken = link.offer_taken(&slots);
                self.confirm(&taken);
            }
            // The peer has taken all that it owned, and that is known only if no slot has moved.
            Reply::OfferAck(epoch) => {
                let offered = slot_set::to_numbers(link.slots_being_offered());
                let taken = link.offer_taken(&offered);
                if epoch == self.topology.epoch {
                    self.confirm(&taken);
                }
            }
        }
    }

    fn confirm(&mut self, slots: &SlotSet) {
        self.holdings.confirm(slots);
        self.holdings_changed();
    }

    /// An owner that speaks version 1 merges whatever it is offered, which would undo its resets.
    /// So it is offered only a snapshot's keys.
    pub(super) fn drop_offers_that_cannot_be_judged(&mut self) {
        let mut slots = self.holdings.unconfirmed().clone();
        slot_set::retain(&mut slots, |slot| {
            let link = self.owner(slot).and_then(|owner| self.peers.link(owner));
            link.is_some_and(|link| link.version == Version::V1)
                && matches!(self.holdings.get(slot), Holding::Unconfirmed(Some(_)))
        });
        self.holdings.confirm(&slots);
    }
}
