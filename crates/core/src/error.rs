//! The error for a limit or a request that is not valid.

/// Why a limit, or a request made of limits, was refused.
///
/// ```
/// # use tollgate_core::{InvalidLimit, Limit};
/// assert_eq!("10/0s".parse::<Limit>(), Err(InvalidLimit::Window));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidLimit {
    /// The text is not a limit.
    #[error(
        "a limit is count/window [algo] [burst n], such as 100/min, 5 per 15 minutes log, or 10/s token burst 20"
    )]
    Syntax,
    /// The key is empty or too long.
    #[error("key must have 1 to 1024 bytes")]
    Key,
    /// The limit is too large.
    #[error("limit must be a whole number from 0 to 10^15")]
    Count,
    /// The window is too short, too long or not whole milliseconds.
    #[error(
        "window must be a duration of whole milliseconds from 1ms to 400d, such as 250ms, 10s or 1.5m"
    )]
    Window,
    /// A calendar month was given to an algorithm other than `fixed`.
    #[error("window 'month' is for the fixed algorithm only")]
    Month,
    /// The burst is zero or too large.
    #[error("BURST must be a whole number from 1 to 10^15")]
    Burst,
    /// A burst was given to an algorithm that has none.
    #[error("BURST is for the token and leaky algorithms only")]
    BurstAlgorithm,
    /// The burst is too large for its rate.
    #[error("BURST would take over 100 years to refill at this limit")]
    BurstRefill,
    /// The name is empty or too long.
    #[error("name after AS must have 1 to 64 bytes")]
    Name,
    /// The cost is too large.
    #[error("COST must be a whole number from 0 to 10^15")]
    Cost,
    /// The cost on one limit is too large.
    #[error("UNITS must be a whole number from 0 to 10^15")]
    Units,
    /// The longest hold is too long or not whole milliseconds.
    #[error("MAXWAIT must be a duration of whole milliseconds from 0 to 400d")]
    MaxWait,
    /// A longest hold was given, but nothing queues.
    #[error("MAXWAIT needs a leaky limit")]
    MaxWaitAlgorithm,
    /// The number of strikes is zero or too large.
    #[error("BAN strikes must be a whole number from 1 to 10^15")]
    Strikes,
    /// The time in which strikes add up is too short or too long.
    #[error("BAN within must be a duration of whole milliseconds from 1ms to 400d")]
    Within,
    /// The ban is too short or too long.
    #[error("BAN duration must be a duration of whole milliseconds from 1ms to 400d")]
    BanDuration,
    /// The request has too many limits.
    #[error("too many limits: a command takes at most 16")]
    TooManyLimits,
    /// Two limits have the same algorithm, window and name.
    #[error("two limits name the same counter (algo, window and name): tell them apart with AS")]
    SameCounter,
    /// The key has no room for another counter.
    #[error("too many counters: a key holds at most 1024")]
    TooManyCounters,
    /// A calendar year was given to an algorithm other than `fixed`.
    #[error("window 'year' is for the fixed algorithm only")]
    Year,
    /// The start is not a time.
    #[error(
        "START must be first, or a time such as 2026-01-14, 2026-01-14T09:30:00Z or 2026-01-14T00:00[America/New_York]"
    )]
    Start,
    /// The start has a time of day, and does not say where.
    #[error("START with a time of day needs Z, an offset such as +02:00, or a zone in brackets")]
    StartOffset,
    /// The start names a zone that is unknown, or that has another offset at that time.
    #[error(
        "START must name a known time zone, such as America/New_York, that fits any offset given"
    )]
    StartZone,
    /// A start was given to an algorithm other than `fixed`.
    #[error("START is for the fixed algorithm only")]
    StartAlgorithm,
    /// The id is empty or too long.
    #[error("ID must have 1 to 64 bytes")]
    Id,
    /// The time that a reservation lasts is too short or too long.
    #[error("KEEP must be a duration of whole milliseconds from 1ms to 400d")]
    Keep,
    /// A time for a reservation was given to a hit that leaves none.
    #[error("KEEP needs an ID")]
    KeepWithoutId,
    /// The time that a reservation is renewed for is too short or too long.
    #[error("duration must be whole milliseconds from 1ms to 400d")]
    Renewal,
    /// A hit on a `concurrent` limit has no id, so nothing could free its places.
    #[error("a hit on a concurrent limit needs an ID")]
    ConcurrentWithoutId,
    /// A `concurrent` limit was charged or refunded.
    #[error(
        "a concurrent limit cannot be charged or refunded: use RL.HIT with an ID, and RL.SETTLE"
    )]
    ConcurrentCharge,
    /// The key has no room for another reservation.
    #[error("too many reservations: a key holds at most 100000, so this ID has no room")]
    TooManyReservations,
    /// A request on several keys has a ban policy.
    #[error("BAN cannot be combined with KEY")]
    BanWithKey,
    /// A request on several keys was charged, refunded or settled.
    #[error("KEY is for RL.HIT and RL.PEEK only")]
    KeyOperation,
    /// The key is a plain counter where limits were expected, or the reverse.
    #[error("Operation against a key holding the wrong kind of value")]
    WrongType,
}
