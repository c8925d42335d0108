//! The sliding window: this window's count, plus a share of the previous window's count.
//!
//! The share assumes that the previous window's hits were evenly spread. It fades from all to
//! nothing as the current window passes.

use crate::meter::Meter;
use crate::{Limit, MAX_USAGE, Receipt, Time, Window, window_end_at};

/// The state of a `sliding` counter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SlidingWindow {
    /// The end of the current window.
    pub end: Time,
    /// The units recorded in the current window.
    pub current: u64,
    /// The units recorded in the window before it.
    pub previous: u64,
}

impl SlidingWindow {
    #[inline]
    fn next_end(&self, window: Window) -> Time {
        Time(self.end.0 + window.micros())
    }
}

/// The first instant at which `units`, fading until `end`, round down to `room` or less.
fn faded_at(units: u64, room: u64, end: Time, window: Window) -> Time {
    // floor(units * left / window) <= room exactly when units * left < (room + 1) * window.
    let left = (u128::from(room + 1) * u128::from(window.micros()) - 1) / u128::from(units);
    Time(end.0 - left as u64)
}

impl Meter for SlidingWindow {
    #[inline(always)]
    fn advance(&mut self, window: Window, now: Time) {
        if now < self.end {
            return;
        }
        let is_next_window = now < self.next_end(window);
        self.previous = if is_next_window { self.current } else { 0 };
        self.current = 0;
        self.end = window_end_at(window, now);
    }

    #[inline(always)]
    fn used(&self, window: Window, now: Time) -> u64 {
        if self.previous == 0 {
            return self.current;
        }
        // A state written under a clock that is ahead can have a window that has not begun.
        let left = (self.end.0 - now.0).min(window.micros());
        let share = u128::from(self.previous) * u128::from(left) / u128::from(window.micros());
        self.current + share as u64
    }

    #[inline(always)]
    fn fits_at(&self, limit: &Limit, cost: u64, now: Time) -> Time {
        let window = limit.window();
        let room = limit.capacity() - cost;
        if self.used(window, now) <= room {
            now
        } else if self.current <= room {
            faded_at(self.previous, room - self.current, self.end, window)
        } else {
            // The current count starts to fade only in the next window.
            faded_at(self.current, room, self.next_end(window), window)
        }
    }

    #[inline]
    fn add(&mut self, _: &Limit, cost: u64, _: Time) {
        self.current = (self.current + cost).min(MAX_USAGE);
    }

    #[inline]
    fn refund(&mut self, _: &Limit, cost: u64, _: Time) {
        self.current = self.current.saturating_sub(cost);
    }

    #[inline]
    fn receipt(&self) -> Receipt {
        Receipt::Window(self.end)
    }

    fn give_back(&mut self, receipt: Receipt, units: u64, window: Window, _: Time) {
        let previous_end = Time(self.end.0.saturating_sub(window.micros()));
        if receipt == Receipt::Window(self.end) {
            self.current = self.current.saturating_sub(units);
        } else if receipt == Receipt::Window(previous_end) {
            self.previous = self.previous.saturating_sub(units);
        }
    }

    #[inline]
    fn expires_at(&self, window: Window) -> Time {
        if self.current > 0 {
            self.next_end(window)
        } else if self.previous > 0 {
            self.end
        } else {
            Time(0)
        }
    }
}
