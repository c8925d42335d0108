//! The interface that every algorithm implements.

use crate::{Limit, Receipt, Time, Window};

/// The operations on an algorithm's state.
///
/// The caller runs `advance` for `now` before any other method. It never passes a limit of 0.
pub(crate) trait Meter {
    /// Forgets the usage that has expired by `now`.
    fn advance(&mut self, window: Window, now: Time);

    /// The whole units that count against the capacity.
    fn used(&self, window: Window, now: Time) -> u64;

    /// The first instant, from `now` on, with room for `cost`. The cost is within the capacity.
    fn fits_at(&self, limit: &Limit, cost: u64, now: Time) -> Time;

    /// Records `cost`, whether or not there is room.
    fn add(&mut self, limit: &Limit, cost: u64, now: Time);

    /// Gives back up to `cost` units.
    fn refund(&mut self, limit: &Limit, cost: u64, now: Time);

    /// Describes where the cost that was just added has gone.
    fn receipt(&self) -> Receipt;

    /// Gives back up to `units` of what one hit took, and nothing of any other hit's.
    ///
    /// A receipt from another algorithm gives nothing back.
    fn give_back(&mut self, receipt: Receipt, units: u64, window: Window, now: Time);

    /// When all usage has expired. For an unused state, this is not after now.
    fn expires_at(&self, window: Window) -> Time;
}
