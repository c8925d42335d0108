//! A store on nodes. A call goes down through these parts:
//!
//! - [`synced`] and [`denials`] answer for hot keys, without asking a node. [`busy`] finds the
//!   keys that are worth syncing.
//! - [`nodes`] turns a call into a command, and its reply into a result.
//! - [`router`] picks the node, and [`cluster`] keeps its slots current.
//! - [`link`] is the connection to one node, and [`in_flight`] holds its unanswered calls.

mod account;
mod busy;
mod cluster;
mod denials;
mod in_flight;
mod link;
mod nodes;
mod router;
mod synced;

use std::sync::Arc;

use tollgate_core::Operation;
use tollgate_net::Endpoint;

use self::denials::RecentDenials;
pub(crate) use self::link::LinkSettings;
use self::nodes::Nodes;
use self::synced::SyncedKeys;
use crate::report::whole_number;
use crate::{Decision, Error, KeyReport, NodeReport, Request};

pub(crate) struct RemoteStore {
    nodes: Arc<Nodes>,
    denials: RecentDenials,
    synced: Arc<SyncedKeys>,
}

impl RemoteStore {
    /// Starts to dial. There is at least one seed.
    pub(crate) fn connect(seeds: Vec<Endpoint>, settings: LinkSettings) -> RemoteStore {
        let runtime = settings.runtime.clone();
        let nodes = Arc::new(Nodes::connect(seeds, settings));
        RemoteStore {
            synced: Arc::new(SyncedKeys::new(nodes.clone(), runtime)),
            denials: RecentDenials::new(),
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
                let ticket = self.denials.ticket(key);
                let decision = self.nodes.decide(operation, key, request).await?;
                self.denials.record(key, request, decision, ticket);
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

    pub(crate) async fn inspect(&self, key: &[u8]) -> Result<KeyReport, Error> {
        self.nodes
            .call(key, &[b"RL.INSPECT", key], KeyReport::from_reply)
            .await
    }

    pub(crate) async fn node_reports(&self) -> Vec<NodeReport> {
        self.nodes.reports().await
    }

    pub(crate) async fn flush(&self) {
        self.synced.flush().await;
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
