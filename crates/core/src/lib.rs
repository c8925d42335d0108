//! Limits, decisions and the algorithms.
//!
//! [`decide()`] applies a [`Request`] to the [`Counter`]s that it names. A counter wraps the
//! [`State`] of one algorithm, and each algorithm has a file of its own.
//!
//! No decision does I/O, takes a lock or reads a clock. The caller passes the time in, and stores
//! the states between decisions. Parsing a [`Start`] may read the host's zone database.
//!
//! This crate is a part of Tollgate's implementation. Applications use `tollgate-client`.

mod algorithm;
mod bounds;
mod bytes;
mod calendar;
mod concurrent;
mod counter;
mod decide;
mod decision;
mod duration;
mod entries;
mod error;
mod fixed;
mod leaky;
mod limit;
mod limit_text;
mod log;
mod meter;
mod penalty;
mod receipt;
mod request;
mod sliding;
mod start;
mod steps;
mod time;
mod token;
mod window;

pub use crate::algorithm::{ALGORITHMS, Algorithm, parse_algorithm, takes_burst};
pub use crate::bounds::{
    DEFAULT_KEEP_MS, MAX_AMOUNT, MAX_COUNTERS, MAX_DRAIN_MS, MAX_DURATION_MS, MAX_ID_BYTES,
    MAX_KEY_BYTES, MAX_LIMITS, MAX_LOG_ENTRIES, MAX_NAME_BYTES, MAX_RESERVATIONS,
    MAX_RESERVED_LOG_ENTRIES, MAX_SYNC_MS, MAX_USAGE, check_id, check_key,
};
pub use crate::bytes::same_bytes;
pub use crate::calendar::{window_end_at, window_millis_at};
pub use crate::concurrent::Concurrent;
pub use crate::counter::{Counter, State};
pub use crate::decide::decide;
pub use crate::decision::{Decision, FullDecision, LimitStatus, Wait};
pub use crate::duration::{parse_duration_ms, parse_spoken_duration_ms};
pub use crate::entries::Entries;
pub use crate::error::InvalidLimit;
pub use crate::fixed::FixedWindow;
pub use crate::leaky::LeakyBucket;
pub use crate::limit::{Limit, resize_limit};
pub use crate::log::SlidingLog;
pub use crate::penalty::{BanPolicy, Penalty};
pub use crate::receipt::Receipt;
pub use crate::request::{Operation, Request};
pub use crate::sliding::SlidingWindow;
pub use crate::start::Start;
pub use crate::steps::{Judgement, Taken, adjust, commit, judge, settle, status_of, sum_up};
pub use crate::time::Time;
pub use crate::token::TokenBucket;
pub use crate::window::{Window, parse_calendar_window};
