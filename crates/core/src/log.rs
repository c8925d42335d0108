//! The sliding log: each admitted hit counts for exactly one window.

mod history;

pub use self::history::History;
use crate::counter::Meter;
use crate::{Limit, MAX_LOG_ENTRIES, MAX_USAGE, Time, Window};

/// The newest entry stands apart, so that a log of one entry needs no allocation.
#[derive(Clone, Debug, Default)]
pub(crate) struct Log {
    pub(crate) newest_at: Time,
    /// Zero when the log is empty.
    pub(crate) newest_units: u64,
    pub(crate) older: History,
}

impl Meter for Log {
    #[inline(always)]
    fn advance(&mut self, window: Window, now: Time) {
        if now >= self.expires_at(window) {
            *self = Log::default();
        } else {
            self.older.drop_aged(window, now);
        }
    }

    #[inline(always)]
    fn used(&self, _: Window, _: Time) -> u64 {
        self.older.units() + self.newest_units
    }

    #[inline(always)]
    fn fits_at(&self, limit: &Limit, cost: u64, now: Time) -> Time {
        match (self.used(limit.window(), now) + cost).saturating_sub(limit.capacity()) {
            0 => now,
            excess => {
                let last_to_go = self
                    .older
                    .time_of_unit(excess, now)
                    .unwrap_or(self.newest_at);
                Time(last_to_go.0 + limit.window().micros())
            }
        }
    }

    #[inline(always)]
    fn add(&mut self, limit: &Limit, cost: u64, now: Time) {
        let cost = cost.min(MAX_USAGE - self.used(limit.window(), now));
        if cost == 0 {
            return;
        }
        // A full log moves its newest entry to now instead, which errs toward denying.
        if self.newest_units > 0 && self.older.len() + 1 < MAX_LOG_ENTRIES {
            self.older.push(self.newest_at, self.newest_units);
            self.newest_units = 0;
        }
        self.newest_at = now;
        self.newest_units += cost;
    }

    fn refund(&mut self, limit: &Limit, cost: u64, now: Time) {
        if cost < self.newest_units {
            self.newest_units -= cost;
        } else {
            let kept = self.used(limit.window(), now).saturating_sub(cost);
            (self.newest_at, self.newest_units) =
                self.older.cut_at_unit(kept, now).unwrap_or_default();
        }
    }

    #[inline(always)]
    fn expires_at(&self, window: Window) -> Time {
        if self.newest_units > 0 {
            Time(self.newest_at.0 + window.micros())
        } else {
            Time(0)
        }
    }
}
