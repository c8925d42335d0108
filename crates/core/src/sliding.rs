//! The sliding counter: this window's count, plus the share of the previous window's count that
//! would still be inside the last window if its hits were evenly spread.

use crate::counter::Meter;
use crate::{Limit, MAX_USAGE, Time, Window};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sliding {
    /// The end of the current window.
    pub(crate) end: Time,
    pub(crate) current: u64,
    pub(crate) previous: u64,
}

/// The first instant at which `units`, fading until `end`, round down to `room` or less.
fn faded_at(units: u64, room: u64, end: Time, window: Window) -> Time {
    // floor(units * left / window) <= room exactly when units * left < (room + 1) * window.
    let left = (u128::from(room + 1) * u128::from(window.micros()) - 1) / u128::from(units);
    Time(end.0 - left as u64)
}

impl Meter for Sliding {
    #[inline(always)]
    fn advance(&mut self, window: Window, now: Time) {
        if now >= self.end {
            let previous = if now.0 < self.end.0 + window.micros() {
                self.current
            } else {
                0
            };
            *self = Sliding {
                end: crate::window_end_at(window, now),
                current: 0,
                previous,
            };
        }
    }

    #[inline(always)]
    fn used(&self, window: Window, now: Time) -> u64 {
        if self.previous == 0 {
            return self.current;
        }
        // A counter from a clock that is ahead can have a window that has not begun.
        let left = (self.end.0 - now.0).min(window.micros());
        let share = u128::from(self.previous) * u128::from(left) / u128::from(window.micros());
        self.current + share as u64
    }

    #[inline(always)]
    fn fits_at(&self, limit: &Limit, cost: u64, now: Time) -> Time {
        let (window, room) = (limit.window(), limit.capacity() - cost);
        if self.used(window, now) <= room {
            now
        } else if self.current <= room {
            faded_at(self.previous, room - self.current, self.end, window)
        } else {
            faded_at(
                self.current,
                room,
                Time(self.end.0 + window.micros()),
                window,
            )
        }
    }

    #[inline(always)]
    fn add(&mut self, _: &Limit, cost: u64, _: Time) {
        self.current = (self.current + cost).min(MAX_USAGE);
    }

    fn refund(&mut self, _: &Limit, cost: u64, _: Time) {
        self.current = self.current.saturating_sub(cost);
    }

    #[inline(always)]
    fn expires_at(&self, window: Window) -> Time {
        match (self.current, self.previous) {
            (0, 0) => Time(0),
            (0, _) => self.end,
            _ => Time(self.end.0 + window.micros()),
        }
    }
}
