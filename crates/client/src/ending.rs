//! The ways in which a reservation ends.

use crate::Request;

#[derive(Clone)]
pub(crate) enum Ending {
    /// Frees its places, and leaves its usage as charged.
    Settle,
    /// Frees its places, and gives these limits their true costs. They are all on its key.
    SettleWith(Request),
    /// Gives everything back.
    Cancel,
}
