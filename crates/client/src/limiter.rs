//! The limiter, and its calls that decide.

use std::fmt;
use std::sync::{Arc, LazyLock};

use futures_util::future::BoxFuture;
use tollgate_core::{Operation, check_key};

use crate::ids::IdSource;
use crate::local::LocalStore;
use crate::query::Query;
use crate::remote::RemoteStore;
use crate::{Decision, Error, FailurePolicy, Request, Source};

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
    ids: IdSource,
}

/// Who decides.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Mode {
    StoreThenPolicy(FailurePolicy),
    StoreOnly,
    PolicyOnly(FailurePolicy),
}

impl Mode {
    pub(crate) fn policy(self) -> Option<FailurePolicy> {
        match self {
            Mode::StoreThenPolicy(policy) | Mode::PolicyOnly(policy) => Some(policy),
            Mode::StoreOnly => None,
        }
    }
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
            ids: IdSource::new(),
        };
        Limiter {
            stores: Arc::new(stores),
            mode: Mode::StoreThenPolicy(policy),
        }
    }

    /// Counts a request if every limit has room for it. A hit that got no reply is never sent again,
    /// unless it has an [id](Request::id).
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

    /// The store in this process, which is started if it has not been.
    pub(crate) fn local(&self) -> &LocalStore {
        &self.stores.local
    }

    /// The `Local` policy's store and its `instances`, if that is the policy and it has been used.
    pub(crate) fn started_fallback(&self) -> Option<(&LocalStore, u32)> {
        let instances = self.mode.policy()?.instances()?;
        let is_policy_only = matches!(self.mode, Mode::PolicyOnly(_));
        if self.remote().is_none() && !is_policy_only {
            return None;
        }
        Some((LazyLock::get(&self.stores.local)?, instances))
    }

    pub(crate) fn mode(&self) -> Mode {
        self.mode
    }

    pub(crate) fn new_id(&self) -> String {
        self.stores.ids.next()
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
        if !request.is_plain() {
            return self.decide_as_query(operation, key, request).await;
        }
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
            policy.log_fallback();
            return policy.decide(operation, key, request, local);
        }
        answer
    }

    /// It is boxed here, out of line, to keep both the future and the stack of a plain hit small.
    #[inline(never)]
    fn decide_as_query<'a>(
        &'a self,
        operation: Operation,
        key: &'a [u8],
        request: &'a Request,
    ) -> BoxFuture<'a, Result<Decision, Error>> {
        Box::pin(async move {
            let query = Query::new(operation, key, request);
            Ok(self.answer(&query).await?.full.decision)
        })
    }
}

impl fmt::Debug for Limiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Limiter")
            .field("mode", &self.mode)
            .finish_non_exhaustive()
    }
}
