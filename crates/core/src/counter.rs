//! The usage of one limit on one key, whatever its algorithm.

use crate::meter::Meter;
use crate::{
    Algorithm, FixedWindow, History, LeakyBucket, Limit, MAX_USAGE, SlidingLog, SlidingWindow,
    Time, TokenBucket, Window,
};

/// What a counter remembers between decisions. `H` stores a log's older entries.
#[derive(Clone, Debug, PartialEq, Eq)]
// A tag of its own is cheaper to match on than one hidden in the spare values of `H`.
#[repr(u8)]
pub enum State<H> {
    /// For [`Algorithm::Fixed`].
    Fixed(FixedWindow),
    /// For [`Algorithm::Log`].
    Log(SlidingLog<H>),
    /// For [`Algorithm::Sliding`].
    Sliding(SlidingWindow),
    /// For [`Algorithm::Token`].
    Token(TokenBucket),
    /// For [`Algorithm::Leaky`].
    Leaky(LeakyBucket),
}

impl<H: Default> State<H> {
    /// The state of a counter with no usage.
    #[inline]
    pub fn unused(algorithm: Algorithm) -> State<H> {
        match algorithm {
            Algorithm::Fixed => State::Fixed(FixedWindow::default()),
            Algorithm::Log => State::Log(SlidingLog::default()),
            Algorithm::Sliding => State::Sliding(SlidingWindow::default()),
            Algorithm::Token => State::Token(TokenBucket::default()),
            Algorithm::Leaky => State::Leaky(LeakyBucket::default()),
        }
    }
}

/// Evaluates `$call` with `$meter` bound to the [`Meter`] in a state. It is a macro so that each
/// call is static and can be inlined.
macro_rules! with_meter {
    ($state:expr, $meter:ident => $call:expr) => {
        match $state {
            State::Fixed($meter) => $call,
            State::Log($meter) => $call,
            State::Sliding($meter) => $call,
            State::Token($meter) | State::Leaky(LeakyBucket { queue: $meter }) => $call,
        }
    };
}

/// The usage of one limit on one key, at one instant.
#[derive(Clone, Debug)]
pub struct Counter<H> {
    state: State<H>,
    window: Window,
    now: Time,
}

impl<H: History> Counter<H> {
    /// The counter that `state` has become by `now`.
    #[inline(always)]
    pub fn new(mut state: State<H>, window: Window, now: Time) -> Counter<H> {
        with_meter!(&mut state, meter => meter.advance(window, now));
        Counter { state, window, now }
    }

    /// The state, to be stored for the next decision.
    #[inline]
    pub fn state(&self) -> &State<H> {
        &self.state
    }

    /// A log's older entries, so that the caller can move them back to its storage.
    #[inline]
    pub fn history_mut(&mut self) -> Option<&mut H> {
        match &mut self.state {
            State::Log(log) => Some(&mut log.older),
            State::Fixed(_) | State::Sliding(_) | State::Token(_) | State::Leaky(_) => None,
        }
    }

    /// Consumes the counter, and returns a log's older entries.
    #[inline]
    pub fn into_history(self) -> Option<H> {
        match self.state {
            State::Log(log) => Some(log.older),
            State::Fixed(_) | State::Sliding(_) | State::Token(_) | State::Leaky(_) => None,
        }
    }

    /// The whole units that count against the capacity.
    #[inline(always)]
    pub fn used(&self) -> u64 {
        with_meter!(&self.state, meter => meter.used(self.window, self.now)).min(MAX_USAGE)
    }

    /// When all usage has expired. For an unused counter, this is not after now.
    #[inline(always)]
    pub fn expires_at(&self) -> Time {
        with_meter!(&self.state, meter => meter.expires_at(self.window))
    }

    /// How long until all usage has expired.
    #[inline]
    pub fn reset_ms(&self) -> u64 {
        self.now.ms_until(self.expires_at())
    }

    /// Makes a bucket run at the rate of `limit` from now on. Other algorithms have no rate.
    #[inline]
    pub(crate) fn set_rate(&mut self, limit: &Limit) {
        match &mut self.state {
            State::Token(bucket) | State::Leaky(LeakyBucket { queue: bucket }) => {
                bucket.set_rate(limit, self.now);
            }
            State::Fixed(_) | State::Log(_) | State::Sliding(_) => {}
        }
    }

    /// How long until there is room for `cost`, which is within the capacity.
    #[inline(always)]
    pub(crate) fn ms_until_room(&self, limit: &Limit, cost: u64) -> u64 {
        let fits_at = with_meter!(&self.state, meter => meter.fits_at(limit, cost, self.now));
        self.now.ms_until(fits_at)
    }

    /// How long a hit that passes now is held. Only a leaky bucket holds hits.
    #[inline]
    pub(crate) fn hold_ms(&self) -> u64 {
        match &self.state {
            State::Leaky(bucket) => bucket.hold_ms(self.now),
            State::Fixed(_) | State::Log(_) | State::Sliding(_) | State::Token(_) => 0,
        }
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, limit: &Limit, cost: u64) {
        with_meter!(&mut self.state, meter => meter.add(limit, cost, self.now));
    }

    pub(crate) fn refund(&mut self, limit: &Limit, cost: u64) {
        with_meter!(&mut self.state, meter => meter.refund(limit, cost, self.now));
    }
}
