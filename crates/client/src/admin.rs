//! The calls that an operator makes. No failure policy stands in for them.

use std::time::Duration;

use tollgate_core::{BanPolicy, check_key};

use crate::limiter::StoreRef;
use crate::request::millis;
use crate::{Error, KeyReport, Limiter, NodeReport};

impl Limiter {
    /// Denies every hit on a key for a time, and gives how much ban it has left. A ban is never shortened.
    ///
    /// In an outage this, [`unban`](Limiter::unban), [`reset`](Limiter::reset) and
    /// [`inspect`](Limiter::inspect) give [`Error::Unavailable`], whatever the failure policy.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # let limiter = tollgate_client::Limiter::in_process();
    /// # let limit: tollgate_client::Limit = "5/h log".parse()?;
    /// limiter.ban("ann", std::time::Duration::from_secs(3600)).await?;
    /// assert!(limiter.hit("ann", &limit).await?.banned);
    /// # Ok(()) }
    /// ```
    pub async fn ban(&self, key: impl AsRef<[u8]>, duration: Duration) -> Result<Duration, Error> {
        let key = key.as_ref();
        let duration_ms = BanPolicy::check_duration_ms(millis(duration))?;
        check_key(key)?;
        let left_ms = match self.store() {
            StoreRef::Remote(remote) => remote.ban(key, duration_ms).await?,
            StoreRef::Local(local) => local.ban(key, duration_ms)?,
        };
        Ok(Duration::from_millis(left_ms))
    }

    /// Lifts a key's ban and forgets its strikes, and says whether it was banned.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # let limiter = tollgate_client::Limiter::in_process();
    /// limiter.ban("ann", std::time::Duration::from_secs(3600)).await?;
    /// assert!(limiter.unban("ann").await?);
    /// # Ok(()) }
    /// ```
    pub async fn unban(&self, key: impl AsRef<[u8]>) -> Result<bool, Error> {
        let key = key.as_ref();
        check_key(key)?;
        match self.store() {
            StoreRef::Remote(remote) => remote.unban(key).await,
            StoreRef::Local(local) => Ok(local.unban(key)?),
        }
    }

    /// Removes a key's counters, and says how many there were. A ban stays.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # let limiter = tollgate_client::Limiter::in_process();
    /// # let limit: tollgate_client::Limit = "5/h log".parse()?;
    /// limiter.hit("ann", &limit).await?;
    /// assert_eq!(limiter.reset("ann").await?, 1);
    /// # Ok(()) }
    /// ```
    pub async fn reset(&self, key: impl AsRef<[u8]>) -> Result<u64, Error> {
        let key = key.as_ref();
        check_key(key)?;
        match self.store() {
            StoreRef::Remote(remote) => remote.reset(key).await,
            StoreRef::Local(local) => Ok(local.reset(key, None)?),
        }
    }

    /// Removes those of a key's counters that have a name, and says how many there were.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # let limiter = tollgate_client::Limiter::in_process();
    /// # let limit: tollgate_client::Limit = "5/h log".parse()?;
    /// limiter.hit("ann", &limit.with_name("login")?).await?;
    /// assert_eq!(limiter.reset_named("ann", "search").await?, 0);
    /// assert_eq!(limiter.reset_named("ann", "login").await?, 1);
    /// # Ok(()) }
    /// ```
    pub async fn reset_named(
        &self,
        key: impl AsRef<[u8]>,
        name: impl AsRef<[u8]>,
    ) -> Result<u64, Error> {
        let key = key.as_ref();
        let name = name.as_ref();
        check_key(key)?;
        match self.store() {
            StoreRef::Remote(remote) => remote.reset_named(key, name).await,
            StoreRef::Local(local) => Ok(local.reset(key, Some(name))?),
        }
    }

    /// Shows a key's counters, reservations, ban and strikes.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # let limiter = tollgate_client::Limiter::in_process();
    /// # let limit: tollgate_client::Limit = "5/h log".parse()?;
    /// limiter.hit("ann", &limit).await?;
    /// assert_eq!(limiter.inspect("ann").await?.counters[0].used, 1);
    /// # Ok(()) }
    /// ```
    pub async fn inspect(&self, key: impl AsRef<[u8]>) -> Result<KeyReport, Error> {
        let key = key.as_ref();
        check_key(key)?;
        match self.store() {
            StoreRef::Remote(remote) => remote.inspect(key).await,
            StoreRef::Local(local) => Ok(local.inspect(key)?),
        }
    }

    /// Asks every node how it is doing. A limiter in the process has no nodes.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # let node = tollgate_node::Node::start(Default::default()).unwrap();
    /// # let builder = tollgate_client::Limiter::builder().timeout(std::time::Duration::from_secs(60));
    /// # let limiter = builder.connect([format!("redis://{}", node.address())])?;
    /// let reports = limiter.node_reports().await;
    /// assert!(reports[0].info.clone()?.contains("used_memory:"));
    /// # Ok(()) }
    /// ```
    pub async fn node_reports(&self) -> Vec<NodeReport> {
        match self.remote() {
            Some(remote) => remote.node_reports().await,
            None => Vec::new(),
        }
    }

    /// Sends the hits of [synced](crate::Request::synced) requests to their nodes now, and the
    /// settlements of dropped [reservations](crate::Reservation). Call it before the program ends, or
    /// the last interval's hits are not counted, and places stay taken until their leases lapse.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() {
    /// # let limiter = tollgate_client::Limiter::in_process();
    /// limiter.flush().await;
    /// # }
    /// ```
    pub async fn flush(&self) {
        if let Some(remote) = self.remote() {
            remote.flush().await;
        }
    }
}
