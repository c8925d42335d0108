//! The leaky bucket: a queue that drains at a steady rate.
//!
//! The units in the queue are a token bucket's missing tokens, so the two share their state. What
//! the queue adds is the hold: a hit leaves when the units ahead of it have drained.

use crate::Time;
use crate::token::Bucket;

/// How long a hit that joins the queue now is held.
#[inline]
pub(crate) fn hold_ms(queue: &Bucket, now: Time) -> u64 {
    now.ms_until(queue.full_at)
}

/// How long until the hold has shrunk to what the caller accepts.
#[inline]
pub(crate) fn wait_ms(hold_ms: u64, max_wait_ms: Option<u64>) -> u64 {
    max_wait_ms.map_or(0, |most| hold_ms.saturating_sub(most))
}
