//! Moves saved times to our clock.
//!
//! What comes from a clock that is ahead of ours is moved back, so that it keeps the time that it
//! had left. Otherwise the time since it was saved counts as time passed.

use tollgate_core::Time;

use crate::chunk::{InvalidChunk, require};

/// Two clocks that differ by no more than this are taken to agree on the edges of windows.
const MAX_SKEW_MICROS: u64 = 1_000_000;

#[derive(Clone, Copy)]
pub(crate) struct Shift {
    pub(crate) saved_at: Time,
    pub(crate) now: Time,
}

impl Shift {
    /// What the times left are counted from: when they were saved, or now if that is earlier.
    pub(crate) fn origin(self) -> Time {
        self.saved_at.min(self.now)
    }

    /// The end of a time left, which may be at most `max_ms`.
    pub(crate) fn checked_ttl(self, ttl_micros: u64, max_ms: u64) -> Result<Time, InvalidChunk> {
        require(ttl_micros <= max_ms * 1000)?;
        Ok(Time(self.origin().0 + ttl_micros))
    }

    /// The same for a saved instant. One that had passed stays in the past.
    pub(crate) fn checked_time(self, micros: u64, max_ms: u64) -> Result<Time, InvalidChunk> {
        self.checked_ttl(micros.saturating_sub(self.saved_at.0), max_ms)
    }

    /// The edge of a window. A small skew leaves it as it is, so that a counter and the receipts
    /// for it still agree when they come in different chunks.
    pub(crate) fn edge(self, micros: u64) -> Time {
        Time(micros.saturating_sub(self.large_skew_micros()))
    }

    /// How far the saving clock was ahead of ours, or 0 if that is little.
    pub(crate) fn large_skew_micros(self) -> u64 {
        let skew = self.saved_at.0 - self.origin().0;
        if skew > MAX_SKEW_MICROS { skew } else { 0 }
    }
}
