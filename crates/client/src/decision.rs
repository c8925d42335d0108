//! The answer to a call.

use std::time::Duration;

/// Where a decision came from.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
/// # use tollgate_client::{Limit, Limiter, Source};
/// let decision = Limiter::in_process().hit("ann", "1/s".parse::<Limit>()?).await?;
/// assert_eq!(decision.source, Source::Store);
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Source {
    /// The store decided.
    Store,
    /// The store denied the same request within the last second, and its wait has not ended.
    RecentDenial,
    /// A [synced](crate::Request::synced) request was counted here, to be sent to its node later.
    Synced,
    /// The store did not answer, and [`FailurePolicy::Local`](crate::FailurePolicy::Local) counted here.
    FailedLocal,
    /// The store did not answer, and the request is let through. The figures are 0.
    FailedOpen,
    /// The store did not answer, and the request is refused. The figures are 0.
    FailedClosed,
}

/// Whether a request passes, and how its most constraining limit stands.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
/// # use tollgate_client::{Limit, Limiter};
/// let limiter = Limiter::in_process();
/// let limit: Limit = "1/h log".parse()?;
/// assert_eq!(limiter.hit("ann", &limit).await?.remaining, 0);
/// let denied = limiter.hit("ann", &limit).await?;
/// assert!(!denied.allowed && denied.retry_after.is_some_and(|wait| wait.as_secs() > 3500));
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Decision {
    /// Whether the request may go ahead, after its `hold`.
    pub allowed: bool,
    /// How long a `leaky` limit asks that an allowed request be held.
    pub hold: Duration,
    /// When a denied request would pass. `None` if it was allowed, or if waiting cannot help.
    pub retry_after: Option<Duration>,
    /// The capacity of the reported limit.
    pub limit: u64,
    /// Whole units left on it.
    pub remaining: u64,
    /// How long until it is wholly unused, or the ban ends.
    pub reset_after: Duration,
    /// The index of the reported limit in the request, from 0. It is 0 under a ban too.
    pub which: usize,
    /// Whether a ban denied.
    pub banned: bool,
    /// Where the decision came from.
    pub source: Source,
}

impl Decision {
    pub(crate) fn new(decision: tollgate_core::Decision, source: Source) -> Decision {
        let wait = decision.wait.as_ms().map(Duration::from_millis);
        let mut hold = Duration::ZERO;
        let mut retry_after = None;
        if decision.allowed {
            hold = wait.unwrap_or_default();
        } else {
            retry_after = wait;
        }
        Decision {
            allowed: decision.allowed,
            hold,
            retry_after,
            limit: decision.limit,
            remaining: decision.remaining,
            reset_after: Duration::from_millis(decision.reset_ms),
            which: decision.which.unwrap_or(0).into(),
            banned: decision.which.is_none(),
            source,
        }
    }

    pub(crate) fn failed_open() -> Decision {
        Decision {
            allowed: true,
            hold: Duration::ZERO,
            retry_after: None,
            limit: 0,
            remaining: 0,
            reset_after: Duration::ZERO,
            which: 0,
            banned: false,
            source: Source::FailedOpen,
        }
    }

    pub(crate) fn failed_closed() -> Decision {
        Decision {
            allowed: false,
            retry_after: Some(Duration::from_secs(1)),
            source: Source::FailedClosed,
            ..Decision::failed_open()
        }
    }

    /// The same decision, as it stands some time later.
    pub(crate) fn aged(self, age: Duration, source: Source) -> Decision {
        let retry_after = self.retry_after.map(|wait| wait.saturating_sub(age));
        Decision {
            retry_after,
            reset_after: self.reset_after.saturating_sub(age),
            source,
            ..self
        }
    }
}
