//! The limiter, and its calls that decide.

use std::fmt;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use tokio::time::{Instant, sleep};
use tollgate_core::{MAX_DURATION_MS, Operation, check_key};

use crate::local::LocalStore;
use crate::remote::RemoteStore;
use crate::{Decision, Error, FailurePolicy, Request, Source};

/// [`Limiter::until_allowed`] adds up to a tenth to each wait, and no more than this.
const MAX_JITTER: Duration = Duration::from_secs(1);

/// Decides whether requests pass. Clones are cheap, and share connections and counters.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
/// # use tollgate_client::{Limit, Limiter};
/// let limiter = Limiter::in_process();
/// let limit: Limit = "1/h log".parse()?;
/// assert!(limiter.clone().hit("ann", &limit).await?.allowed);
/// assert!(!limiter.hit("ann", &limit).await?.allowed);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Limiter {
    stores: Arc<Stores>,
    mode: Mode,
}

struct Stores {
    remote: Option<RemoteStore>,
    /// It is the store if there are no nodes, and otherwise the `Local` policy's.
    local: LazyLock<LocalStore, Box<dyn FnOnce() -> LocalStore + Send>>,
}

/// Who decides.
#[derive(Clone, Copy, Debug)]
enum Mode {
    StoreThenPolicy(FailurePolicy),
    StoreOnly,
    PolicyOnly(FailurePolicy),
}

/// Where a limiter's counters are.
pub(crate) enum StoreRef<'a> {
    Remote(&'a RemoteStore),
    Local(&'a LocalStore),
}

impl Limiter {
    /// `local` is called when the store in this process is first needed.
    pub(crate) fn new(
        remote: Option<RemoteStore>,
        local: impl FnOnce() -> LocalStore + Send + 'static,
        policy: FailurePolicy,
    ) -> Limiter {
        let stores = Stores {
            remote,
            local: LazyLock::new(Box::new(local)),
        };
        Limiter {
            stores: Arc::new(stores),
            mode: Mode::StoreThenPolicy(policy),
        }
    }

    /// Counts a request if every limit has room for it. A hit that got no reply is never sent again.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # let limiter = tollgate_client::Limiter::in_process();
    /// # let limit: tollgate_client::Limit = "5/h log".parse()?;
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
    /// # let limiter = tollgate_client::Limiter::in_process();
    /// # let limit: tollgate_client::Limit = "5/h log".parse()?;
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
    /// # let limiter = tollgate_client::Limiter::in_process();
    /// # let limit: tollgate_client::Limit = "5/h log".parse()?;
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
    /// # let limiter = tollgate_client::Limiter::in_process();
    /// # let limit: tollgate_client::Limit = "5/h log".parse()?;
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
    /// let limiter = Limiter::in_process();
    /// let limit: Limit = "1/10ms token".parse()?;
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
        let mut request = request.into();
        let deadline = Instant::now() + patience.min(Duration::from_millis(MAX_DURATION_MS));
        let time_left = || deadline.saturating_duration_since(Instant::now());
        loop {
            if request.queues() {
                // A place in the queue that could not be waited for would be taken from somebody else.
                let max_wait_ms = request.core.max_wait_ms().unwrap_or(u64::MAX);
                let max_wait = Duration::from_millis(max_wait_ms).min(time_left());
                request = request.max_wait(max_wait)?;
            }
            let mut decision = self.decide(Operation::Hit, key.as_ref(), &request).await?;
            if let Some(wait) = decision.retry_after
                && wait < time_left()
                && decision.source != Source::FailedClosed
            {
                let jitter = (wait / 10).min(MAX_JITTER).mul_f64(fastrand::f64());
                sleep((wait + jitter).min(time_left())).await;
                continue;
            }
            if !decision.hold.is_zero() {
                sleep(decision.hold).await;
                decision.hold = Duration::ZERO;
            }
            return Ok(decision);
        }
    }

    /// The denial that a hit would get without asking a node, because a node has just given it.
    ///
    /// A program that hits several keys in turn can look first, and spare the others a hit and a refund.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # use tollgate_client::{Limit, Limiter};
    /// # let limiter = Limiter::connect(["redis://127.0.0.1:0"])?;
    /// assert_eq!(limiter.recent_denial("ann", "5/s".parse::<Limit>()?), None);
    /// # Ok(()) }
    /// ```
    pub fn recent_denial(
        &self,
        key: impl AsRef<[u8]>,
        request: impl Into<Request>,
    ) -> Option<Decision> {
        self.remote()?.recent_denial(key.as_ref(), &request.into())
    }

    /// A clone that has no failure policy: in an outage, its calls give [`Error::Unavailable`].
    ///
    /// With [`policy_only`](Limiter::policy_only), it lets a program choose the policy for each call.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # use tollgate_client::{Error, FailurePolicy, Limit, Limiter, Source};
    /// # let dead_node = "redis://127.0.0.1:0";
    /// let limiter = Limiter::connect([dead_node])?.without_fallback();
    /// let limit: Limit = "5/s".parse()?;
    /// assert_eq!(limiter.hit("ann", &limit).await, Err(Error::Unavailable));
    ///
    /// let decision = limiter.policy_only(FailurePolicy::Closed).hit("ann", &limit).await?;
    /// assert_eq!(decision.source, Source::FailedClosed);
    /// # Ok(()) }
    /// ```
    #[must_use]
    pub fn without_fallback(&self) -> Limiter {
        self.in_mode(Mode::StoreOnly)
    }

    /// A clone that decides by `policy` alone, as if the store were down. The `Local` policy's
    /// counters are shared by all clones. See [`without_fallback`](Limiter::without_fallback).
    #[must_use]
    pub fn policy_only(&self, policy: FailurePolicy) -> Limiter {
        self.in_mode(Mode::PolicyOnly(policy))
    }

    pub(crate) fn store(&self) -> StoreRef<'_> {
        match &self.stores.remote {
            Some(remote) => StoreRef::Remote(remote),
            None => StoreRef::Local(&self.stores.local),
        }
    }

    pub(crate) fn remote(&self) -> Option<&RemoteStore> {
        self.stores.remote.as_ref()
    }

    fn in_mode(&self, mode: Mode) -> Limiter {
        Limiter {
            stores: self.stores.clone(),
            mode,
        }
    }

    async fn decide(
        &self,
        operation: Operation,
        key: &[u8],
        request: &Request,
    ) -> Result<Decision, Error> {
        check_key(key)?;
        let local = || &*self.stores.local;
        if let Mode::PolicyOnly(policy) = self.mode {
            return policy.decide(operation, key, request, local);
        }
        let answer = match self.store() {
            StoreRef::Remote(remote) => remote.decide(operation, key, request).await,
            StoreRef::Local(local) => local.decide(operation, key, request, Source::Store),
        };
        if let Err(Error::Unavailable) = answer
            && let Mode::StoreThenPolicy(policy) = self.mode
        {
            return policy.decide(operation, key, request, local);
        }
        answer
    }
}

impl fmt::Debug for Limiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Limiter")
            .field("mode", &self.mode)
            .finish_non_exhaustive()
    }
}
