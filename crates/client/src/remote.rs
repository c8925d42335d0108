//! Decisions by nodes: what is answered here, what is sent, and what the replies mean.

use std::sync::Arc;

use redis_protocol::resp2::types::OwnedFrame;
use tollgate_core::{InvalidLimit, Operation};
use tollgate_protocol::{decode_decision, encode_request};

use crate::denials::Denials;
use crate::flight::{Failure, Reply};
use crate::router::Router;
use crate::synced::Synced;
use crate::{Decision, Error, Request, Source};

pub(crate) struct Remote {
    pub(crate) router: Arc<Router>,
    pub(crate) denials: Denials,
    pub(crate) synced: Synced,
}

/// A reply that is no error.
pub(crate) fn checked(reply: Reply) -> Result<OwnedFrame, Error> {
    match reply {
        Ok(OwnedFrame::Error(text))
            if text.ends_with(&InvalidLimit::TooManyCounters.to_string()) =>
        {
            Err(InvalidLimit::TooManyCounters.into())
        }
        Ok(OwnedFrame::Error(text)) => Err(Error::Refused(format!(
            "the store refused a command: {text}"
        ))),
        Ok(reply) => Ok(reply),
        Err(Failure::Refused(cause)) => Err(Error::Refused(cause)),
        Err(Failure::NotSent | Failure::Unknown) => Err(Error::Unavailable),
    }
}

impl Remote {
    /// Sends a command, and reads its reply with `read`.
    pub(crate) async fn call<T>(
        &self,
        key: &[u8],
        command: impl Fn() -> Vec<u8>,
        read: impl FnOnce(&OwnedFrame) -> Option<T>,
    ) -> Result<T, Error> {
        let reply = checked(self.router.call(key, command).await)?;
        read(&reply).ok_or_else(|| Error::Refused("the store's reply is not Tollgate's".into()))
    }

    pub(crate) async fn ask(
        &self,
        operation: Operation,
        key: &[u8],
        request: &Request,
    ) -> Result<Decision, Error> {
        let command = || encode_request(operation, key, &request.core);
        Ok(Decision::new(
            self.call(key, command, |reply| decode_decision(reply, &request.core))
                .await?,
            Source::Store,
        ))
    }

    pub(crate) async fn decide(
        self: &Arc<Remote>,
        operation: Operation,
        key: &[u8],
        request: &Request,
    ) -> Result<Decision, Error> {
        if let Some(decision) = Synced::decide(self, operation, key, request) {
            return Ok(decision);
        }
        match operation {
            Operation::Charge => self.ask(operation, key, request).await,
            Operation::Refund => self.forgiving(key, self.ask(operation, key, request)).await,
            Operation::Hit if let Some(denial) = self.denials.find(key, request, true) => {
                Ok(denial)
            }
            Operation::Hit | Operation::Peek => {
                let ticket = self.denials.ticket(key);
                let decision = self.ask(operation, key, request).await?;
                self.denials.note(key, request, decision, ticket);
                Ok(decision)
            }
        }
    }

    /// Runs a call that may lift a denial. It is forgotten before, in case the call is cancelled, and
    /// after, in case a denial overtook the call.
    pub(crate) async fn forgiving<T>(&self, key: &[u8], call: impl Future<Output = T>) -> T {
        self.denials.forget(key);
        let outcome = call.await;
        self.denials.forget(key);
        outcome
    }
}
