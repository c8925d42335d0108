//! Turns calls into commands for the nodes, and their replies into results.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use redis_protocol::resp2::types::{OwnedFrame, Resp2Frame};
use tokio::time::{Instant, timeout_at};
use tollgate_core::Operation;
use tollgate_net::Endpoint;
use tollgate_protocol::{encode_command, encode_request, encode_settlement, slot_of};

use super::cluster;
use super::in_flight::{AwaitedReply, CallError, Reply};
use super::link::{Link, LinkSettings};
use super::replies::{keys_apart, read_decision, read_flag, read_reply};
use super::resend::{resend_until_answered, send_until_answered};
use super::router::Router;
use super::scan::Scan;
use crate::ending::Ending;
use crate::request::millis;
use crate::schedule::ReservationName;
use crate::{Decision, Error, KeyRate, NodeReport, Request};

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

    /// The deadline of a call that starts now.
    pub(super) fn deadline(&self) -> Instant {
        self.router.deadline()
    }

    /// Refuses a request whose keys need not be on one node.
    pub(super) fn check_together(&self, key: &[u8], request: &Request) -> Result<(), Error> {
        let is_apart = |other: &[u8]| slot_of(other) != slot_of(key);
        if request.core.other_keys().any(is_apart) && self.router.spreads_keys() {
            return Err(keys_apart());
        }
        Ok(())
    }

    /// See [`send_until_answered`].
    pub(super) async fn send_until_answered(
        &self,
        key: &[u8],
        command: &[u8],
        node: &mut Option<Arc<Link>>,
        deadline: Instant,
    ) -> Reply {
        send_until_answered(&self.router, key, command, node, deadline).await
    }

    /// Queues a command about a reservation that `node` made, without waiting.
    pub(super) fn send_now(
        &self,
        key: &[u8],
        node: &Arc<Link>,
        command: Vec<u8>,
    ) -> Option<AwaitedReply> {
        let pinned = self.router.pin(Some(node));
        let link = pinned.or_else(|| self.router.link_for(slot_of(key)))?;
        link.send(command, self.deadline()).ok()
    }

    /// Ends or renews a reservation that `node` made.
    pub(super) async fn change_on(
        &self,
        key: &[u8],
        node: &Arc<Link>,
        command: Vec<u8>,
    ) -> Result<bool, Error> {
        let mut node = Some(node.clone());
        let deadline = self.deadline();
        read_flag(send_until_answered(&self.router, key, &command, &mut node, deadline).await)
    }

    /// The same, for a command whose reply has been lost.
    pub(super) async fn change_again_on(
        &self,
        key: &[u8],
        node: &Arc<Link>,
        command: Vec<u8>,
    ) -> Result<bool, Error> {
        let mut node = Some(node.clone());
        let deadline = self.deadline();
        read_flag(resend_until_answered(&self.router, key, &command, &mut node, deadline).await)
    }

    /// Ends or renews a reservation that any node may have made.
    pub(super) async fn change_anywhere(
        &self,
        key: &[u8],
        command: Vec<u8>,
    ) -> Result<bool, Error> {
        let deadline = self.deadline();
        let mut owner = None;
        let reply = send_until_answered(&self.router, key, &command, &mut owner, deadline).await;
        let result = read_flag(reply);
        if result != Ok(false) || !self.router.has_independent_nodes() {
            return result;
        }
        // While a node is down its keys go to the next, so the key may have had another owner.
        let mut others = self.router.all_links();
        others.retain(|link| !owner.as_ref().is_some_and(|owner| Arc::ptr_eq(owner, link)));
        let ask = |link: Arc<Link>| async {
            let mut node = Some(link);
            let send = send_until_answered(&self.router, key, &command, &mut node, deadline);
            let reply = timeout_at(deadline, send).await;
            read_flag(reply.unwrap_or(Err(CallError::NoReply)))
        };
        let results = join_all(others.into_iter().map(ask)).await;
        if results.contains(&Ok(true)) {
            Ok(true)
        } else if results.contains(&Err(Error::Unavailable)) {
            Err(Error::Unavailable)
        } else {
            Ok(false)
        }
    }

    pub(super) async fn scan(&self, prefix: &[u8]) -> Result<Scan, Error> {
        Scan::start(self.router.clone(), prefix).await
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

pub(super) fn encode_ending(name: &ReservationName, ending: &Ending) -> Vec<u8> {
    match ending {
        Ending::Settle => encode_command(&[b"RL.SETTLE", &name.key, &name.id]),
        Ending::SettleWith(costs) => encode_settlement(&name.key, &name.id, &costs.core),
        Ending::Cancel => encode_command(&[b"RL.CANCEL", &name.key, &name.id]),
    }
}

pub(super) fn encode_renewal(name: &ReservationName, duration: Duration) -> Vec<u8> {
    let duration = format!("{}ms", millis(duration));
    encode_command(&[b"RL.RENEW", &name.key, &name.id, duration.as_bytes()])
}
