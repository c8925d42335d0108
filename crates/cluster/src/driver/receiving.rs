//! Applies the frames that peers send.

use tollgate_store::Store;

use super::Driver;
use super::fault::LinkFault;
use super::inbound::Inbound;
use super::room::Room;
use crate::contacts::Contact;
use crate::lifecycle::CaughtUp;
use crate::lineage::MAX_ANCESTORS;
use crate::message::{Inventory, Message, Reply};
use crate::slot_set::SlotSet;
use crate::topology::{Epoch, IncarnationId, Phase, Topology};
use crate::wire::{Control, Frame, MAX_CONTROL_BYTES, MAX_FRAME_BYTES, Purpose, Version};

/// What has become of a frame.
#[derive(Debug, PartialEq, Eq)]
pub enum Receipt {
    /// It has been applied. These bytes, if there are any, must be written back.
    Applied(Vec<u8>),
    /// It takes more work. Let other tasks run, and give it again.
    Busy,
    /// It must wait. Give it again after the driver's next input.
    Blocked,
}

impl Receipt {
    fn without_answer() -> Receipt {
        Receipt::Applied(Vec::new())
    }

    fn with_reply(reply: Reply) -> Receipt {
        Receipt::Applied(Control::Reply(reply).encode())
    }
}

impl Driver {
    /// A peer has opened a link, which replaces its older one.
    pub fn accept_link(&mut self, peer: IncarnationId, version: Version) {
        self.inbound_closed(peer);
        let link = Inbound::new(peer, version, self.machine.slot_count());
        self.inbound.insert(peer, link);
    }

    /// A peer's link has ended.
    pub fn inbound_closed(&mut self, peer: IncarnationId) {
        self.inbound.remove(&peer);
        self.machine.contacts.update(peer, Contact::inbound_closed);
        self.machine.promotion().end_fetch(peer, self.host.now_ms());
    }

    /// The longest frame to read next from a peer's link. Only keys make a frame large.
    pub fn max_frame_bytes(&self, peer: IncarnationId) -> usize {
        let Some(link) = self.inbound.get(&peer) else {
            return MAX_CONTROL_BYTES;
        };
        let offers_unasked = link.version == Version::V1
            && self.machine.topology().phase_of(peer) == Some(Phase::Restoring);
        if !link.has_agreed_to_keys && !offers_unasked {
            return MAX_CONTROL_BYTES;
        }
        // A key that is sent takes at most twice the memory that it takes in a store.
        let largest_key = self.host.store().max_bytes().saturating_mul(2);
        largest_key.clamp(MAX_CONTROL_BYTES, MAX_FRAME_BYTES)
    }

    /// Takes a frame from a peer's link, without its length.
    pub fn receive(&mut self, peer: IncarnationId, frame: &[u8]) -> Result<Receipt, LinkFault> {
        let frame = Frame::parse(frame).ok_or(LinkFault::MalformedFrame)?;
        let contacts = &mut self.machine.contacts;
        contacts.update(peer, Contact::frame_received);
        // A joiner hears from every owner before it serves, even from one that it cannot dial.
        if let Some(link) = self.inbound.get(&peer) {
            contacts.update(peer, |contact| contact.spoke_on_own_link(link.version));
        }
        let is_member = self.machine.topology().contains(peer);
        match frame {
            Frame::Control(Control::Reply(_)) => Err(LinkFault::MalformedFrame),
            Frame::Control(Control::Message(Message::Topology(topology))) => {
                self.receive_topology(peer, &topology)
            }
            Frame::Control(_) if !is_member => Ok(self.reply_with_topology()),
            Frame::Records(..) if !is_member => Ok(Receipt::without_answer()),
            Frame::Control(Control::Echo) => Ok(Receipt::Applied(Control::Echo.encode())),
            Frame::Control(Control::Heartbeat { at_ms, epoch }) => {
                self.receive_heartbeat(peer, at_ms, epoch)
            }
            Frame::Control(Control::Message(message)) => self.receive_message(peer, message),
            Frame::Records(purpose, bytes) => self.receive_records(peer, purpose, bytes),
        }
    }

    fn reply_with_topology(&self) -> Receipt {
        Receipt::with_reply(Reply::Topology(self.machine.topology().clone()))
    }

    /// A client that has the password can open a link too, so the topology on a link is never
    /// adopted. The node waits until etcd, or a member that it has dialled itself, has sent it.
    fn receive_topology(
        &mut self,
        peer: IncarnationId,
        topology: &Topology,
    ) -> Result<Receipt, LinkFault> {
        let link = self.inbound.get_mut(&peer).ok_or(LinkFault::Obsolete)?;
        if topology.epoch > self.machine.topology().epoch {
            let has_just_started = link.wait_for_topology(self.host.now_ms())?;
            if has_just_started && let Some(link) = self.outbound.get_mut(&peer) {
                link.heartbeats.make_due();
            }
            return Ok(Receipt::Blocked);
        }
        link.topology_arrived();
        if self.machine.topology().contains(peer) {
            return Ok(Receipt::without_answer());
        }
        Ok(self.reply_with_topology())
    }

    fn receive_heartbeat(
        &mut self,
        peer: IncarnationId,
        at_ms: u64,
        epoch: Epoch,
    ) -> Result<Receipt, LinkFault> {
        let link = self.inbound.get_mut(&peer).ok_or(LinkFault::Obsolete)?;
        link.copies.heartbeat(at_ms, &mut self.machine);
        let mut answer = Control::Echo.encode();
        let topology = self.machine.topology();
        if topology.epoch > epoch {
            answer.extend(Control::Reply(Reply::Topology(topology.clone())).encode());
        }
        Ok(Receipt::Applied(answer))
    }

    fn receive_records(
        &mut self,
        peer: IncarnationId,
        purpose: Purpose,
        bytes: &[u8],
    ) -> Result<Receipt, LinkFault> {
        let link = self.inbound.get_mut(&peer).ok_or(LinkFault::Obsolete)?;
        if purpose == Purpose::Offer && link.version == Version::V1 {
            if self.machine.is_handing_over() {
                return Ok(Receipt::Blocked);
            }
            link.offers.accept_unasked(&self.machine);
        }
        link.load(purpose, bytes, self.placement, &*self.host)?;
        Ok(Receipt::without_answer())
    }

    fn receive_message(
        &mut self,
        peer: IncarnationId,
        message: Message,
    ) -> Result<Receipt, LinkFault> {
        let link = self.inbound.get_mut(&peer).ok_or(LinkFault::Obsolete)?;
        if let Message::CopyBegin(slots) = &message {
            if link.version == Version::V1 {
                link.copies.accept_unasked(slots, &self.machine);
            }
            link.has_agreed_to_keys |= !link.copies.accepted.is_clear();
        }
        if !link.scan_before(&message, self.host.store()) {
            return Ok(Receipt::Busy);
        }
        // The link is taken out, so that the others' promises can be counted beside it.
        let mut link = self.inbound.remove(&peer).expect("it was just found");
        let reply = self.apply(peer, &mut link, message);
        self.inbound.insert(peer, link);
        self.run_machine();
        Ok(reply?.map_or_else(Receipt::without_answer, Receipt::with_reply))
    }

    fn apply(
        &mut self,
        peer: IncarnationId,
        link: &mut Inbound,
        message: Message,
    ) -> Result<Option<Reply>, LinkFault> {
        let now_ms = self.host.now_ms();
        let host = self.host.clone();
        let reply = match message {
            Message::Topology(_) | Message::CopyBegin(_) => None,
            Message::CopyRequest(request) => {
                let mut lineages = request.groups.iter().map(|group| &group.origin);
                if lineages.any(|lineage| lineage.ancestors.len() > MAX_ANCESTORS) {
                    return Err(LinkFault::MalformedFrame);
                }
                let promised_bytes = link.offers.promise.outstanding_bytes(host.store());
                let room = self.room_for(&request, promised_bytes, host.store())?;
                let expected = self.slots_accepted_from_others();
                let answer = link
                    .copies
                    .answer(request, &mut self.machine, room, &expected);
                Some(Reply::CopyAnswer(answer))
            }
            Message::CopyEnd(slots) => {
                link.copies.copy_ended(&slots, &mut self.machine);
                Some(Reply::CopyAck)
            }
            Message::Release(epoch) => {
                let complete = &link.copies.complete;
                self.machine.released(peer, epoch, complete, now_ms);
                Some(Reply::ReleaseAck(epoch))
            }
            Message::CaughtUp(epoch) | Message::CaughtUpWithoutRoom(epoch) => {
                let lacks_room = matches!(message, Message::CaughtUpWithoutRoom(_));
                let report = CaughtUp { epoch, lacks_room };
                self.machine.member_caught_up(peer, report);
                None
            }
            Message::OfferRequest(request) => {
                let promised_bytes = link.copies.promise.outstanding_bytes(host.store());
                let room = self.room_for(&request, promised_bytes, host.store())?;
                let answer = link
                    .offers
                    .answer(&request, &mut self.machine, room, now_ms);
                link.has_agreed_to_keys |= !answer.wanted.is_empty();
                Some(Reply::OfferAnswer(answer))
            }
            Message::OfferBegin => None,
            Message::OfferEnd(epoch) => {
                let taken = link.offers.offer_ended(&mut self.machine, now_ms);
                self.cleanup.schedule(now_ms);
                match link.version {
                    Version::V1 => Some(Reply::OfferAck(epoch)),
                    Version::V2 => Some(Reply::OfferTaken(taken)),
                }
            }
        };
        Ok(reply)
    }

    /// Checks a request, and finds the room that the other links and `promised_bytes` leave for it.
    fn room_for<'a, Origin>(
        &self,
        request: &Inventory<Origin>,
        mut promised_bytes: u64,
        store: &'a Store,
    ) -> Result<Room<'a>, LinkFault> {
        let slot_count = self.machine.slot_count();
        if request
            .sizes()
            .any(|size| usize::from(size.slot) >= slot_count)
        {
            return Err(LinkFault::MalformedFrame);
        }
        for link in self.inbound.values() {
            promised_bytes = promised_bytes.saturating_add(link.promised_bytes(store));
        }
        Ok(Room::new(store, promised_bytes, request))
    }

    fn slots_accepted_from_others(&self) -> SlotSet {
        let mut slots = SlotSet::new();
        for link in self.inbound.values() {
            slots.union_with(&link.copies.accepted);
        }
        slots
    }
}
