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
}
