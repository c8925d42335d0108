//! The storage that `log` and `concurrent` counters need, which the caller provides.

use crate::{Limit, Time};

/// Entries of some units each, in the order in which they expire.
pub trait Entries {
    /// The units of all entries together.
    fn units(&self) -> u64;

    /// Drops the entries that expire at `now` or earlier.
    fn drop_expired(&mut self, now: Time);

    /// When the `nth` unit to expire does. `nth` is from 1 to the number of units.
    fn expiry_of_unit(&self, nth: u64) -> Time;

    /// When the last entry expires, or `Time(0)` if there is none.
    fn last_expiry(&self) -> Time;

    /// Adds an entry. A log's expires no sooner than the others.
    ///
    /// A log that is full moves the units of its newest entry to the new one, which errs toward
    /// denying.
    fn add(&mut self, expires_at: Time, units: u64);

    /// Removes up to `units` units, from the last entry backward.
    fn remove_newest(&mut self, units: u64);

    /// The id of a log's newest entry. No other entry of the log ever has it.
    fn newest_id(&self) -> u64;

    /// Removes up to `units` units from one entry, if it is still there.
    ///
    /// The places of a `concurrent` counter have the time at which they lapse as their id.
    fn remove(&mut self, id: u64, units: u64);
}

/// The first instant, from `now` on, at which enough entries have expired for `cost` to fit.
#[inline(always)]
pub(crate) fn fits_at(entries: &impl Entries, limit: &Limit, cost: u64, now: Time) -> Time {
    let excess = (entries.units() + cost).saturating_sub(limit.capacity());
    if excess == 0 {
        return now;
    }
    entries.expiry_of_unit(excess)
}
