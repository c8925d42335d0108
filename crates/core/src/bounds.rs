//! The bounds on what a request may ask for, and on what a key may hold.

use crate::InvalidLimit;
use crate::duration::{DAY_MS, HOUR_MS, MINUTE_MS};

/// The largest limit, burst, cost or number of strikes.
pub const MAX_AMOUNT: u64 = 10_u64.pow(15);
/// Where usage stops growing, however much is charged.
pub const MAX_USAGE: u64 = 10_u64.pow(18);
/// The longest window, ban or wait: 400 days.
pub const MAX_DURATION_MS: u64 = 400 * DAY_MS;
/// The longest that a bucket may take to refill or drain: 100 years.
pub const MAX_DRAIN_MS: u64 = 36_525 * DAY_MS;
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
/// The same for a log that a hit with an id has joined. It has room for a key's reservations.
pub const MAX_RESERVED_LOG_ENTRIES: usize = 262_144;
/// The longest id of a reservation.
pub const MAX_ID_BYTES: usize = 64;
/// The most reservations on one key.
pub const MAX_RESERVATIONS: u64 = 100_000;
/// How long a reservation lasts if its hit gives no time.
pub const DEFAULT_KEEP_MS: u64 = MINUTE_MS;
/// The longest interval at which a client may report the hits that it has counted locally.
pub const MAX_SYNC_MS: u64 = HOUR_MS;

/// Checks that a key has an acceptable length.
#[inline]
pub fn check_key(key: &[u8]) -> Result<(), InvalidLimit> {
    if (1..=MAX_KEY_BYTES).contains(&key.len()) {
        Ok(())
    } else {
        Err(InvalidLimit::Key)
    }
}

/// Checks that the id of a reservation has an acceptable length.
pub fn check_id(id: &[u8]) -> Result<(), InvalidLimit> {
    if (1..=MAX_ID_BYTES).contains(&id.len()) {
        Ok(())
    } else {
        Err(InvalidLimit::Id)
    }
}
