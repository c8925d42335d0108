//! The answer to a request.

use arrayvec::ArrayVec;

use crate::MAX_LIMITS;

/// A wait in whole milliseconds, or [`Wait::NEVER`], which is longer than any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Wait(u64);

impl Wait {
    /// No wait.
    pub const NONE: Wait = Wait(0);
    /// Waiting cannot help: the cost exceeds the capacity.
    pub const NEVER: Wait = Wait(u64::MAX);

    /// A wait of `ms` milliseconds.
    #[inline]
    pub const fn from_ms(ms: u64) -> Wait {
        Wait(ms)
    }

    /// The milliseconds to wait, if waiting helps.
    #[inline]
    pub fn as_ms(self) -> Option<u64> {
        if self == Wait::NEVER {
            None
        } else {
            Some(self.0)
        }
    }
}

/// Whether a request passes, and the status of its most constraining limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decision {
    /// Whether every limit has room and there is no ban.
    pub allowed: bool,
    /// The capacity of the reported limit.
    pub limit: u64,
    /// Whole units left on it.
    pub remaining: u64,
    /// Denied: how long until the same request passes. Allowed: how long to hold it.
    pub wait: Wait,
    /// How long until the reported counter is wholly unused, or the ban ends.
    pub reset_ms: u64,
    /// The index of the reported limit, or `None` when a ban denied.
    pub which: Option<u8>,
}

/// How one of a request's limits stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LimitStatus {
    /// The most units that it lets be in use.
    pub capacity: u64,
    /// Whole units left on it.
    pub remaining: u64,
    /// How long until it alone has room for the request.
    pub wait: Wait,
    /// How long until its counter is wholly unused.
    pub reset_ms: u64,
}

/// A decision, with the status of every limit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FullDecision {
    /// The decision.
    pub decision: Decision,
    /// The statuses, in the order of the request's limits.
    pub limits: ArrayVec<LimitStatus, MAX_LIMITS>,
}
