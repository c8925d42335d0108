//! The sliding log: each admitted hit counts for exactly one window.

use crate::entries::{Entries, fits_at};
use crate::meter::Meter;
use crate::{Limit, MAX_USAGE, Receipt, Time, Window};

/// The state of a `log` counter.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SlidingLog<E> {
    /// An entry for each hit, which expires one window after it.
    pub entries: E,
}

impl<E: Entries> Meter for SlidingLog<E> {
    #[inline(always)]
    fn advance(&mut self, _: Window, now: Time) {
        self.entries.drop_expired(now);
    }

    #[inline]
    fn used(&self, _: Window, _: Time) -> u64 {
        self.entries.units()
    }

    #[inline(always)]
    fn fits_at(&self, limit: &Limit, cost: u64, now: Time) -> Time {
        fits_at(&self.entries, limit, cost, now)
    }

    #[inline(always)]
    fn add(&mut self, limit: &Limit, cost: u64, now: Time) {
        let cost = cost.min(MAX_USAGE.saturating_sub(self.entries.units()));
        if cost > 0 {
            let expires_at = Time(now.0 + limit.window().micros());
            self.entries.add(expires_at, cost);
        }
    }

    fn refund(&mut self, _: &Limit, cost: u64, _: Time) {
        self.entries.remove_newest(cost);
    }

    fn receipt(&self) -> Receipt {
        Receipt::Entry(self.entries.newest_id())
    }

    fn give_back(&mut self, receipt: Receipt, units: u64, _: Window, _: Time) {
        if let Receipt::Entry(id) = receipt {
            self.entries.remove(id, units);
        }
    }

    #[inline]
    fn expires_at(&self, _: Window) -> Time {
        self.entries.last_expiry()
    }
}
