//! Packs the state of any algorithm into an expiry and two numbers, as cells and chunks store it.
//!
//! | kind | `first` | `second` |
//! |---|---|---|
//! | `fixed` | `used` | 0 |
//! | `log` | `newest.units` | in a cell, the handle of `older`; in a chunk, 0 |
//! | `sliding` | `current` | `previous` |
//! | `token`, `leaky` | `surplus` | `rate` |
//! | a ban | 0 | 0 |
//! | strikes | their count | 0 |

use tollgate_core::{
    Algorithm, Counter, FixedWindow, LeakyBucket, LogEntry, SlidingLog, SlidingWindow, State, Time,
    TokenBucket, Window,
};

use crate::histories::HistoryHandle;
use crate::packed_history::PackedHistory;
use crate::window::window_micros;

/// The default, all zeros, is an unused counter of any algorithm.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct PackedState {
    pub(crate) expires_at: Time,
    pub(crate) first: u64,
    pub(crate) second: u64,
}

impl PackedState {
    /// Packs all but a log's history, which [`PackedState::set_history`] adds.
    #[inline(always)]
    pub(crate) fn pack(counter: &Counter<PackedHistory>) -> PackedState {
        let (first, second) = match counter.state() {
            State::Fixed(fixed) => (fixed.used, 0),
            State::Log(log) => (log.newest.units, 0),
            State::Sliding(sliding) => (sliding.current, sliding.previous),
            State::Token(bucket) | State::Leaky(LeakyBucket { queue: bucket }) => {
                (bucket.surplus, bucket.rate)
            }
        };
        PackedState {
            expires_at: counter.expires_at(),
            first,
            second,
        }
    }

    /// The inverse of [`PackedState::pack`]. `history` is called only for a log.
    #[inline(always)]
    pub(crate) fn unpack(
        self,
        algorithm: Algorithm,
        window: Window,
        history: impl FnOnce() -> PackedHistory,
    ) -> State<PackedHistory> {
        let one_window_before_expiry =
            Time(self.expires_at.0.saturating_sub(window_micros(window)));
        let bucket = TokenBucket {
            full_at: self.expires_at,
            surplus: self.first,
            rate: self.second,
        };
        // `Algorithm` is non-exhaustive. Matching on `State` makes a new algorithm a compile error.
        match State::<()>::unused(algorithm) {
            State::Fixed(_) => State::Fixed(FixedWindow {
                end: self.expires_at,
                used: self.first,
            }),
            State::Log(_) => State::Log(SlidingLog {
                newest: LogEntry {
                    at: one_window_before_expiry,
                    units: self.first,
                },
                older: history(),
            }),
            State::Sliding(_) => State::Sliding(SlidingWindow {
                // A current count lasts through the next window too.
                end: if self.first > 0 {
                    one_window_before_expiry
                } else {
                    self.expires_at
                },
                current: self.first,
                previous: self.second,
            }),
            State::Token(_) => State::Token(bucket),
            State::Leaky(_) => State::Leaky(LeakyBucket { queue: bucket }),
        }
    }

    /// The counter that this state has become by `now`.
    #[inline(always)]
    pub(crate) fn to_counter(
        self,
        algorithm: Algorithm,
        window: Window,
        history: impl FnOnce() -> PackedHistory,
        now: Time,
    ) -> Counter<PackedHistory> {
        Counter::new(self.unpack(algorithm, window, history), window, now)
    }

    /// The handle of the history, given that this is the state of a log.
    #[inline]
    pub(crate) fn history(self) -> HistoryHandle {
        HistoryHandle(self.second)
    }

    #[inline]
    pub(crate) fn set_history(&mut self, handle: HistoryHandle) {
        self.second = handle.0;
    }

    /// The state of a ban, which has no strikes, or of a count of strikes.
    pub(crate) fn penalty(strikes: u64, expires_at: Time) -> PackedState {
        PackedState {
            expires_at,
            first: strikes,
            second: 0,
        }
    }

    /// The count of strikes, given that this is the state of a penalty.
    #[inline]
    pub(crate) fn strikes(self) -> u64 {
        self.first
    }
}
