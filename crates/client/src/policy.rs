//! The failure policy: the one place that decides when the store cannot.

use tollgate_core::{Limit, Operation, resize_limit, takes_burst};
use tollgate_net::LogThrottle;

use crate::ending::Ending;
use crate::local::LocalStore;
use crate::{Decision, Error, FullDecision, Request, Source};

/// What answers when the store cannot. See [`Builder::on_failure`](crate::Builder::on_failure).
///
/// ```
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
/// # use tollgate_client::{FailurePolicy, Limit, Limiter};
/// # let dead_node = "redis://127.0.0.1:0";
/// let policy = FailurePolicy::Local { instances: 4 };
/// let limiter = Limiter::builder().on_failure(policy).connect([dead_node])?;
/// assert_eq!(limiter.hit("ann", "100/min".parse::<Limit>()?).await?.limit, 25);
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FailurePolicy {
    /// Allow everything.
    Open,
    /// Deny everything.
    Closed,
    /// Count in this process, at its share of each limit, which is at least 1.
    Local {
        /// How many processes share the limits.
        instances: u32,
    },
}

impl FailurePolicy {
    /// Logs that the store has left a call to this policy.
    pub(crate) fn log_fallback(self) {
        static LOG: LogThrottle = LogThrottle::new();
        LOG.warn(format_args!(
            "the store did not answer; the failure policy {self:?} is deciding"
        ));
    }

    /// Only the `Local` policy calls `local`, so the others never start a store.
    pub(crate) fn decide<'a>(
        self,
        operation: Operation,
        key: &[u8],
        request: &Request,
        local: impl FnOnce() -> &'a LocalStore,
    ) -> Result<Decision, Error> {
        match self {
            FailurePolicy::Open => Ok(Decision::failed_open()),
            FailurePolicy::Closed => Ok(Decision::failed_closed()),
            FailurePolicy::Local { instances } => {
                let share = share_of_request(request, instances);
                local().decide(operation, key, &share, Source::FailedLocal)
            }
        }
    }

    /// The same, with the limits' statuses if the request asks for them and they are counted.
    pub(crate) fn decide_in_full<'a>(
        self,
        operation: Operation,
        key: &[u8],
        request: &Request,
        local: impl FnOnce() -> &'a LocalStore,
    ) -> Result<FullDecision, Error> {
        let Some(instances) = self.instances() else {
            let decision = self.decide(operation, key, request, local)?;
            return Ok(FullDecision::without_limits(decision));
        };
        let share = share_of_request(request, instances);
        local().decide_in_full(operation, key, &share, Source::FailedLocal)
    }

    /// What limits are divided by, if this policy counts.
    pub(crate) fn instances(self) -> Option<u32> {
        match self {
            FailurePolicy::Open | FailurePolicy::Closed => None,
            FailurePolicy::Local { instances } => Some(instances),
        }
    }
}

/// A settlement sets the rate of a bucket that it names, so it must name the same share as its hit.
pub(crate) fn ending_for_share(ending: &Ending, instances: u32) -> Ending {
    match ending {
        Ending::SettleWith(costs) => Ending::SettleWith(share_of_request(costs, instances)),
        Ending::Settle | Ending::Cancel => ending.clone(),
    }
}

fn share_of_request(request: &Request, instances: u32) -> Request {
    request.map_limits(|limit| share_of(limit, request.core.cost_on(limit), instances))
}

/// One process's share of a limit, which is at least 1 unless the limit is 0.
fn share_of(limit: &Limit, cost: u64, instances: u32) -> Limit {
    let divide = |amount: u64| (amount / u64::from(instances.max(1))).max(amount.min(1));
    // A share too small for the request would deny it for the whole outage.
    let least_capacity = cost.min(limit.capacity());
    let capacity = divide(limit.capacity()).max(least_capacity);
    let count = if takes_burst(limit.algorithm()) {
        divide(limit.count())
    } else {
        capacity
    };
    resize_limit(limit, count, capacity)
}
