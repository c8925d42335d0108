//! When a sender's commands are due.

use std::time::{Duration, Instant};

pub(crate) enum Schedule {
    /// One command at each tick, whether or not replies keep up.
    Steady(Ticks),
    /// A batch of commands as soon as the last batch has its replies.
    FlatOut { pipeline: u32 },
}

/// Evenly spaced instants.
pub(crate) struct Ticks {
    start: Instant,
    per_second: u32,
    next_index: u64,
    stride: u64,
}

impl Ticks {
    pub(crate) fn new(start: Instant, per_second: u32) -> Ticks {
        Ticks {
            start,
            per_second,
            next_index: 0,
            stride: 1,
        }
    }

    /// The ticks of one sender, when several take them in turn.
    pub(crate) fn share(self, sender_index: u32, sender_count: u32) -> Ticks {
        Ticks {
            next_index: sender_index.into(),
            stride: sender_count.into(),
            ..self
        }
    }

    /// The next tick. It is counted from the start, so rounding errors do not add up.
    pub(crate) fn peek(&self) -> Instant {
        let nanos = self.next_index as f64 * 1e9 / f64::from(self.per_second);
        self.start + Duration::from_nanos(nanos as u64)
    }

    pub(crate) fn advance(&mut self) {
        self.next_index += self.stride;
    }
}
