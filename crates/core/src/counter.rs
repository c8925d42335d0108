//! The usage of one limit on one key, whatever its algorithm.

use crate::meter::Meter;
use crate::{
    Algorithm, Concurrent, Entries, FixedWindow, LeakyBucket, Limit, MAX_USAGE, Receipt, Request,
    SlidingLog, SlidingWindow, Time, TokenBucket, Window,
};

/// What a counter remembers between decisions. `E` stores entries and places.
#[derive(Clone, Debug, PartialEq, Eq)]
// A tag of its own is cheaper to match on than one hidden in the spare values of `E`.
#[repr(u8)]
pub enum State<E> {
    /// For [`Algorithm::Fixed`].
    Fixed(FixedWindow),
    /// For [`Algorithm::Log`].
    Log(SlidingLog<E>),
    /// For [`Algorithm::Sliding`].
    Sliding(SlidingWindow),
    /// For [`Algorithm::Token`].
    Token(TokenBucket),
    /// For [`Algorithm::Leaky`].
    Leaky(LeakyBucket),
    /// For [`Algorithm::Concurrent`].
    Concurrent(Concurrent<E>),
}

impl<E: Default> State<E> {
    /// The state of a counter with no usage.
    #[inline]
    pub fn unused(algorithm: Algorithm) -> State<E> {
        match algorithm {
            Algorithm::Fixed => State::Fixed(FixedWindow::default()),
            Algorithm::Log => State::Log(SlidingLog::default()),
            Algorithm::Sliding => State::Sliding(SlidingWindow::default()),
            Algorithm::Token => State::Token(TokenBucket::default()),
            Algorithm::Leaky => State::Leaky(LeakyBucket::default()),
            Algorithm::Concurrent => State::Concurrent(Concurrent::default()),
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
            State::Concurrent($meter) => $call,
        }
    };
}

/// The usage of one limit on one key, at one instant.
#[derive(Clone, Debug)]
pub struct Counter<E> {
    state: State<E>,
    window: Window,
    now: Time,
}

impl<E: Entries> Counter<E> {
    /// The counter that `state` has become by `now`.
    #[inline(always)]
    pub fn new(mut state: State<E>, window: Window, now: Time) -> Counter<E> {
        with_meter!(&mut state, meter => meter.advance(window, now));
        Counter { state, window, now }
    }

    /// The state, to be stored for the next decision.
    #[inline]
    pub fn state(&self) -> &State<E> {
        &self.state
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
    #[inline(always)]
    pub fn reset_ms(&self) -> u64 {
        self.now.ms_until(self.expires_at())
    }

    /// Describes where the cost of the hit that was just recorded has gone.
    #[inline(always)]
    pub fn receipt(&self) -> Receipt {
        with_meter!(&self.state, meter => meter.receipt())
    }

    /// Gives back up to `units` of what the hit with this receipt took, and nothing of another's.
    pub fn give_back(&mut self, receipt: Receipt, units: u64) {
        with_meter!(&mut self.state, meter => meter.give_back(receipt, units, self.window, self.now));
    }

    /// Takes on the terms of a command: a bucket's rate from now on, or the lease of new places.
    #[inline(always)]
    pub(crate) fn set_terms(&mut self, request: &Request, limit: &Limit) {
        match &mut self.state {
            State::Token(bucket) | State::Leaky(LeakyBucket { queue: bucket }) => {
                bucket.set_rate(limit, self.now);
            }
            State::Concurrent(concurrent) => {
                concurrent.next_lapse = self.now.plus_ms(request.reservation_ms());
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
    #[inline(always)]
    pub(crate) fn hold_ms(&self) -> u64 {
        match &self.state {
            State::Leaky(bucket) => bucket.hold_ms(self.now),
            State::Fixed(_)
            | State::Log(_)
            | State::Sliding(_)
            | State::Token(_)
            | State::Concurrent(_) => 0,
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
