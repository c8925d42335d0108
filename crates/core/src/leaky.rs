//! The leaky bucket: a queue that drains at a steady rate.
//!
//! The units in the queue are a token bucket's missing tokens, so the two share their arithmetic.
//! The queue adds the hold: a hit leaves when the units ahead of it have drained.

use crate::{Time, TokenBucket};

/// The state of a `leaky` counter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LeakyBucket {
    /// The queue, which is empty when this token bucket is full.
    pub queue: TokenBucket,
}

impl LeakyBucket {
    /// How long a hit that joins the queue now is held.
    #[inline]
    pub(crate) fn hold_ms(&self, now: Time) -> u64 {
        now.ms_until(self.queue.full_at)
    }
}
