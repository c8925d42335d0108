//! What nodes tell each other on a link.
//!
//! A variant is sent as its position in its enum, so the order may never change. Nor may the order
//! of a struct's fields.

use serde::{Deserialize, Serialize};

use crate::lineage::{Lineage, Position};
use crate::topology::{Epoch, Topology};

/// What a node sends on the link that it dialled. A link delivers messages and records in order, or
/// it breaks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Message {
    /// The sender's topology. The receiver waits for its epoch before it reads on.
    Topology(Topology),
    /// A full copy of these slots begins.
    CopyBegin(Vec<u16>),
    /// The copy of these slots is complete. Any key in them that was not sent no longer exists.
    CopyEnd(Vec<u16>),
    /// The sender has stopped serving the slots that the receiver owns at this epoch, and has sent
    /// all their changes.
    Release(Epoch),
    /// The sender's peers have caught up at this epoch, so the turn holder may switch the topology.
    CaughtUp(Epoch),
    /// The sender has sent all the keys of an offer, which it began at this epoch.
    OfferEnd(Epoch),

    // The rest are new in version 2.
    /// Asks whether the receiver has room for a copy of some slots.
    CopyRequest(Inventory<Lineage>),
    /// Asks whether the receiver, as their owner, needs the sender's keys in some slots.
    OfferRequest(Inventory<Option<Position>>),
    /// The keys that the receiver has asked for follow.
    OfferBegin,
    /// The same as `CaughtUp`, but some peers had no room for some slots.
    CaughtUpWithoutRoom(Epoch),
}

/// What comes back on a link.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reply {
    /// Acknowledges [`Message::CopyEnd`].
    CopyAck,
    /// Acknowledges [`Message::Release`].
    ReleaseAck(Epoch),
    /// Acknowledges [`Message::OfferEnd`] in version 1.
    OfferAck(Epoch),
    /// The topology, for a node that is not a member of it or that has an older one.
    Topology(Topology),

    // The rest are new in version 2.
    /// Answers [`Message::CopyRequest`].
    CopyAnswer(Answer),
    /// Answers [`Message::OfferRequest`].
    OfferAnswer(Answer),
    /// Acknowledges [`Message::OfferEnd`], with the slots whose keys were all taken.
    OfferTaken(Vec<u16>),
}

/// Some slots that a node could send, grouped by where their data comes from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inventory<Origin> {
    /// The memory of an average key in the sender's store.
    pub bytes_per_key: u32,
    /// Each origin once.
    pub groups: Vec<Group<Origin>>,
}

/// The slots of an [`Inventory`] that have one origin.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Group<Origin> {
    /// Where their data comes from.
    pub origin: Origin,
    /// The slots.
    pub slots: Vec<SlotSize>,
}

/// How large a slot is at the sender.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SlotSize {
    /// The slot's number.
    pub slot: u16,
    /// How many keys it has.
    pub keys: u32,
}

/// The answer to a request. The sender asks again soon for any slot that is in none of the lists.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    /// The slots to send.
    pub wanted: Vec<u16>,
    /// The slots that the receiver has no room for.
    pub declined: Vec<u16>,
    /// The slots whose data the receiver has already.
    pub not_needed: Vec<u16>,
}
