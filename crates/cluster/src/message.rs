//! What nodes tell each other on a link.
//!
//! A variant is sent as its position in its enum, so the order may never change.

use serde::{Deserialize, Serialize};

use crate::topology::{Epoch, Topology};

/// What a node sends on the link that it dialled. A link delivers messages and records in order, or
/// it breaks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Message {
    /// The sender's topology. It precedes whatever depends on it, so a receiver is never behind.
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
    /// The sender has offered all the keys of its snapshot that the receiver owns at this epoch.
    OfferEnd(Epoch),
}

/// What comes back on a link.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reply {
    /// Acknowledges [`Message::CopyEnd`].
    CopyAck,
    /// Acknowledges [`Message::Release`].
    ReleaseAck(Epoch),
    /// Acknowledges [`Message::OfferEnd`].
    OfferAck(Epoch),
    /// The node that dialled is not a member of this topology.
    NotMember(Topology),
}
