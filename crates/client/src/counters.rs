//! Plain counters: keys that are one integer, with an expiry.

use std::time::Duration;

use tollgate_core::{MAX_DURATION_MS, check_key};

use crate::limiter::{Mode, StoreRef};
use crate::request::millis;
use crate::{Count, Error, FailurePolicy, Limiter, Source};

impl Limiter {
    /// Adds `amount`, which may be negative, to a plain counter. A missing counter starts from 0.
    /// One that has no expiry gets `expires_in`, which is from 1 ms to 400 days.
    ///
    /// A key holds either limits or a plain counter. In an outage the `Local` policy counts in this
    /// process, and the others give [`Error::Unavailable`]. An increment is never sent twice.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # let limiter = tollgate_client::Limiter::in_process();
    /// let hour = Some(std::time::Duration::from_secs(3600));
    /// limiter.increment("failures:ann", 1, hour).await?;
    /// assert_eq!(limiter.increment("failures:ann", 2, hour).await?.value, 3);
    /// # Ok(()) }
    /// ```
    pub async fn increment(
        &self,
        key: impl AsRef<[u8]>,
        amount: i64,
        expires_in: Option<Duration>,
    ) -> Result<Count, Error> {
        let key = key.as_ref();
        check_key(key)?;
        let expiry_ms = expires_in.map(checked_expiry_ms).transpose()?;
        let answer = match self.store_unless_policy_only() {
            Some(StoreRef::Remote(remote)) => remote.increment(key, amount, expiry_ms).await,
            Some(StoreRef::Local(local)) => local.increment(key, amount, expiry_ms, Source::Store),
            None => Err(Error::Unavailable),
        };
        if answer == Err(Error::Unavailable) && self.falls_back_locally() {
            return self
                .local()
                .increment(key, amount, expiry_ms, Source::FailedLocal);
        }
        answer
    }

    /// Reads a plain counter, which is 0 if it is missing. An outage is as for
    /// [`increment`](Limiter::increment).
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # let limiter = tollgate_client::Limiter::in_process();
    /// assert_eq!(limiter.count("failures:ann").await?.value, 0);
    /// limiter.increment("failures:ann", 5, None).await?;
    /// assert_eq!(limiter.count("failures:ann").await?.value, 5);
    /// # Ok(()) }
    /// ```
    pub async fn count(&self, key: impl AsRef<[u8]>) -> Result<Count, Error> {
        let key = key.as_ref();
        check_key(key)?;
        let answer = match self.store_unless_policy_only() {
            Some(StoreRef::Remote(remote)) => remote.count(key).await,
            Some(StoreRef::Local(local)) => local.count(key, Source::Store),
            None => Err(Error::Unavailable),
        };
        if answer == Err(Error::Unavailable) && self.falls_back_locally() {
            return self.local().count(key, Source::FailedLocal);
        }
        answer
    }

    /// Makes a plain counter expire `expires_in` from now, and says whether there was one. An outage
    /// is as for [`increment`](Limiter::increment).
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # let limiter = tollgate_client::Limiter::in_process();
    /// let hour = std::time::Duration::from_secs(3600);
    /// assert!(!limiter.expire("failures:ann", hour).await?);
    /// limiter.increment("failures:ann", 1, Some(hour)).await?;
    /// assert!(limiter.expire("failures:ann", hour * 24).await?);
    /// assert!(limiter.count("failures:ann").await?.expires_in > Some(hour * 23));
    /// # Ok(()) }
    /// ```
    pub async fn expire(&self, key: impl AsRef<[u8]>, expires_in: Duration) -> Result<bool, Error> {
        let key = key.as_ref();
        check_key(key)?;
        let expiry_ms = checked_expiry_ms(expires_in)?;
        let answer = match self.store_unless_policy_only() {
            Some(StoreRef::Remote(remote)) => remote.expire(key, expiry_ms).await,
            Some(StoreRef::Local(local)) => local.expire(key, expiry_ms),
            None => Err(Error::Unavailable),
        };
        if answer == Err(Error::Unavailable) && self.falls_back_locally() {
            return self.local().expire(key, expiry_ms);
        }
        answer
    }

    /// Removes a key, whatever it holds, and says whether it was there. In an outage it gives
    /// [`Error::Unavailable`], but still removes what the `Local` policy has counted.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # let limiter = tollgate_client::Limiter::in_process();
    /// limiter.increment("failures:ann", 5, None).await?;
    /// assert!(limiter.delete("failures:ann").await?);
    /// assert_eq!(limiter.count("failures:ann").await?.value, 0);
    /// # Ok(()) }
    /// ```
    pub async fn delete(&self, key: impl AsRef<[u8]>) -> Result<bool, Error> {
        let key = key.as_ref();
        check_key(key)?;
        match self.store() {
            StoreRef::Remote(remote) => {
                if let Some((fallback, _)) = self.started_fallback() {
                    fallback.delete(key);
                }
                remote.delete(key).await
            }
            StoreRef::Local(local) => Ok(local.delete(key)),
        }
    }

    /// [Deletes](Limiter::delete) every key that starts with `prefix`, and says how many there were.
    ///
    /// It reads all the keys of every node, a page at a time, so a key that is made meanwhile may
    /// remain. The prefix cannot be empty.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # let limiter = tollgate_client::Limiter::in_process();
    /// limiter.increment("failures:ann", 5, None).await?;
    /// limiter.increment("visits:ann", 5, None).await?;
    /// assert_eq!(limiter.delete_prefixed("failures:").await?, 1);
    /// # Ok(()) }
    /// ```
    pub async fn delete_prefixed(&self, prefix: impl AsRef<[u8]>) -> Result<u64, Error> {
        let prefix = prefix.as_ref();
        check_key(prefix)?;
        match self.store() {
            StoreRef::Remote(remote) => {
                if let Some((fallback, _)) = self.started_fallback() {
                    fallback.delete_prefixed(prefix);
                }
                remote.delete_prefixed(prefix).await
            }
            StoreRef::Local(local) => Ok(local.delete_prefixed(prefix)),
        }
    }

    fn store_unless_policy_only(&self) -> Option<StoreRef<'_>> {
        match self.mode() {
            Mode::StoreThenPolicy(_) | Mode::StoreOnly => Some(self.store()),
            Mode::PolicyOnly(_) => None,
        }
    }

    fn falls_back_locally(&self) -> bool {
        matches!(self.mode().policy(), Some(FailurePolicy::Local { .. }))
    }
}

fn checked_expiry_ms(expires_in: Duration) -> Result<u64, Error> {
    let expiry_ms = millis(expires_in);
    if !(1..=MAX_DURATION_MS).contains(&expiry_ms) {
        return Err(Error::Setup(
            "a counter's expiry must be from 1 ms to 400 days".into(),
        ));
    }
    Ok(expiry_ms)
}
