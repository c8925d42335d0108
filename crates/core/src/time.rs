//! An instant in time.

/// An instant, in microseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub u64);

impl Time {
    /// The start of the year 2200. Clocks stay before it, which bounds all arithmetic on time.
    pub const END: Time = Time(7_258_118_400_000_000);

    /// The instant `ms` milliseconds after the epoch.
    pub const fn from_ms(ms: u64) -> Time {
        Time(ms.saturating_mul(1000))
    }

    /// Whole milliseconds since the epoch.
    pub const fn as_ms(self) -> u64 {
        self.0 / 1000
    }

    /// The instant `ms` milliseconds later.
    #[inline]
    pub const fn plus_ms(self, ms: u64) -> Time {
        Time(self.0 + ms * 1000)
    }

    /// The milliseconds until `later`, rounded up. It is 0 if `later` has passed.
    #[inline]
    pub const fn ms_until(self, later: Time) -> u64 {
        // This takes half the instructions of `div_ceil`.
        match later.0.saturating_sub(self.0) {
            0 => 0,
            micros => (micros - 1) / 1000 + 1,
        }
    }
}
