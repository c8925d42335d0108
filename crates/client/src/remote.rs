//! A store on nodes. A call goes down through these parts:
//!
//! - [`synced`] and [`denials`] answer for hot keys, without asking a node. [`busy`] finds the
//!   keys that are worth syncing.
//! - [`reservations`] sends hits that have ids, and renews what guards hold. [`endings`] delivers
//!   their settlements. Each runs a [`queue`] in the background.
//! - [`nodes`] and [`counters`] turn a call into a command, and [`replies`] its reply into a result.
//! - [`scan`] lists keys on every node.
//! - [`resend`] repeats a command that names a reservation, if its reply is lost.
//! - [`router`] picks the node, and [`cluster`] keeps its slots current.
//! - [`link`] is the connection to one node, and [`in_flight`] holds its unanswered calls.

mod account;
mod busy;
mod cluster;
mod counters;
mod denials;
mod endings;
mod in_flight;
mod link;
mod nodes;
mod queue;
mod replies;
mod resend;
mod reservations;
mod router;
mod scan;
mod synced;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tollgate_core::Operation;
use tollgate_net::Endpoint;

use self::denials::RecentDenials;
pub(crate) use self::endings::Delivery;
pub(crate) use self::link::LinkSettings;
use self::nodes::{Nodes, encode_ending, encode_renewal};
use self::replies::read_full_decision;
pub(crate) use self::reservations::Holder;
use self::reservations::Reservations;
use self::synced::SyncedKeys;
use crate::ending::Ending;
use crate::query::Query;
use crate::report::whole_number;
use crate::schedule::ReservationName;
use crate::{Count, Decision, Error, FullDecision, KeyReport, NodeReport, Request};

pub(crate) struct RemoteStore {
    nodes: Arc<Nodes>,
    denials: Arc<RecentDenials>,
    synced: Arc<SyncedKeys>,
    reservations: Arc<Reservations>,
}

impl RemoteStore {
    /// Starts to dial. There is at least one seed.
    pub(crate) fn connect(seeds: Vec<Endpoint>, settings: LinkSettings) -> RemoteStore {
        let runtime = settings.runtime.clone();
        let nodes = Arc::new(Nodes::connect(seeds, settings));
        let denials = Arc::new(RecentDenials::new());
        RemoteStore {
            reservations: Reservations::start(nodes.clone(), denials.clone(), &runtime),
            synced: Arc::new(SyncedKeys::new(nodes.clone(), runtime)),
            denials,
            nodes,
        }
    }

    pub(crate) async fn decide(
        &self,
        operation: Operation,
        key: &[u8],
        request: &Request,
    ) -> Result<Decision, Error> {
        if let Some(decision) = self.synced.decide(operation, key, request) {
            return Ok(decision);
        }
        if operation == Operation::Hit
            && let Some(denial) = self.denials.find_or_claim_renewal(key, request)
        {
            return Ok(denial);
        }
        match operation {
            Operation::Hit | Operation::Peek => {
                let ticket = self.denials.ticket(key, request);
                let decision = self.nodes.decide(operation, key, request).await?;
                self.denials.record(key, request, decision, &[], ticket);
                if operation == Operation::Hit {
                    self.synced.open_if_busy(key, request);
                }
                Ok(decision)
            }
            Operation::Charge => self.nodes.decide(operation, key, request).await,
            Operation::Refund => {
                let refund = self.nodes.decide(operation, key, request);
                self.forgetting_denials(key, refund).await
            }
        }
    }

    /// Gives the decision, and the holder of any reservations that it left.
    pub(crate) async fn answer(
        &self,
        query: &Query<'_>,
    ) -> Result<(FullDecision, Option<Holder>), Error> {
        let Query {
            operation,
            key,
            given,
            ref sent,
        } = *query;
        self.nodes.check_together(key, sent)?;
        if matches!(operation, Operation::Charge | Operation::Refund) {
            let decision = self.decide(operation, key, sent).await?;
            return Ok((FullDecision::without_limits(decision), None));
        }
        if operation == Operation::Hit
            && let Some(denial) = self.remembered_denial(query)
        {
            return Ok((denial, None));
        }
        let ticket = self.denials.ticket(key, given);
        let names = query.reservations();
        let (full, holder) = if names.is_empty() {
            let reply = self.nodes.send(operation, key, sent).await;
            (read_full_decision(reply, sent)?, None)
        } else {
            self.reservations.hit(query, &names).await?
        };
        self.denials
            .record(key, given, full.decision, &full.limits, ticket);
        Ok((full, holder))
    }

    pub(crate) async fn end(&self, name: &ReservationName, ending: &Ending) -> Result<bool, Error> {
        let call = self
            .nodes
            .change_anywhere(&name.key, encode_ending(name, ending));
        self.forgetting_denials(&name.key, call).await
    }

    pub(crate) async fn renew(
        &self,
        name: &ReservationName,
        duration: Duration,
    ) -> Result<bool, Error> {
        let command = encode_renewal(name, duration);
        self.nodes.change_anywhere(&name.key, command).await
    }

    pub(crate) async fn increment(
        &self,
        key: &[u8],
        amount: i64,
        expiry_ms: Option<u64>,
    ) -> Result<Count, Error> {
        counters::increment(&self.nodes, key, amount, expiry_ms).await
    }

    pub(crate) async fn count(&self, key: &[u8]) -> Result<Count, Error> {
        counters::count(&self.nodes, key).await
    }

    pub(crate) async fn expire(&self, key: &[u8], expiry_ms: u64) -> Result<bool, Error> {
        let expiry = expiry_ms.to_string();
        let command = [b"PEXPIRE", key, expiry.as_bytes()];
        Ok(self.change(key, &command).await? == 1)
    }

    pub(crate) async fn delete(&self, key: &[u8]) -> Result<bool, Error> {
        Ok(self.change(key, &[b"DEL", key]).await? == 1)
    }

    pub(crate) async fn delete_prefixed(&self, prefix: &[u8]) -> Result<u64, Error> {
        let mut scan = self.nodes.scan(prefix).await?;
        let mut deleted = 0;
        while let Some(keys) = scan.next_keys().await? {
            for was_there in join_all(keys.iter().map(|key| self.delete(key))).await {
                deleted += u64::from(was_there?);
            }
        }
        Ok(deleted)
    }

    pub(crate) fn recent_denial(&self, key: &[u8], request: &Request) -> Option<Decision> {
        self.denials.find(key, request)
    }

    /// Gives the milliseconds of ban that the key has left.
    pub(crate) async fn ban(&self, key: &[u8], duration_ms: u64) -> Result<u64, Error> {
        let duration = format!("{duration_ms}ms");
        self.change(key, &[b"RL.BAN", key, duration.as_bytes()])
            .await
    }

    pub(crate) async fn unban(&self, key: &[u8]) -> Result<bool, Error> {
        Ok(self.change(key, &[b"RL.UNBAN", key]).await? == 1)
    }

    pub(crate) async fn reset(&self, key: &[u8]) -> Result<u64, Error> {
        self.change(key, &[b"RL.RESET", key]).await
    }

    pub(crate) async fn reset_named(&self, key: &[u8], name: &[u8]) -> Result<u64, Error> {
        self.change(key, &[b"RL.RESET", key, b"AS", name]).await
    }

    pub(crate) async fn inspect(&self, key: &[u8]) -> Result<KeyReport, Error> {
        self.nodes
            .call(key, &[b"RL.INSPECT", key], KeyReport::from_reply)
            .await
    }

    pub(crate) async fn node_reports(&self) -> Vec<NodeReport> {
        self.nodes.reports().await
    }

    pub(crate) async fn flush(&self) {
        tokio::join!(self.synced.flush(), self.reservations.flush());
    }

    fn remembered_denial(&self, query: &Query) -> Option<FullDecision> {
        if query.sent.core.wants_all() {
            return self.denials.find_in_full(query.key, query.given);
        }
        let denial = self.denials.find_or_claim_renewal(query.key, query.given)?;
        Some(FullDecision::without_limits(denial))
    }

    /// Sends an operator's command, whose reply is a number.
    async fn change(&self, key: &[u8], command: &[&[u8]]) -> Result<u64, Error> {
        let call = self.nodes.call(key, command, whole_number);
        self.forgetting_denials(key, call).await
    }

    /// Runs a call that may lift a denial. The key's denials are forgotten before it, in case the
    /// call is cancelled, and after it, in case a denial overtook the call.
    async fn forgetting_denials<T>(&self, key: &[u8], call: impl Future<Output = T>) -> T {
        self.denials.forget(key);
        let result = call.await;
        self.denials.forget(key);
        result
    }
}

/// Guards keep the store alive, so by now only their settlements can be left.
impl Drop for RemoteStore {
    fn drop(&mut self) {
        self.reservations.close();
    }
}
