//! Calls for Tollgate's own gateway and console. They are hidden, and may change in any release.

use std::sync::{Arc, LazyLock};

use redis_protocol::resp2::types::OwnedFrame;
use tollgate_core::{Operation, check_key};
use tollgate_protocol::encode_command;
use tollgate_store::{Clock, Store};

pub use crate::dial::Stream;
use crate::limiter::Inner;
use crate::local::Local;
use crate::remote::checked;
pub use crate::swap::Swap;
use crate::{Decision, Error, FailurePolicy, Limiter, Request, Source};

#[doc(hidden)]
impl Limiter {
    /// A limiter over a store and a clock that the caller keeps, and sweeps.
    pub fn over_store(store: Arc<Store>, clock: Arc<Clock>) -> Limiter {
        let local = LazyLock::new(Box::new(|| Local::unswept(store, clock)) as _);
        Limiter(Arc::new(Inner {
            remote: None,
            local,
            policy: FailurePolicy::Open,
        }))
    }

    /// The denial that a hit would get without asking the store, if any.
    pub fn recent_denial(&self, key: &[u8], request: &Request) -> Option<Decision> {
        self.0.remote.as_ref()?.denials.find(key, request, false)
    }

    /// As the public calls, but an outage is [`Error::Unavailable`] whatever the policy.
    pub async fn try_decide(
        &self,
        operation: Operation,
        key: &[u8],
        request: &Request,
    ) -> Result<Decision, Error> {
        check_key(key)?;
        match &self.0.remote {
            Some(remote) => remote.decide(operation, key, request).await,
            None => self.0.local.decide(operation, key, request, Source::Store),
        }
    }

    /// Decides as [`FailurePolicy::Local`] does.
    pub fn decide_locally(
        &self,
        operation: Operation,
        key: &[u8],
        request: &Request,
        instances: u32,
    ) -> Result<Decision, Error> {
        self.0.local.decide(
            operation,
            key,
            &request.divided(instances),
            Source::FailedLocal,
        )
    }

    /// A node's reply to a command on one key.
    pub async fn ask_about(&self, command: &str, key: &[u8]) -> Result<OwnedFrame, Error> {
        check_key(key)?;
        let remote = self.0.remote.as_ref().ok_or(Error::Unavailable)?;
        checked(
            remote
                .router
                .call(key, || encode_command(&[command.as_bytes(), key]))
                .await,
        )
    }

    /// Each node's address, and its reply to a command.
    pub async fn ask_each(&self, command: &[&[u8]]) -> Vec<(String, Result<OwnedFrame, Error>)> {
        let Some(remote) = &self.0.remote else {
            return Vec::new();
        };
        let replies = remote.router.call_each(encode_command(command)).await;
        replies
            .into_iter()
            .map(|(address, reply)| (address, checked(reply)))
            .collect()
    }
}
