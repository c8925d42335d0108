//! The failure policy: the one place that decides when the store cannot.

use tollgate_core::{Limit, Operation, resize_limit, takes_burst};

use crate::local::LocalStore;
use crate::{Decision, Error, Request, Source};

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
                let share = request
                    .map_limits(|limit| share_of(limit, request.core.cost_on(limit), instances));
                local().decide(operation, key, &share, Source::FailedLocal)
            }
        }
    }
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
