//! The usage of one limit on one key, whatever its algorithm.

use crate::fixed::Fixed;
use crate::log::Log;
use crate::sliding::Sliding;
use crate::token::Bucket;
use crate::{Algorithm, History, Limit, MAX_USAGE, Time, Wait, Window, leaky};

/// What every algorithm does. The other methods expect that `advance` has been called for `now`,
/// and a limit above 0.
pub(crate) trait Meter {
    /// Forgets the usage that has run out.
    fn advance(&mut self, window: Window, now: Time);
    /// The units that count against the capacity.
    fn used(&self, window: Window, now: Time) -> u64;
    /// The first instant, from `now`, with room for a `cost` that is within the capacity.
    fn fits_at(&self, limit: &Limit, cost: u64, now: Time) -> Time;
    fn add(&mut self, limit: &Limit, cost: u64, now: Time);
    fn refund(&mut self, limit: &Limit, cost: u64, now: Time);
    /// When the counter is wholly unused: no later than now if it is.
    fn expires_at(&self, window: Window) -> Time;
}

#[derive(Clone, Debug)]
enum State {
    Fixed(Fixed),
    Log(Log),
    Sliding(Sliding),
    Bucket(Bucket),
}

macro_rules! meter {
    ($state:expr, $meter:ident => $call:expr) => {
        match $state {
            State::Fixed($meter) => $call,
            State::Log($meter) => $call,
            State::Sliding($meter) => $call,
            State::Bucket($meter) => $call,
        }
    };
}

/// A counter as three numbers, the same shape for every algorithm. All zero is an unused counter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Parts {
    /// When the counter is wholly unused.
    pub expires_at: Time,
    /// `fixed`: the count. `log`: the newest entry's units. `sliding`: the current count.
    /// `token` and `leaky`: the surplus drops.
    pub first: u64,
    /// `sliding`: the previous count. `token` and `leaky`: the rate. Otherwise 0.
    pub second: u64,
}

/// The usage of one limit on one key, at one instant.
#[derive(Clone, Debug)]
pub struct Counter {
    state: State,
    window: Window,
    now: Time,
}

impl Counter {
    /// The counter that `parts` and, for a log, `history` have become by `now`.
    #[inline(always)]
    pub fn restore(
        algorithm: Algorithm,
        window: Window,
        parts: Parts,
        history: History,
        now: Time,
    ) -> Counter {
        let Parts {
            expires_at,
            first,
            second,
        } = parts;
        let a_window_before = Time(expires_at.0.saturating_sub(window.micros()));
        let mut state = match algorithm {
            Algorithm::Fixed => State::Fixed(Fixed {
                end: expires_at,
                used: first,
            }),
            Algorithm::Log => State::Log(Log {
                newest_at: a_window_before,
                newest_units: first,
                older: history,
            }),
            Algorithm::Sliding => {
                let end = if first > 0 {
                    a_window_before
                } else {
                    expires_at
                };
                State::Sliding(Sliding {
                    end,
                    current: first,
                    previous: second,
                })
            }
            Algorithm::Token | Algorithm::Leaky => State::Bucket(Bucket {
                full_at: expires_at,
                surplus: first,
                rate: second,
            }),
        };
        meter!(&mut state, meter => meter.advance(window, now));
        Counter { state, window, now }
    }

    /// What [`Counter::restore`] needs, besides a log's history.
    #[inline(always)]
    pub fn parts(&self) -> Parts {
        let (first, second) = match &self.state {
            State::Fixed(fixed) => (fixed.used, 0),
            State::Log(log) => (log.newest_units, 0),
            State::Sliding(sliding) => (sliding.current, sliding.previous),
            State::Bucket(bucket) => (bucket.surplus, bucket.rate),
        };
        Parts {
            expires_at: self.expires_at(),
            first,
            second,
        }
    }

    /// A log's history.
    #[inline(always)]
    pub fn history_mut(&mut self) -> Option<&mut History> {
        match &mut self.state {
            State::Log(log) => Some(&mut log.older),
            _ => None,
        }
    }

    /// The same, taken out.
    #[inline(always)]
    pub fn into_history(self) -> Option<History> {
        if let State::Log(log) = self.state {
            Some(log.older)
        } else {
            None
        }
    }

    /// The whole units that count against the capacity.
    #[inline(always)]
    pub fn used(&self) -> u64 {
        meter!(&self.state, meter => meter.used(self.window, self.now)).min(MAX_USAGE)
    }

    /// How long until the counter is wholly unused.
    #[inline(always)]
    pub fn reset_ms(&self) -> u64 {
        self.now.ms_until(self.expires_at())
    }

    #[inline(always)]
    fn expires_at(&self) -> Time {
        meter!(&self.state, meter => meter.expires_at(self.window))
    }

    /// Makes a bucket run at the rate of `limit` from now on.
    #[inline(always)]
    pub(crate) fn follow(&mut self, limit: &Limit) {
        if let State::Bucket(bucket) = &mut self.state {
            bucket.follow(limit, self.now);
        }
    }

    /// How long a hit must wait to pass, and how long it is held if it passes now.
    #[inline(always)]
    pub(crate) fn wait_and_hold(
        &self,
        limit: &Limit,
        cost: u64,
        max_wait_ms: Option<u64>,
    ) -> (Wait, u64) {
        let hold_ms = match &self.state {
            State::Bucket(queue) if limit.algorithm() == Algorithm::Leaky => {
                leaky::hold_ms(queue, self.now)
            }
            _ => 0,
        };
        let room_ms = self
            .now
            .ms_until(meter!(&self.state, meter => meter.fits_at(limit, cost, self.now)));
        (
            Wait::from_ms(room_ms.max(leaky::wait_ms(hold_ms, max_wait_ms))),
            hold_ms,
        )
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, limit: &Limit, cost: u64) {
        meter!(&mut self.state, meter => meter.add(limit, cost, self.now));
    }

    pub(crate) fn refund(&mut self, limit: &Limit, cost: u64) {
        meter!(&mut self.state, meter => meter.refund(limit, cost, self.now));
    }
}
