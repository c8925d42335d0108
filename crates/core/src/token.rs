//! The token bucket: missing tokens come back at a steady rate.
//!
//! What is missing is counted in *drops*. With a window of W microseconds and a limit of L, a token
//! is W drops and L drops come back each microsecond, so every quantity is a whole number and no
//! rate is ever rounded.

use crate::counter::Meter;
use crate::{Limit, MAX_AMOUNT, MAX_DRAIN_MS, MAX_USAGE, Time, Window};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Bucket {
    /// The first microsecond at which nothing is missing.
    pub(crate) full_at: Time,
    /// Drops that the last microsecond brings beyond what is missing. Less than `rate`.
    pub(crate) surplus: u64,
    /// Drops a microsecond: the limit that the last command named.
    pub(crate) rate: u64,
}

#[inline]
fn drops(tokens: u64, window: Window) -> u128 {
    u128::from(tokens) * u128::from(window.micros())
}

/// Integer division takes up to 90 cycles on older processors, and for 128 bits is a library call.
/// Below 2^52, a quotient in floating point never rounds up to the next whole number, so it is exact.
#[inline(always)]
fn div_ceil(drops: u128, divisor: u64) -> u64 {
    let rounded_up = drops + u128::from(divisor - 1);
    if rounded_up < 1 << 52 {
        (rounded_up as i64 as f64 / divisor as i64 as f64) as i64 as u64
    } else {
        div_wide(rounded_up, divisor)
    }
}

#[inline(never)]
fn div_wide(drops: u128, divisor: u64) -> u64 {
    (drops / u128::from(divisor)) as u64
}

impl Bucket {
    /// A bucket that lacks `missing` drops now, or as many as it can.
    #[inline(always)]
    fn lacking(missing: u128, limit: &Limit, now: Time) -> Bucket {
        let rate = limit.count();
        let most = drops(MAX_USAGE, limit.window())
            .min(u128::from(rate) * u128::from(MAX_DRAIN_MS * 1000));
        let missing = missing.min(most);
        let micros = div_ceil(missing, rate);
        let surplus = (u128::from(micros) * u128::from(rate) - missing) as u64;
        Bucket {
            full_at: Time(now.0 + micros),
            surplus,
            rate,
        }
    }

    /// Whether any bucket can be full in `micros`, with this surplus and rate.
    pub(crate) fn is_possible(micros: u64, surplus: u64, rate: u64, window: Window) -> bool {
        let missing = Bucket {
            full_at: Time(micros),
            surplus,
            rate,
        }
        .missing(Time(0));
        surplus < rate
            && rate <= MAX_AMOUNT
            && micros <= MAX_DRAIN_MS * 1000
            && missing <= drops(MAX_USAGE, window)
    }

    #[inline(always)]
    fn missing(&self, now: Time) -> u128 {
        let coming = u128::from(self.full_at.0.saturating_sub(now.0)) * u128::from(self.rate);
        coming.saturating_sub(u128::from(self.surplus))
    }

    /// Keeps what is missing, and refills at the rate of `limit` from now on.
    #[inline]
    pub(crate) fn follow(&mut self, limit: &Limit, now: Time) {
        if self.rate != limit.count() {
            *self = Bucket::lacking(self.missing(now), limit, now);
        }
    }
}

impl Meter for Bucket {
    #[inline(always)]
    fn advance(&mut self, _: Window, _: Time) {}

    #[inline(always)]
    fn used(&self, window: Window, now: Time) -> u64 {
        div_ceil(self.missing(now), window.micros())
    }

    #[inline(always)]
    fn fits_at(&self, limit: &Limit, cost: u64, now: Time) -> Time {
        match self
            .missing(now)
            .saturating_sub(drops(limit.capacity() - cost, limit.window()))
        {
            0 => now,
            excess => Time(now.0 + div_ceil(excess, self.rate)),
        }
    }

    #[inline(always)]
    fn add(&mut self, limit: &Limit, cost: u64, now: Time) {
        *self = Bucket::lacking(self.missing(now) + drops(cost, limit.window()), limit, now);
    }

    fn refund(&mut self, limit: &Limit, cost: u64, now: Time) {
        *self = Bucket::lacking(
            self.missing(now)
                .saturating_sub(drops(cost, limit.window())),
            limit,
            now,
        );
    }

    #[inline(always)]
    fn expires_at(&self, _: Window) -> Time {
        self.full_at
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn division_is_exact_on_both_sides_of_its_fast_range() {
        for divisor in [1, 3, 1000, 86_400_000_000, (1 << 26) + 1, (1 << 50) - 1] {
            for bits in [1, 30, 51, 52, 53, 63] {
                let multiple = (1_u128 << bits).next_multiple_of(divisor);
                for drops in [multiple - divisor, multiple]
                    .into_iter()
                    .flat_map(|it| it.saturating_sub(2)..it + 2)
                {
                    assert_eq!(
                        u128::from(super::div_ceil(drops, divisor as u64)),
                        drops.div_ceil(divisor)
                    );
                }
            }
        }
    }
}
