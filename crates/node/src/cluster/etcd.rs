//! Reads and writes a cluster's keys in etcd. Their names and values may never change.
//!
//! ```text
//! /tollgate/CLUSTER/v1/topology      the topology, as JSON
//! /tollgate/CLUSTER/v1/nodes/NAME    the node's incarnation id, under its lease
//! ```

mod config;
mod error;
mod http;
mod json;
mod watch;

use std::time::Duration;

use serde_json::{Value, json};
use tollgate_cluster::{IncarnationId, Topology};

pub use self::config::{EtcdConfig, EtcdLogin};
pub use self::error::EtcdError;
use self::http::EtcdHttp;
use self::json::{decode_number, encode_text};
pub(super) use self::watch::{EtcdState, Watch};
use self::watch::{NODES_PREFIX, TOPOLOGY_KEY};

/// How long a node's key outlives it. etcd grants no less with its default election timeout.
pub(super) const LEASE_TTL: Duration = Duration::from_secs(2);
/// etcd takes at most 128 conditions in a transaction. A proposal removes this many members only
/// after the whole cluster has stopped.
const MAX_LEASE_CONDITIONS: usize = 100;

#[derive(Clone, Copy)]
pub(super) struct LeaseId(i64);

impl LeaseId {
    fn to_json(self) -> Value {
        self.0.to_string().into()
    }
}

/// A client for one cluster's keys.
pub(super) struct Etcd {
    http: EtcdHttp,
    /// What all the keys start with. It ends in a slash.
    prefix: String,
}

impl Etcd {
    /// Checks the URLs. Nothing is dialled yet.
    pub(super) fn new(config: EtcdConfig, cluster: &str) -> Result<Etcd, EtcdError> {
        Ok(Etcd {
            http: EtcdHttp::new(config)?,
            prefix: format!("/tollgate/{cluster}/v1/"),
        })
    }

    /// Reads the keys, and watches them from that revision on.
    pub(super) async fn watch(&self) -> Result<Watch, EtcdError> {
        // The range ends before the prefix with its last byte raised, and '0' follows '/'.
        let range_end = format!("{}0", self.prefix.trim_end_matches('/'));
        let mut range = json!({
            "key": encode_text(&self.prefix),
            "range_end": encode_text(&range_end),
        });
        let listing = self.http.call("kv/range", &range).await?;
        let state = EtcdState::from_listing(&self.prefix, &listing)?;

        let next_revision = decode_number(&listing["header"]["revision"]) + 1;
        range["start_revision"] = next_revision.to_string().into();
        let request = json!({ "create_request": range });
        let responses = self.http.call_streaming("watch", &request).await?;
        Ok(Watch::new(self.prefix.clone(), state, responses))
    }

    pub(super) async fn grant_lease(&self) -> Result<LeaseId, EtcdError> {
        let request = json!({ "TTL": LEASE_TTL.as_secs() });
        let reply = self.http.call("lease/grant", &request).await?;
        Ok(LeaseId(decode_number(&reply["ID"])))
    }

    /// Renews a lease, and says whether it still exists.
    pub(super) async fn renew_lease(&self, lease: LeaseId) -> Result<bool, EtcdError> {
        let request = json!({ "ID": lease.to_json() });
        let reply = self.http.call("lease/keepalive", &request).await?;
        if reply["result"].is_null() {
            let cause = format!("cannot renew the lease: {reply}");
            return Err(EtcdError::Unreachable(cause));
        }
        Ok(decode_number(&reply["result"]["TTL"]) > 0)
    }

    /// Ends a lease, which frees its name at once.
    pub(super) async fn revoke_lease(&self, lease: LeaseId) -> Result<(), EtcdError> {
        let request = json!({ "ID": lease.to_json() });
        self.http.call("kv/lease/revoke", &request).await?;
        Ok(())
    }

    /// Puts a name under a lease, if its key is unchanged since `seen`. It says whether that was so.
    pub(super) async fn claim_name(
        &self,
        name: &str,
        incarnation: IncarnationId,
        lease: LeaseId,
        seen: &EtcdState,
    ) -> Result<bool, EtcdError> {
        let key = node_key(name);
        let put = json!({
            "key": self.encode_key(&key),
            "value": encode_text(&incarnation.to_string()),
            "lease": lease.to_json(),
        });
        self.put_if_unchanged(&[key], seen, put).await
    }

    /// Replaces the topology, and says whether it did. Three things must be unchanged since `seen`:
    /// the topology, the proposer's lease, and the lease of each member that is removed.
    pub(super) async fn write_topology(
        &self,
        next: &Topology,
        proposer: &str,
        seen: &EtcdState,
    ) -> Result<bool, EtcdError> {
        let mut keys = vec![node_key(proposer)];
        for member in &seen.topology.members {
            if !next.contains(member.incarnation) {
                keys.push(node_key(&member.name));
            }
        }
        keys.truncate(MAX_LEASE_CONDITIONS);
        keys.push(TOPOLOGY_KEY.to_owned());
        let put = json!({
            "key": self.encode_key(TOPOLOGY_KEY),
            "value": encode_text(&json!(next).to_string()),
        });
        self.put_if_unchanged(&keys, seen, put).await
    }

    async fn put_if_unchanged(
        &self,
        keys: &[String],
        seen: &EtcdState,
        put: Value,
    ) -> Result<bool, EtcdError> {
        let mut conditions = Vec::new();
        for key in keys {
            conditions.push(json!({
                "key": self.encode_key(key),
                "target": "MOD",
                "result": "EQUAL",
                "mod_revision": seen.revision_of(key).to_string(),
            }));
        }
        let transaction = json!({ "compare": conditions, "success": [{ "request_put": put }] });
        let reply = self.http.call("kv/txn", &transaction).await?;
        Ok(reply["succeeded"] == true)
    }

    fn encode_key(&self, key: &str) -> String {
        encode_text(&format!("{}{key}", self.prefix))
    }
}

fn node_key(name: &str) -> String {
    format!("{NODES_PREFIX}{name}")
}

#[cfg(test)]
mod tests;
