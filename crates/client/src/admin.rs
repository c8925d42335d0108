//! The calls that an operator makes on a key. No failure policy stands in for them.

use std::time::Duration;

use redis_protocol::resp2::types::OwnedFrame;
use tollgate_core::{BanPolicy, check_key};
use tollgate_protocol::encode_command;

use crate::remote::Remote;
use crate::request::millis;
use crate::synced::Synced;
use crate::{Error, Limiter};

impl Remote {
    async fn count(&self, name: &str, key: &[u8], args: &[&[u8]]) -> Result<u64, Error> {
        let command = || encode_command(&[&[name.as_bytes(), key], args].concat());
        let read = |reply: &OwnedFrame| {
            if let OwnedFrame::Integer(count) = reply {
                u64::try_from(*count).ok()
            } else {
                None
            }
        };
        self.forgiving(key, self.call(key, command, read)).await
    }
}

impl Limiter {
    /// Denies every hit on a key for a time, and gives how much ban it has left. A ban is never shortened.
    ///
    /// In an outage this, [`unban`](Limiter::unban) and [`reset`](Limiter::reset) give [`Error::Unavailable`],
    /// whatever the failure policy.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # let (limiter, limit) = (tollgate_client::Limiter::in_process(), "5/h log".parse::<tollgate_client::Limit>()?);
    /// limiter.ban("ann", std::time::Duration::from_secs(3600)).await?;
    /// assert!(limiter.hit("ann", &limit).await?.banned);
    /// # Ok(()) }
    /// ```
    pub async fn ban(&self, key: impl AsRef<[u8]>, duration: Duration) -> Result<Duration, Error> {
        let (key, ms) = (
            key.as_ref(),
            BanPolicy::check_duration_ms(millis(duration))?,
        );
        check_key(key)?;
        Ok(Duration::from_millis(match &self.0.remote {
            Some(remote) => {
                remote
                    .count("RL.BAN", key, &[format!("{ms}ms").as_bytes()])
                    .await?
            }
            None => self
                .0
                .local
                .step(key, |store, key, now| store.ban(key, ms, now))?,
        }))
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
        match &self.0.remote {
            Some(remote) => Ok(remote.count("RL.UNBAN", key, &[]).await? == 1),
            None => Ok(self
                .0
                .local
                .step(key, |store, key, now| store.unban(key, now))),
        }
    }

    /// Removes a key's counters, and says how many there were. A ban stays.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # let (limiter, limit) = (tollgate_client::Limiter::in_process(), "5/h log".parse::<tollgate_client::Limit>()?);
    /// limiter.hit("ann", &limit).await?;
    /// assert_eq!(limiter.reset("ann").await?, 1);
    /// # Ok(()) }
    /// ```
    pub async fn reset(&self, key: impl AsRef<[u8]>) -> Result<u64, Error> {
        let key = key.as_ref();
        check_key(key)?;
        match &self.0.remote {
            Some(remote) => remote.count("RL.RESET", key, &[]).await,
            None => Ok(self
                .0
                .local
                .step(key, |store, key, now| store.reset(key, None, now))
                as u64),
        }
    }

    /// Settles [synced](crate::Request::synced) requests now. Call it before the program ends, or the
    /// last interval's hits are not counted.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() {
    /// # let limiter = tollgate_client::Limiter::in_process();
    /// limiter.flush().await;
    /// # }
    /// ```
    pub async fn flush(&self) {
        if let Some(remote) = &self.0.remote {
            Synced::flush(remote).await;
        }
    }
}
