//! The token bucket: missing tokens come back at a steady rate.
//!
//! What is missing is counted in *drops*. With a window of W microseconds and a limit of L, a token
//! is W drops and L drops come back each microsecond, so every quantity is a whole number and no
//! rate is ever rounded.

use crate::meter::Meter;
use crate::{Limit, MAX_AMOUNT, MAX_DRAIN_MS, MAX_USAGE, Receipt, Time, Window};

const MAX_DRAIN_MICROS: u64 = MAX_DRAIN_MS * 1000;

/// The state of a `token` counter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TokenBucket {
    /// The first microsecond at which nothing is missing.
    pub full_at: Time,
    /// Drops that the last microsecond brings beyond what is missing. Less than `rate`.
    pub surplus: u64,
    /// Drops a microsecond: the limit that the last command named.
    pub rate: u64,
}

impl TokenBucket {
    /// A bucket that is missing this many drops now, up to the ceilings on usage and refill time.
    #[inline(always)]
    fn with_missing(missing: u128, rate: u64, window: Window, now: Time) -> TokenBucket {
        // No number of 64 bits reaches the ceiling on usage.
        if let Ok(missing) = u64::try_from(missing)
            && missing / rate < MAX_DRAIN_MICROS
        {
            let (whole_micros, rest) = (missing / rate, missing % rate);
            return TokenBucket {
                full_at: Time(now.0 + whole_micros + u64::from(rest > 0)),
                surplus: if rest > 0 { rate - rest } else { 0 },
                rate,
            };
        }
        TokenBucket::with_many_missing(missing, rate, window, now)
    }

    /// The same, for any number of drops.
    #[cold]
    fn with_many_missing(missing: u128, rate: u64, window: Window, now: Time) -> TokenBucket {
        let usage_ceiling = drops(MAX_USAGE, window);
        let refill_ceiling = u128::from(rate) * u128::from(MAX_DRAIN_MICROS);
        let missing = missing.min(usage_ceiling.min(refill_ceiling));
        let refill_micros = div_ceil(missing, rate);
        let surplus = u128::from(refill_micros) * u128::from(rate) - missing;
        TokenBucket {
            full_at: Time(now.0 + refill_micros),
            surplus: surplus as u64,
            rate,
        }
    }

    /// Whether the algorithm could have left a bucket in this state at `now`.
    #[inline]
    pub fn is_valid(&self, window: Window, now: Time) -> bool {
        self.surplus < self.rate
            && self.rate <= MAX_AMOUNT
            && self.refill_micros(now) <= MAX_DRAIN_MICROS
            && self.missing(now) <= drops(MAX_USAGE, window)
    }

    /// Keeps what is missing, and refills at the rate of `limit` from now on.
    #[inline(always)]
    pub(crate) fn set_rate(&mut self, limit: &Limit, now: Time) {
        if self.rate != limit.count() {
            *self =
                TokenBucket::with_missing(self.missing(now), limit.count(), limit.window(), now);
        }
    }

    #[inline]
    fn refill_micros(&self, now: Time) -> u64 {
        self.full_at.0.saturating_sub(now.0)
    }

    /// The drops that are missing at `now`.
    #[inline]
    fn missing(&self, now: Time) -> u128 {
        let coming = u128::from(self.refill_micros(now)) * u128::from(self.rate);
        coming.saturating_sub(u128::from(self.surplus))
    }
}

impl Meter for TokenBucket {
    /// Does nothing, because what is missing is computed from `full_at`.
    #[inline]
    fn advance(&mut self, _: Window, _: Time) {}

    #[inline(always)]
    fn used(&self, window: Window, now: Time) -> u64 {
        div_ceil(self.missing(now), window.micros())
    }

    #[inline(always)]
    fn fits_at(&self, limit: &Limit, cost: u64, now: Time) -> Time {
        let room = drops(limit.capacity() - cost, limit.window());
        let excess = self.missing(now).saturating_sub(room);
        if excess == 0 {
            return now;
        }
        Time(now.0 + div_ceil(excess, self.rate))
    }

    #[inline(always)]
    fn add(&mut self, limit: &Limit, cost: u64, now: Time) {
        let missing = self.missing(now) + drops(cost, limit.window());
        *self = TokenBucket::with_missing(missing, limit.count(), limit.window(), now);
    }

    fn refund(&mut self, limit: &Limit, cost: u64, now: Time) {
        let refunded = drops(cost, limit.window());
        let missing = self.missing(now).saturating_sub(refunded);
        *self = TokenBucket::with_missing(missing, limit.count(), limit.window(), now);
    }

    #[inline]
    fn receipt(&self) -> Receipt {
        Receipt::Bucket(*self)
    }

    /// What has come back by itself since the hit is not given back again.
    fn give_back(&mut self, receipt: Receipt, units: u64, window: Window, now: Time) {
        let missing = self.missing(now);
        if let Receipt::Bucket(after_hit) = receipt
            && missing > 0
        {
            let given = drops(units, window).min(after_hit.missing(now));
            *self =
                TokenBucket::with_missing(missing.saturating_sub(given), self.rate, window, now);
        }
    }

    #[inline]
    fn expires_at(&self, _: Window) -> Time {
        self.full_at
    }
}

#[inline]
fn drops(tokens: u64, window: Window) -> u128 {
    u128::from(tokens) * u128::from(window.micros())
}

/// Divides and rounds up. Dividing 128 bits is a library call, so it is avoided where it can be.
#[inline(always)]
fn div_ceil(drops: u128, divisor: u64) -> u64 {
    match u64::try_from(drops) {
        Ok(drops) => drops.div_ceil(divisor),
        Err(_) => div_ceil_wide(drops, divisor),
    }
}

#[cold]
fn div_ceil_wide(drops: u128, divisor: u64) -> u64 {
    drops.div_ceil(u128::from(divisor)) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_missing_drops_give_what_the_general_form_does() {
        let window = Window::from_millis(1).unwrap();
        for rate in [1, 3, 1000, MAX_AMOUNT] {
            let rate_drops = u128::from(rate);
            let ceiling = rate_drops * u128::from(MAX_DRAIN_MICROS);
            for edge in [0, rate_drops, ceiling, u64::MAX.into()] {
                for missing in edge.saturating_sub(2)..edge + 3 {
                    assert_eq!(
                        TokenBucket::with_missing(missing, rate, window, Time(5)),
                        TokenBucket::with_many_missing(missing, rate, window, Time(5)),
                    );
                }
            }
        }
    }
}
