//! What the state machine asks its driver to do.

use crate::message::Message;
use crate::topology::{Epoch, IncarnationId};

/// A step for the driver to carry out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Send a message.
    Send {
        /// The receiver.
        peer: IncarnationId,
        /// What to send.
        message: Message,
    },
    /// Send each peer the changes to its [streamed slots](crate::StateMachine::streamed_slots).
    Flush,
    /// Send a peer every key in the [slots being copied](crate::StateMachine::slots_being_copied),
    /// and then call [`copy_sent`](crate::StateMachine::copy_sent).
    Copy {
        /// The receiver.
        peer: IncarnationId,
    },
    /// Offer a peer every key in the slots that it [owns](crate::StateMachine::owner), and then call
    /// [`offer_sent`](crate::StateMachine::offer_sent). This replaces any offer under way.
    Offer {
        /// The receiver.
        peer: IncarnationId,
        /// The epoch to give to `offer_sent`.
        epoch: Epoch,
    },
}
