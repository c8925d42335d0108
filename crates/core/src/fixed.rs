//! The fixed window: a count that starts again whenever the window turns.

use crate::counter::Meter;
use crate::{Limit, MAX_USAGE, Time, Window};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fixed {
    pub(crate) end: Time,
    pub(crate) used: u64,
}

impl Meter for Fixed {
    #[inline(always)]
    fn advance(&mut self, window: Window, now: Time) {
        if now >= self.end {
            *self = Fixed {
                end: crate::window_end_at(window, now),
                used: 0,
            };
        }
    }

    #[inline(always)]
    fn used(&self, _: Window, _: Time) -> u64 {
        self.used
    }

    #[inline(always)]
    fn fits_at(&self, limit: &Limit, cost: u64, now: Time) -> Time {
        if self.used + cost <= limit.capacity() {
            now
        } else {
            self.end
        }
    }

    #[inline(always)]
    fn add(&mut self, _: &Limit, cost: u64, _: Time) {
        self.used = (self.used + cost).min(MAX_USAGE);
    }

    fn refund(&mut self, _: &Limit, cost: u64, _: Time) {
        self.used = self.used.saturating_sub(cost);
    }

    #[inline(always)]
    fn expires_at(&self, _: Window) -> Time {
        if self.used > 0 { self.end } else { Time(0) }
    }
}
