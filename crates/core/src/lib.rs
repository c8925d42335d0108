//! Limits, decisions and the five algorithms.
//!
//! Nothing here does I/O, takes a lock or reads a clock: time is an argument. [`decide`] applies a
//! [`Request`] to the [`Counter`]s that it names, and each algorithm has a file of its own.
//!
//! This crate is a part of Tollgate's implementation. Applications use `tollgate-client`.

mod adopt;
mod algorithm;
mod bytes;
mod counter;
mod decide;
mod decision;
mod error;
mod fixed;
mod leaky;
mod limit;
mod limit_text;
mod log;
mod penalty;
mod request;
mod sliding;
mod time;
mod token;
mod window;

pub use crate::adopt::SavedCounter;
pub use crate::algorithm::Algorithm;
pub use crate::bytes::same_bytes;
pub use crate::counter::{Counter, Parts};
pub use crate::decide::decide;
pub use crate::decision::{Decision, Wait};
pub use crate::error::InvalidLimit;
pub use crate::limit::Limit;
pub use crate::limit_text::parse_spoken_duration_ms;
pub use crate::log::History;
pub use crate::penalty::{BanPolicy, Penalty};
pub use crate::request::{Operation, Request};
pub use crate::time::{Time, parse_duration_ms};
pub use crate::window::Window;

/// The largest limit, burst, cost or number of strikes.
pub const MAX_AMOUNT: u64 = 10_u64.pow(15);
/// Where usage stops growing, however much is charged.
pub const MAX_USAGE: u64 = 10_u64.pow(18);
/// The longest window, ban or wait: 400 days.
pub const MAX_DURATION_MS: u64 = 400 * 86_400_000;
/// The longest that a bucket may take to refill or drain: 100 years.
pub const MAX_DRAIN_MS: u64 = 36_525 * 86_400_000;
/// The most limits in one request.
pub const MAX_LIMITS: usize = 16;
/// The most counters on one key.
pub const MAX_COUNTERS: usize = 1024;
/// The longest key.
pub const MAX_KEY_BYTES: usize = 1024;
/// The longest name of a counter.
pub const MAX_NAME_BYTES: usize = 64;
/// The most entries in a log.
pub const MAX_LOG_ENTRIES: usize = 65_536;
/// The longest interval at which a client may settle what it has counted itself.
pub const MAX_SYNC_MS: u64 = 3_600_000;

/// Checks that a key has an acceptable length.
#[inline]
pub fn check_key(key: &[u8]) -> Result<(), InvalidLimit> {
    if (1..=MAX_KEY_BYTES).contains(&key.len()) {
        Ok(())
    } else {
        Err(InvalidLimit::Key)
    }
}
