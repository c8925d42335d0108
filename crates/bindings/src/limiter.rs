//! The client's calls, for a host.

use std::sync::Arc;
use std::time::Duration;

use tollgate_client::{FailurePolicy, Request};

use crate::driver::Driver;
use crate::key::key_of;
use crate::process::{PerProcess, ProcessBound};
use crate::{Call, Error, Outcome, Reservation, Settings};

type Client = Arc<ProcessBound<tollgate_client::Limiter>>;

/// A [`tollgate_client::Limiter`] that works after a fork, and takes keys of any length. Its methods
/// are those of that type. Clones share it.
#[derive(Clone)]
pub struct Limiter {
    shared: Arc<Shared>,
}

struct Shared {
    settings: Settings,
    client: PerProcess<tollgate_client::Limiter>,
}

impl Limiter {
    /// It never waits for a node.
    pub fn new(settings: Settings) -> Result<Limiter, Error> {
        let settings = settings.with_absolute_paths()?;
        let client = PerProcess::new(|| settings.build())?;
        Ok(Limiter {
            shared: Arc::new(Shared { settings, client }),
        })
    }

    /// Gives [`Outcome::Decision`].
    pub fn hit(&self, key: &[u8], request: Request) -> Call {
        self.call(key, |client, key| async move {
            Ok(Outcome::Decision(client.hit(key, request).await?))
        })
    }

    /// Gives [`Outcome::Decision`].
    pub fn peek(&self, key: &[u8], request: Request) -> Call {
        self.call(key, |client, key| async move {
            Ok(Outcome::Decision(client.peek(key, request).await?))
        })
    }

    /// Gives [`Outcome::Decision`].
    pub fn charge(&self, key: &[u8], request: Request) -> Call {
        self.call(key, |client, key| async move {
            Ok(Outcome::Decision(client.charge(key, request).await?))
        })
    }

    /// Gives [`Outcome::Decision`].
    pub fn refund(&self, key: &[u8], request: Request) -> Call {
        self.call(key, |client, key| async move {
            Ok(Outcome::Decision(client.refund(key, request).await?))
        })
    }

    /// Gives [`Outcome::FullDecision`].
    pub fn hit_all(&self, key: &[u8], request: Request) -> Call {
        self.call(key, |client, key| async move {
            Ok(Outcome::FullDecision(client.hit_all(key, request).await?))
        })
    }

    /// Gives [`Outcome::FullDecision`].
    pub fn peek_all(&self, key: &[u8], request: Request) -> Call {
        self.call(key, |client, key| async move {
            Ok(Outcome::FullDecision(client.peek_all(key, request).await?))
        })
    }

    /// Gives [`Outcome::Decision`].
    pub fn until_allowed(&self, key: &[u8], request: Request, patience: Duration) -> Call {
        self.call(key, |client, key| async move {
            let decision = client.until_allowed(key, request, patience).await?;
            Ok(Outcome::Decision(decision))
        })
    }

    /// Gives [`Outcome::Reservation`]. With `patience`, it waits for its turn.
    pub fn reserve(&self, key: &[u8], request: Request, patience: Option<Duration>) -> Call {
        self.call(key, |client, key| async move {
            let guard = match patience {
                Some(patience) => client.until_reserved(key, request, patience).await?,
                None => client.reserve(key, request).await?,
            };
            let reservation = Reservation::new(guard, client.driver());
            Ok(Outcome::Reservation(reservation))
        })
    }

    /// Gives [`Outcome::Flag`].
    pub fn settle(&self, key: &[u8], id: Vec<u8>, true_costs: Option<Request>) -> Call {
        self.call(key, |client, key| async move {
            let was_held = match true_costs {
                Some(costs) => client.settle_with(key, id, costs).await?,
                None => client.settle(key, id).await?,
            };
            Ok(Outcome::Flag(was_held))
        })
    }

    /// Gives [`Outcome::Flag`].
    pub fn cancel(&self, key: &[u8], id: Vec<u8>) -> Call {
        self.call(key, |client, key| async move {
            Ok(Outcome::Flag(client.cancel(key, id).await?))
        })
    }

    /// Gives [`Outcome::Flag`].
    pub fn renew(&self, key: &[u8], id: Vec<u8>, duration: Duration) -> Call {
        self.call(key, |client, key| async move {
            Ok(Outcome::Flag(client.renew(key, id, duration).await?))
        })
    }

    /// Gives [`Outcome::Count`].
    pub fn increment(&self, key: &[u8], amount: i64, expires_in: Option<Duration>) -> Call {
        self.call(key, |client, key| async move {
            let count = client.increment(key, amount, expires_in).await?;
            Ok(Outcome::Count(count))
        })
    }

    /// Gives [`Outcome::Count`].
    pub fn count(&self, key: &[u8]) -> Call {
        self.call(key, |client, key| async move {
            Ok(Outcome::Count(client.count(key).await?))
        })
    }

    /// Gives [`Outcome::Flag`].
    pub fn expire(&self, key: &[u8], expires_in: Duration) -> Call {
        self.call(key, |client, key| async move {
            Ok(Outcome::Flag(client.expire(key, expires_in).await?))
        })
    }

    /// Gives [`Outcome::Flag`].
    pub fn delete(&self, key: &[u8]) -> Call {
        self.call(key, |client, key| async move {
            Ok(Outcome::Flag(client.delete(key).await?))
        })
    }

    /// Gives [`Outcome::Number`].
    pub fn delete_prefixed(&self, prefix: &[u8]) -> Call {
        let prefix = prefix.to_vec();
        self.call_without_key(|client| async move {
            Ok(Outcome::Number(client.delete_prefixed(prefix).await?))
        })
    }

    /// Gives [`Outcome::Duration`].
    pub fn ban(&self, key: &[u8], duration: Duration) -> Call {
        self.call(key, |client, key| async move {
            Ok(Outcome::Duration(client.ban(key, duration).await?))
        })
    }

    /// Gives [`Outcome::Flag`].
    pub fn unban(&self, key: &[u8]) -> Call {
        self.call(key, |client, key| async move {
            Ok(Outcome::Flag(client.unban(key).await?))
        })
    }

    /// Gives [`Outcome::Number`]. With `name`, it removes only the counters that have it.
    pub fn reset(&self, key: &[u8], name: Option<Vec<u8>>) -> Call {
        self.call(key, |client, key| async move {
            let removed = match name {
                Some(name) => client.reset_named(key, name).await?,
                None => client.reset(key).await?,
            };
            Ok(Outcome::Number(removed))
        })
    }

    /// Gives [`Outcome::KeyReport`].
    pub fn inspect(&self, key: &[u8]) -> Call {
        self.call(key, |client, key| async move {
            Ok(Outcome::KeyReport(client.inspect(key).await?))
        })
    }

    /// Gives [`Outcome::NodeReports`].
    pub fn node_reports(&self) -> Call {
        self.call_without_key(|client| async move {
            Ok(Outcome::NodeReports(client.node_reports().await))
        })
    }

    /// Gives [`Outcome::Done`]. A forked process that never used the limiter does not connect for it.
    pub fn flush(&self) -> Call {
        let client = self.shared.client.existing();
        let flush = async move {
            if let Some(client) = client {
                client.flush().await;
            }
            Ok(Outcome::Done)
        };
        match Driver::for_store() {
            Ok(driver) => Call::new(driver, flush),
            Err(error) => Call::failed(error),
        }
    }

    pub(crate) fn policy(&self) -> FailurePolicy {
        self.shared.settings.policy.unwrap_or(FailurePolicy::Open)
    }

    pub(crate) fn client(&self) -> Result<Client, Error> {
        self.shared.client.get(|_| self.shared.settings.build())
    }

    pub(crate) fn call<F>(&self, key: &[u8], work: impl FnOnce(Client, Vec<u8>) -> F) -> Call
    where
        F: Future<Output = Result<Outcome, Error>> + Send + 'static,
    {
        self.call_without_key(|client| work(client, key_of(key)))
    }

    pub(crate) fn call_without_key<F>(&self, work: impl FnOnce(Client) -> F) -> Call
    where
        F: Future<Output = Result<Outcome, Error>> + Send + 'static,
    {
        match self.client() {
            Ok(client) => Call::new(client.driver(), work(client)),
            Err(error) => Call::failed(error),
        }
    }
}
