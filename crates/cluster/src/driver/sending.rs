//! Sends peers the node's changes, its copies and its offers, and takes their replies.

use std::collections::BTreeMap;

use super::Driver;
use super::fault::LinkFault;
use super::inventory::inventory;
use super::outbound::Outbound;
use super::peer_writer::PeerWriter;
use super::transfers::TransferStep;
use crate::action::Action;
use crate::contacts::Contact;
use crate::holdings::Holding;
use crate::machine::StateMachine;
use crate::message::Message;
use crate::topology::IncarnationId;
use crate::wire::{Control, Frame, Purpose, Version};

impl Driver {
    /// The node has dialled a peer, and the two have agreed on a version of the protocol.
    pub fn link_up(&mut self, peer: IncarnationId, version: Version) {
        if !self.machine.peer_ids().any(|id| id == peer) {
            return;
        }
        self.outbound.insert(peer, Outbound::new(version));
        let contacts = &mut self.machine.contacts;
        contacts.update(peer, |contact| contact.dial_succeeded(version));
        self.machine.link_up(peer, version);
        self.run_machine();
    }

    /// The link to a peer has broken.
    pub fn link_down(&mut self, peer: IncarnationId) {
        let Some(link) = self.outbound.remove(&peer) else {
            return;
        };
        self.lags.link_lost(peer, &link, self.host.now_ms());
        self.machine.link_down(peer);
    }

    /// A peer's host has refused a connection, or another incarnation has answered there.
    pub fn dial_refused(&mut self, peer: IncarnationId) {
        self.machine.contacts.update(peer, Contact::dial_refused);
    }

    /// Fails if the link to a peer must be closed.
    pub fn check_link(&self, peer: IncarnationId) -> Result<(), LinkFault> {
        let link = self.outbound.get(&peer).ok_or(LinkFault::Obsolete)?;
        link.check(self.host.now_ms())
    }

    /// Takes the next frames to write to a peer.
    pub fn next_frames(&mut self, peer: IncarnationId) -> Option<Vec<u8>> {
        self.outbound.get_mut(&peer)?.queue.pop()
    }

    /// Takes a frame that has come back from a peer, without its length.
    pub fn receive_reply(&mut self, peer: IncarnationId, frame: &[u8]) -> Result<(), LinkFault> {
        let now_ms = self.host.now_ms();
        let link = self.outbound.get_mut(&peer).ok_or(LinkFault::Obsolete)?;
        self.machine.contacts.update(peer, Contact::reply_received);
        match Frame::parse(frame) {
            Some(Frame::Control(Control::Echo)) => link.heartbeats.answered(now_ms),
            Some(Frame::Control(Control::Reply(reply))) => {
                let unconfirmed = self.machine.holdings().unconfirmed().count_ones(..);
                self.machine.receive_reply(peer, reply, now_ms);
                if self.machine.holdings().unconfirmed().count_ones(..) < unconfirmed {
                    self.cleanup.schedule(now_ms);
                }
                self.run_machine();
            }
            Some(Frame::Control(Control::Message(_) | Control::Heartbeat { .. }))
            | Some(Frame::Records(..))
            | None => return Err(LinkFault::MalformedFrame),
        }
        Ok(())
    }

    /// Whether [`Driver::continue_transfer`] has work for a peer.
    pub fn is_transferring(&self, peer: IncarnationId) -> bool {
        let link = self.outbound.get(&peer);
        link.is_some_and(|link| !link.transfers.is_idle())
    }

    /// Queues one more shard of a copy or an offer. To bound the queue, call this only when
    /// [`Driver::next_frames`] has nothing.
    pub fn continue_transfer(&mut self, peer: IncarnationId) {
        let Some(link) = self.outbound.get_mut(&peer) else {
            return;
        };
        match link.transfers.next_step(self.host.store().shard_count()) {
            Some(TransferStep::CopyShard(shard)) => self.send_shard(peer, shard, Purpose::Replace),
            Some(TransferStep::OfferShard(shard)) => self.send_shard(peer, shard, Purpose::Offer),
            Some(TransferStep::EndCopy) => {
                self.machine.copy_sent(peer);
                self.run_machine();
            }
            Some(TransferStep::EndOffer) => {
                self.machine.offer_sent(peer);
                self.run_machine();
            }
            None => {}
        }
    }

    /// Sends each peer the changes so far. [`Driver::is_flushed`] says when they have arrived.
    pub fn start_flush(&mut self) {
        for link in self.outbound.values_mut() {
            link.heartbeats.make_due();
        }
        self.tick();
    }

    /// Whether every peer has applied all that was sent before its last heartbeat.
    pub fn is_flushed(&self) -> bool {
        let mut links = self.outbound.values();
        links.all(|link| link.heartbeats.are_all_answered())
    }

    /// Sends each peer the changes that it needs, and then a heartbeat if one is due.
    pub(super) fn flush(&mut self) {
        let now_ms = self.host.now_ms();
        let mut changes = writer_for_changes(&self.machine);
        let store = self.host.store();
        store.drain_changes(self.host.store_time(), &mut changes);
        send_records(&mut self.outbound, changes);
        for link in self.outbound.values_mut() {
            if link.heartbeats.is_due(now_ms) {
                link.send_heartbeat(now_ms, self.machine.topology().epoch);
            }
        }
    }

    pub(super) fn run_action(&mut self, peer: IncarnationId, action: Action) {
        let Some(link) = self.outbound.get_mut(&peer) else {
            return;
        };
        let store = self.host.store();
        let holdings = self.machine.holdings();
        match action {
            Action::Send(message) => link.send(message),
            Action::Flush => self.flush(),
            Action::Copy => link.transfers.start_copy(),
            Action::Offer => link.transfers.start_offer(),
            Action::RequestCopy(slots) => {
                let lineage_of = |slot| holdings.get(slot).lineage().cloned();
                link.send(Message::CopyRequest(inventory(store, &slots, lineage_of)));
            }
            Action::RequestOffer(slots) => {
                let position_of = |slot| match holdings.get(slot) {
                    Holding::Unconfirmed(position) => Some(*position),
                    Holding::Nothing
                    | Holding::Served(_)
                    | Holding::Released { .. }
                    | Holding::Replica { .. } => None,
                };
                link.send(Message::OfferRequest(inventory(store, &slots, position_of)));
            }
        }
    }

    /// Sends one peer a shard's part of a copy or an offer. The shard's pending changes go first.
    fn send_shard(&mut self, peer: IncarnationId, shard: usize, purpose: Purpose) {
        let Some(link) = self.machine.peers().link(peer) else {
            return;
        };
        let slots = match purpose {
            Purpose::Replace => link.slots_being_copied(),
            Purpose::Offer => link.slots_being_offered(),
        };
        let mut changes = writer_for_changes(&self.machine);
        let mut copy = PeerWriter::new(purpose);
        copy.add_peer(peer, link.version, slots);
        let store = self.host.store();
        store.copy_shard(shard, self.host.store_time(), &mut changes, &mut copy);
        send_records(&mut self.outbound, changes);
        send_records(&mut self.outbound, copy);
    }
}

fn writer_for_changes(machine: &StateMachine) -> PeerWriter<'_> {
    let mut writer = PeerWriter::new(Purpose::Replace);
    for (id, peer) in machine.peers().iter() {
        if let Some(link) = &peer.link {
            writer.add_peer(id, link.version, link.streamed());
        }
    }
    writer
}

fn send_records(links: &mut BTreeMap<IncarnationId, Outbound>, writer: PeerWriter) {
    for (peer, frames) in writer.into_frames() {
        if let Some(link) = links.get_mut(&peer) {
            link.queue.push(frames);
        }
    }
}
