//! Calls for Tollgate's own gateway, console and commands. They are hidden, and may change in any release.

use std::sync::{Arc, LazyLock};

use futures_util::future::join_all;
use redis_protocol::resp2::types::{OwnedFrame, Resp2Frame};
use tokio::time::timeout;
use tollgate_core::{Operation, check_key};
use tollgate_protocol::{encode_command, place_slots};
use tollgate_store::{Clock, Store};

use crate::cluster::read_slots;
pub use crate::dial::Stream;
use crate::dial::{DialError, Dialer, ask};
use crate::endpoint::Endpoint;
use crate::limiter::Inner;
use crate::local::Local;
use crate::remote::checked;
pub use crate::swap::Swap;
use crate::{Builder, Decision, Error, FailurePolicy, Limiter, Request, Source};

#[doc(hidden)]
impl Limiter {
    /// A limiter over a store and a clock that the caller keeps, and sweeps.
    pub fn over_store(store: Arc<Store>, clock: Arc<Clock>) -> Limiter {
        let local = LazyLock::new(Box::new(|| Local::unswept(store, clock)) as _);
        Limiter(Arc::new(Inner { remote: None, local, policy: FailurePolicy::Open }))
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
        self.0.local.decide(operation, key, &request.divided(instances), Source::FailedLocal)
    }

    /// A node's reply to a command on one key.
    pub async fn ask_about(&self, command: &str, key: &[u8]) -> Result<OwnedFrame, Error> {
        check_key(key)?;
        let remote = self.0.remote.as_ref().ok_or(Error::Unavailable)?;
        checked(remote.router.call(key, || encode_command(&[command.as_bytes(), key])).await)
    }

    /// Each node's address, and its reply to a command.
    pub async fn ask_each(&self, command: &[&[u8]]) -> Vec<(String, Result<OwnedFrame, Error>)> {
        let Some(remote) = &self.0.remote else { return Vec::new() };
        let replies = remote.router.call_each(encode_command(command)).await;
        replies.into_iter().map(|(address, reply)| (address, checked(reply))).collect()
    }
}

/// Bare connections to some nodes, and for each slot the index of the one that serves it.
pub type Wires = (Vec<Box<dyn Stream>>, Vec<u16>);

#[doc(hidden)]
impl Builder {
    /// Sends one command to the node at `url`, or with its password to the one at `address`, and gives
    /// the text of its reply.
    pub async fn ask(&self, url: &str, address: Option<&str>, command: &[&[u8]]) -> Result<String, Error> {
        let endpoint = Endpoint::parse(url)?;
        let endpoint = address.and_then(|address| endpoint.sibling(address)).unwrap_or(endpoint);
        let reply = self.within_time(&endpoint, ask(&mut self.dial(&endpoint).await?.0, command)).await?;
        Ok(reply.as_str().unwrap_or_default().into())
    }

    /// Connects to each of the nodes, or to each node of the cluster that one of them is in.
    pub async fn wire(&self, urls: &[String]) -> Result<Wires, Error> {
        let seeds = urls.iter().map(|url| Endpoint::parse(url)).collect::<Result<Vec<_>, _>>()?;
        let mut dialled = join_all(seeds.iter().map(|seed| self.dial(seed))).await;
        let member = seeds
            .iter()
            .zip(&mut dialled)
            .find_map(|(seed, it)| Some((seed, it.as_mut().ok().filter(|it| it.1)?)));
        let slots = match member {
            None => place_slots(&seeds.iter().map(Endpoint::name).collect::<Vec<_>>()),
            Some((seed, (stream, _))) => {
                let reply = self.within_time(seed, ask(stream, &[b"CLUSTER", b"SLOTS"])).await?;
                let (nodes, slots) = read_slots(&reply, seed)
                    .ok_or_else(|| Error::Refused("the cluster does not serve every slot".into()))?;
                dialled = join_all(nodes.iter().map(|node| self.dial(node))).await;
                slots
            }
        };
        Ok((dialled.into_iter().map(|it| Ok(it?.0)).collect::<Result<_, Error>>()?, slots))
    }

    async fn dial(&self, endpoint: &Endpoint) -> Result<(Box<dyn Stream>, bool), Error> {
        let dialer = if endpoint.tls { self.tls_dialer()? } else { Dialer::default() };
        self.within_time(endpoint, dialer.dial(endpoint)).await
    }

    async fn within_time<T>(
        &self,
        endpoint: &Endpoint,
        call: impl Future<Output = Result<T, DialError>>,
    ) -> Result<T, Error> {
        let outcome =
            timeout(self.timeout, call).await.unwrap_or_else(|late| Err(std::io::Error::from(late).into()));
        outcome.map_err(|error| match error {
            DialError::Unreachable(error) => {
                Error::Refused(format!("cannot reach {}: {error}", endpoint.name()))
            }
            DialError::Refused(cause) => Error::Refused(format!("{} refuses: {cause}", endpoint.name())),
        })
    }
}
