//! The sliding log: each admitted hit counts for exactly one window.

use crate::meter::Meter;
use crate::{Limit, MAX_LOG_ENTRIES, MAX_USAGE, Time, Window};

/// Units that were recorded at one instant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LogEntry {
    /// When they were recorded.
    pub at: Time,
    /// How many there are.
    pub units: u64,
}

/// Storage for the entries of a log other than its newest, oldest first. The default is empty.
///
/// Methods that return a time are given `now`, so that an implementation may store short times.
pub trait History: Default {
    /// The number of entries.
    fn entry_count(&self) -> usize;

    /// The units of all entries together.
    fn units(&self) -> u64;

    /// Adds an entry that is no older than the others.
    fn push(&mut self, entry: LogEntry);

    /// Drops the entries that are a window old or older.
    fn drop_expired(&mut self, window: Window, now: Time);

    /// When the `nth` oldest unit was recorded, counting from 1, if there is such a unit.
    fn time_of_unit(&self, nth: u64, now: Time) -> Option<Time>;

    /// Drops all but the oldest `units` units. Then removes and returns the newest entry left.
    fn truncate_and_pop(&mut self, units: u64, now: Time) -> Option<LogEntry>;
}

/// The state of a `log` counter.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SlidingLog<H> {
    /// The newest entry, which has no units if the log is empty. It is kept apart from the others,
    /// so that a log of one entry needs no allocation.
    pub newest: LogEntry,
    /// The other entries.
    pub older: H,
}

impl<H: History> Meter for SlidingLog<H> {
    #[inline(always)]
    fn advance(&mut self, window: Window, now: Time) {
        if now >= self.expires_at(window) {
            *self = SlidingLog::default();
        } else {
            self.older.drop_expired(window, now);
        }
    }

    #[inline]
    fn used(&self, _: Window, _: Time) -> u64 {
        self.older.units() + self.newest.units
    }

    #[inline(always)]
    fn fits_at(&self, limit: &Limit, cost: u64, now: Time) -> Time {
        let window = limit.window();
        let excess = (self.used(window, now) + cost).saturating_sub(limit.capacity());
        if excess == 0 {
            return now;
        }
        // There is room once the oldest `excess` units have expired.
        let recorded_at = self
            .older
            .time_of_unit(excess, now)
            .unwrap_or(self.newest.at);
        Time(recorded_at.0 + window.micros())
    }

    #[inline(always)]
    fn add(&mut self, limit: &Limit, cost: u64, now: Time) {
        let cost = cost.min(MAX_USAGE - self.used(limit.window(), now));
        if cost == 0 {
            return;
        }
        // A full log adds to its newest entry and moves that to now, which errs toward denying.
        if self.newest.units > 0 && self.older.entry_count() + 1 < MAX_LOG_ENTRIES {
            self.older.push(self.newest);
            self.newest.units = 0;
        }
        self.newest.at = now;
        self.newest.units += cost;
    }

    fn refund(&mut self, limit: &Limit, cost: u64, now: Time) {
        if cost < self.newest.units {
            self.newest.units -= cost;
        } else {
            let kept = self.used(limit.window(), now).saturating_sub(cost);
            self.newest = self.older.truncate_and_pop(kept, now).unwrap_or_default();
        }
    }

    #[inline]
    fn expires_at(&self, window: Window) -> Time {
        if self.newest.units > 0 {
            Time(self.newest.at.0 + window.micros())
        } else {
            Time(0)
        }
    }
}
