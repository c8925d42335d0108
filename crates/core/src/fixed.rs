//! The fixed window: a count that starts again from zero in each window.

use crate::meter::Meter;
use crate::{Limit, MAX_USAGE, Receipt, Time, Window};

/// The state of a `fixed` counter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FixedWindow {
    /// The end of the current window. It means nothing while no unit is used.
    pub end: Time,
    /// The units recorded in the current window.
    pub used: u64,
}

impl Meter for FixedWindow {
    #[inline]
    fn advance(&mut self, _: Window, now: Time) {
        if now >= self.end {
            self.used = 0;
        }
    }

    #[inline]
    fn used(&self, _: Window, _: Time) -> u64 {
        self.used
    }

    #[inline]
    fn fits_at(&self, limit: &Limit, cost: u64, now: Time) -> Time {
        if self.used + cost <= limit.capacity() {
            now
        } else {
            self.end
        }
    }

    #[inline]
    fn add(&mut self, limit: &Limit, cost: u64, now: Time) {
        if self.used == 0 {
            self.end = limit.window_end(now);
        }
        self.used = (self.used + cost).min(MAX_USAGE);
    }

    #[inline]
    fn refund(&mut self, _: &Limit, cost: u64, _: Time) {
        self.used = self.used.saturating_sub(cost);
    }

    #[inline]
    fn receipt(&self) -> Receipt {
        Receipt::Window(self.end)
    }

    fn give_back(&mut self, receipt: Receipt, units: u64, _: Window, _: Time) {
        if receipt == Receipt::Window(self.end) {
            self.used = self.used.saturating_sub(units);
        }
    }

    #[inline]
    fn expires_at(&self, _: Window) -> Time {
        if self.used > 0 { self.end } else { Time(0) }
    }
}
