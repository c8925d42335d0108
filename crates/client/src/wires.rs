//! Bare connections, for Tollgate's own commands. They are hidden, and may change in any release.

use futures_util::future::join_all;
use redis_protocol::resp2::types::Resp2Frame;
use tokio::time::timeout;
use tollgate_protocol::place_slots;

use crate::cluster::read_slots;
use crate::dial::{DialError, Dialer, Stream, ask};
use crate::endpoint::Endpoint;
use crate::{Builder, Error};

/// Bare connections to some nodes, and for each slot the index of the one that serves it.
type Wires = (Vec<Box<dyn Stream>>, Vec<u16>);

#[doc(hidden)]
impl Builder {
    /// Sends one command to the node at `url`, or with its password to the one at `address`, and gives
    /// the text of its reply.
    pub async fn ask(
        &self,
        url: &str,
        address: Option<&str>,
        command: &[&[u8]],
    ) -> Result<String, Error> {
        let endpoint = Endpoint::parse(url)?;
        let endpoint = address
            .and_then(|address| endpoint.sibling(address))
            .unwrap_or(endpoint);
        let reply = self
            .within_time(&endpoint, ask(&mut self.dial(&endpoint).await?.0, command))
            .await?;
        Ok(reply.as_str().unwrap_or_default().into())
    }

    /// Connects to each of the nodes, or to each node of the cluster that one of them is in.
    pub async fn wire(&self, urls: &[String]) -> Result<Wires, Error> {
        let seeds = urls
            .iter()
            .map(|url| Endpoint::parse(url))
            .collect::<Result<Vec<_>, _>>()?;
        let mut dialled = join_all(seeds.iter().map(|seed| self.dial(seed))).await;
        let member = seeds
            .iter()
            .zip(&mut dialled)
            .find_map(|(seed, it)| Some((seed, it.as_mut().ok().filter(|it| it.1)?)));
        let slots = match member {
            None => place_slots(&seeds.iter().map(Endpoint::name).collect::<Vec<_>>()),
            Some((seed, (stream, _))) => {
                let reply = self
                    .within_time(seed, ask(stream, &[b"CLUSTER", b"SLOTS"]))
                    .await?;
                let (nodes, slots) = read_slots(&reply, seed).ok_or_else(|| {
                    Error::Refused("the cluster does not serve every slot".into())
                })?;
                dialled = join_all(nodes.iter().map(|node| self.dial(node))).await;
                slots
            }
        };
        Ok((
            dialled
                .into_iter()
                .map(|it| Ok(it?.0))
                .collect::<Result<_, Error>>()?,
            slots,
        ))
    }

    async fn dial(&self, endpoint: &Endpoint) -> Result<(Box<dyn Stream>, bool), Error> {
        let dialer = if endpoint.tls {
            self.tls_dialer()?
        } else {
            Dialer::default()
        };
        self.within_time(endpoint, dialer.dial(endpoint)).await
    }

    async fn within_time<T>(
        &self,
        endpoint: &Endpoint,
        call: impl Future<Output = Result<T, DialError>>,
    ) -> Result<T, Error> {
        let outcome = timeout(self.timeout, call)
            .await
            .unwrap_or_else(|late| Err(std::io::Error::from(late).into()));
        outcome.map_err(|error| match error {
            DialError::Unreachable(error) => {
                Error::Refused(format!("cannot reach {}: {error}", endpoint.name()))
            }
            DialError::Refused(cause) => {
                Error::Refused(format!("{} refuses: {cause}", endpoint.name()))
            }
        })
    }
}
