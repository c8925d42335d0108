//! A decision with the status of every limit.

use std::time::Duration;

use tollgate_core::Wait;

use crate::{Decision, Source};

/// A [`Decision`], and how each of its request's limits stands.
/// See [`Limiter::hit_all`](crate::Limiter::hit_all).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FullDecision {
    /// Whether the request passes.
    pub decision: Decision,
    /// One for each limit, in the request's order. It is empty if the policy failed open or closed.
    pub limits: Vec<LimitStatus>,
}

/// How one of a request's limits stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LimitStatus {
    /// Whether this limit had room for the request, whatever the others or a ban said.
    pub allowed: bool,
    /// When it would have room. `None` if it had, or if waiting cannot help.
    pub retry_after: Option<Duration>,
    /// Its capacity.
    pub limit: u64,
    /// Whole units left on it.
    pub remaining: u64,
    /// How long until it is wholly unused.
    pub reset_after: Duration,
}

impl FullDecision {
    pub(crate) fn new(full: &tollgate_core::FullDecision, source: Source) -> FullDecision {
        FullDecision {
            decision: Decision::new(full.decision, source),
            limits: full.limits.iter().map(LimitStatus::new).collect(),
        }
    }

    pub(crate) fn without_limits(decision: Decision) -> FullDecision {
        FullDecision {
            decision,
            limits: Vec::new(),
        }
    }
}

impl LimitStatus {
    fn new(status: &tollgate_core::LimitStatus) -> LimitStatus {
        let allowed = status.wait == Wait::NONE;
        let mut retry_after = None;
        if !allowed {
            retry_after = status.wait.as_ms().map(Duration::from_millis);
        }
        LimitStatus {
            allowed,
            retry_after,
            limit: status.capacity,
            remaining: status.remaining,
            reset_after: Duration::from_millis(status.reset_ms),
        }
    }

    /// The same status, as it stands some time later.
    pub(crate) fn aged(self, age: Duration) -> LimitStatus {
        LimitStatus {
            retry_after: self.retry_after.map(|wait| wait.saturating_sub(age)),
            reset_after: self.reset_after.saturating_sub(age),
            ..self
        }
    }
}
