//! What the state machine asks the driver to do on the link to a peer.

use crate::message::Message;
use crate::slot_set::SlotSet;

pub(crate) enum Action {
    Send(Message),
    /// Send every peer the changes that it needs.
    Flush,
    /// Send a `CopyRequest` for these slots.
    RequestCopy(SlotSet),
    /// Send every key in the slots being copied, and then call `copy_sent`.
    Copy,
    /// Send an `OfferRequest` for these slots.
    RequestOffer(SlotSet),
    /// Send every key in the slots being offered, and then call `offer_sent`.
    Offer,
}
