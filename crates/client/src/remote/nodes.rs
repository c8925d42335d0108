//! Turns calls into commands for the nodes, and their replies into results.

use std::sync::Arc;

use futures_util::future::join_all;
use redis_protocol::resp2::types::{OwnedFrame, Resp2Frame};
use tokio::time::Instant;
use tollgate_core::{InvalidLimit, Operation};
use tollgate_net::Endpoint;
use tollgate_protocol::{ErrorCode, decode_decision, encode_command, encode_request};

use super::cluster;
use super::in_flight::{CallError, Reply};
use super::link::{Link, LinkSettings};
use super::router::Router;
use crate::{Decision, Error, KeyRate, NodeReport, Request, Source};

pub(super) struct Nodes {
    router: Arc<Router>,
}

impl Nodes {
    pub(super) fn connect(seeds: Vec<Endpoint>, settings: LinkSettings) -> Nodes {
        let runtime = settings.runtime.clone();
        let router = Router::start(seeds, settings);
        runtime.spawn(cluster::follow_slots(&router));
        Nodes { router }
    }

    pub(super) async fn decide(
        &self,
        operation: Operation,
        key: &[u8],
        request: &Request,
    ) -> Result<Decision, Error> {
        read_decision(self.send(operation, key, request).await, request)
    }

    /// Sends a decision's command. Its reply is for [`read_decision`].
    pub(super) async fn send(&self, operation: Operation, key: &[u8], request: &Request) -> Reply {
        let command = || encode_request(operation, key, &request.core);
        self.router.call(key, command).await
    }

    /// Sends a command about `key`, and reads its reply with `read`.
    pub(super) async fn call<T>(
        &self,
        key: &[u8],
        command: &[&[u8]],
        read: impl FnOnce(&OwnedFrame) -> Option<T>,
    ) -> Result<T, Error> {
        let reply = self.router.call(key, || encode_command(command)).await;
        read_reply(reply, read)
    }

    pub(super) async fn reports(&self) -> Vec<NodeReport> {
        let deadline = self.router.deadline();
        let links = self.router.all_links();
        join_all(links.iter().map(|link| report(link, deadline))).await
    }
}

async fn report(link: &Link, deadline: Instant) -> NodeReport {
    let (info, hottest, most_denied) = tokio::join!(
        link.call(encode_command(&[b"INFO"]), deadline),
        link.call(encode_command(&[b"RL.TOP"]), deadline),
        link.call(encode_command(&[b"RL.TOP", b"DENIED"]), deadline),
    );
    NodeReport {
        address: link.name().to_owned(),
        info: read_reply(info, |frame| frame.as_str().map(str::to_owned)),
        hottest: read_reply(hottest, KeyRate::from_reply).unwrap_or_default(),
        most_denied: read_reply(most_denied, KeyRate::from_reply).unwrap_or_default(),
    }
}

pub(super) fn read_decision(reply: Reply, request: &Request) -> Result<Decision, Error> {
    let decision = read_reply(reply, |frame| decode_decision(frame, &request.core))?;
    Ok(Decision::new(decision, Source::Store))
}

fn read_reply<T>(reply: Reply, read: impl FnOnce(&OwnedFrame) -> Option<T>) -> Result<T, Error> {
    match reply {
        Ok(OwnedFrame::Error(text)) if ErrorCode::of(&text) == ErrorCode::TooManyCounters => {
            Err(InvalidLimit::TooManyCounters.into())
        }
        // A forwarding port says this in a failover. The command may have run.
        Ok(OwnedFrame::Error(text)) if ErrorCode::of(&text) == ErrorCode::TryAgain => {
            Err(Error::Unavailable)
        }
        Ok(OwnedFrame::Error(text)) => Err(Error::Refused(format!(
            "the store refused a command: {text}"
        ))),
        Ok(frame) => {
            read(&frame).ok_or_else(|| Error::Refused("the store's reply is not Tollgate's".into()))
        }
        Err(CallError::Refused(cause)) => Err(Error::Refused(cause)),
        Err(CallError::NotSent | CallError::NoReply) => Err(Error::Unavailable),
    }
}
