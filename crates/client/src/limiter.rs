//! The limiter, and its failure policy.

use std::fmt;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use tokio::time::{Instant, sleep};
use tollgate_core::{MAX_DURATION_MS, Operation};

use crate::denials::Denials;
use crate::local::Local;
use crate::remote::Remote;
use crate::router::Router;
use crate::synced::Synced;
use crate::{Builder, Decision, Error, Request, Source};

/// What answers when the store cannot. See [`Builder::on_failure`].
///
/// ```
/// # use tollgate_client::{FailurePolicy, Limiter};
/// let builder = Limiter::builder().on_failure(FailurePolicy::Local { instances: 4 });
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

/// Decides whether requests pass. Clones are cheap, and share connections and counters.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
/// # use tollgate_client::{Limit, Limiter};
/// let (limiter, limit) = (Limiter::in_process(), "1/h log".parse::<Limit>()?);
/// assert!(limiter.clone().hit("ann", &limit).await?.allowed);
/// assert!(!limiter.hit("ann", &limit).await?.allowed);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Limiter(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub(crate) remote: Option<Arc<Remote>>,
    /// The store if there are no nodes, and otherwise the fallback.
    pub(crate) local: LazyLock<Local, Box<dyn FnOnce() -> Local + Send>>,
    pub(crate) policy: FailurePolicy,
}

impl Limiter {
    /// A limiter over one node; over several, which it spreads keys across in the same way whatever
    /// their order; or over a cluster, which it follows from any one of its nodes.
    ///
    /// A URL is `redis://[:password@]host:port`, or `rediss://…` for TLS. Connections are made in the
    /// background, on the current tokio runtime, so a node that is down is no error here.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # let nodes = [(); 2].map(|()| tollgate_node::Node::start(Default::default()).unwrap());
    /// # let [first, second] = nodes.each_ref().map(|node| format!("redis://{}", node.address()));
    /// let limiter = tollgate_client::Limiter::connect([first, second])?;
    /// # Ok(()) }
    /// ```
    pub fn connect(urls: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Limiter, Error> {
        Limiter::builder().connect(urls)
    }

    /// A limiter whose counters live in this process.
    ///
    /// ```
    /// let limiter = tollgate_client::Limiter::in_process();
    /// ```
    pub fn in_process() -> Limiter {
        Limiter::builder().in_process()
    }

    /// Starts to set up a limiter with other than the defaults.
    ///
    /// ```
    /// let limiter = tollgate_client::Limiter::builder().max_memory(16 << 20).in_process();
    /// ```
    pub fn builder() -> Builder {
        Builder::new()
    }

    pub(crate) fn over(
        router: Option<Arc<Router>>,
        &Builder {
            policy, max_memory, ..
        }: &Builder,
    ) -> Limiter {
        let remote = router.map(|router| {
            Arc::new(Remote {
                router,
                denials: Denials::new(),
                synced: Synced::default(),
            })
        });
        Limiter(Arc::new(Inner {
            remote,
            local: LazyLock::new(Box::new(move || Local::new(max_memory))),
            policy,
        }))
    }

    /// Counts a request if every limit has room for it. A hit whose fate is unknown is never sent again.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # let (limiter, limit) = (tollgate_client::Limiter::in_process(), "5/h log".parse::<tollgate_client::Limit>()?);
    /// assert_eq!(limiter.hit("ann", &limit).await?.remaining, 4);
    /// # Ok(()) }
    /// ```
    pub async fn hit(
        &self,
        key: impl AsRef<[u8]>,
        request: impl Into<Request>,
    ) -> Result<Decision, Error> {
        self.decide(Operation::Hit, key.as_ref(), &request.into())
            .await
    }

    /// Says what a hit would get, and changes nothing.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # let (limiter, limit) = (tollgate_client::Limiter::in_process(), "5/h log".parse::<tollgate_client::Limit>()?);
    /// assert_eq!(limiter.peek("ann", &limit).await?.remaining, 5);
    /// # Ok(()) }
    /// ```
    pub async fn peek(
        &self,
        key: impl AsRef<[u8]>,
        request: impl Into<Request>,
    ) -> Result<Decision, Error> {
        self.decide(Operation::Peek, key.as_ref(), &request.into())
            .await
    }

    /// Records usage that has already happened, even past the limit, and says how a hit would now fare.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # let (limiter, limit) = (tollgate_client::Limiter::in_process(), "5/h log".parse::<tollgate_client::Limit>()?);
    /// assert!(!limiter.charge("ann", limit.with_units(1200)?).await?.allowed);
    /// # Ok(()) }
    /// ```
    pub async fn charge(
        &self,
        key: impl AsRef<[u8]>,
        request: impl Into<Request>,
    ) -> Result<Decision, Error> {
        self.decide(Operation::Charge, key.as_ref(), &request.into())
            .await
    }

    /// Gives usage back, and says how a hit would now fare.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # let (limiter, limit) = (tollgate_client::Limiter::in_process(), "5/h log".parse::<tollgate_client::Limit>()?);
    /// limiter.hit("ann", &limit).await?;
    /// assert_eq!(limiter.refund("ann", &limit).await?.remaining, 5);
    /// # Ok(()) }
    /// ```
    pub async fn refund(
        &self,
        key: impl AsRef<[u8]>,
        request: impl Into<Request>,
    ) -> Result<Decision, Error> {
        self.decide(Operation::Refund, key.as_ref(), &request.into())
            .await
    }

    /// Hits until a hit passes, and sleeps out its hold: for workers that would rather queue than fail.
    ///
    /// It gives the denial as soon as it is plain that `patience` is not enough, or if the policy
    /// failed closed. Retries are jittered.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # use {std::time::Duration, tollgate_client::{Limit, Limiter}};
    /// let (limiter, limit) = (Limiter::in_process(), "1/10ms token".parse::<Limit>()?);
    /// for _job in 0..3 {
    ///     assert!(limiter.until_allowed("partner-api", &limit, Duration::from_secs(30)).await?.allowed);
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn until_allowed(
        &self,
        key: impl AsRef<[u8]>,
        request: impl Into<Request>,
        patience: Duration,
    ) -> Result<Decision, Error> {
        let (key, mut request) = (key.as_ref(), request.into());
        let deadline = Instant::now() + patience.min(Duration::from_millis(MAX_DURATION_MS));
        let left = || deadline.saturating_duration_since(Instant::now());
        loop {
            if request.queues() {
                // A place in the queue that could not be waited for would be taken from somebody else.
                let asked = request
                    .core
                    .max_wait_ms()
                    .map_or(Duration::MAX, Duration::from_millis);
                request = request.max_wait(asked.min(left()))?;
            }
            let decision = self.decide(Operation::Hit, key, &request).await?;
            match decision
                .retry_after
                .filter(|wait| *wait < left() && decision.source != Source::FailedClosed)
            {
                Some(wait) => {
                    sleep(
                        (wait
                            + wait
                                .min(Duration::from_secs(10))
                                .mul_f64(fastrand::f64() / 10.0))
                        .min(left()),
                    )
                    .await
                }
                None if decision.hold.is_zero() => return Ok(decision),
                None => {
                    sleep(decision.hold).await;
                    return Ok(Decision {
                        hold: Duration::ZERO,
                        ..decision
                    });
                }
            }
        }
    }

    async fn decide(
        &self,
        operation: Operation,
        key: &[u8],
        request: &Request,
    ) -> Result<Decision, Error> {
        match (
            self.try_decide(operation, key, request).await,
            self.0.policy,
        ) {
            (Err(Error::Unavailable), FailurePolicy::Local { instances }) => {
                self.decide_locally(operation, key, request, instances)
            }
            (Err(Error::Unavailable), policy) => Ok(Decision::blind(policy == FailurePolicy::Open)),
            (outcome, _) => outcome,
        }
    }
}

impl fmt::Debug for Limiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Limiter")
            .field("policy", &self.0.policy)
            .finish_non_exhaustive()
    }
}
