//! Reads and writes a cluster's keys in etcd. Their names and values may never change.
//!
//! ```text
//! /tollgate/CLUSTER/v1/topology      the topology, as JSON
//! /tollgate/CLUSTER/v1/nodes/NAME    the node's incarnation id, under its lease
//! ```

mod config;
mod error;
mod http;
mod messages;
mod watch;

use std::time::Duration;

use serde_json::json;
use tollgate_cluster::{IncarnationId, Topology};

pub use self::config::{EtcdConfig, EtcdLogin};
pub use self::error::EtcdError;
use self::http::EtcdHttp;
use self::messages::{
    Base64, Compare, Int64, LeaseGrant, LeaseKeepAlive, LeaseReply, LeaseRevoke, LeaseTimeToLive,
    Operation, Range, Txn, WatchCreate, WatchRequest,
};
pub(super) use self::watch::{EtcdState, Watch};
use self::watch::{NODES_PREFIX, TOPOLOGY_KEY};

/// The lease that a node asks for. etcd grants no less than 1.5 times its election timeout, rounded
/// up to a second. By default that is this.
const WANTED_LEASE_TTL: Duration = Duration::from_secs(2);
const RENEWALS_PER_TTL: u32 = 5;
/// etcd takes at most 128 conditions in a transaction. A proposal removes this many members only
/// after the whole cluster has stopped.
const MAX_LEASE_CONDITIONS: usize = 100;
/// The key that [`Etcd::check_writable`] names. It is never written.
const PROBE_KEY: &str = "probe";

#[derive(Clone, Copy)]
pub(super) struct LeaseId(i64);

/// A lease, as etcd has granted it.
#[derive(Clone, Copy)]
pub(super) struct Lease {
    pub(super) id: LeaseId,
    /// How long it lasts after each renewal.
    pub(super) ttl: Duration,
}

impl Lease {
    fn from_reply(reply: &LeaseReply) -> Option<Lease> {
        let lease = Lease {
            id: LeaseId(reply.id.0),
            ttl: seconds(reply.ttl),
        };
        (!lease.ttl.is_zero()).then_some(lease)
    }

    pub(super) fn renewal_interval(self) -> Duration {
        self.ttl / RENEWALS_PER_TTL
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
        let range = Range {
            key: Base64(self.prefix.clone()),
            range_end: Base64(range_end),
        };
        let listing = self.http.call(&range).await?;
        let state = EtcdState::from_listing(&self.prefix, &listing)?;

        let start_revision = Int64(listing.header.revision.0.saturating_add(1));
        let request = WatchRequest {
            create_request: WatchCreate {
                range,
                start_revision,
            },
        };
        let replies = self.http.call_streaming(&request).await?;
        Ok(Watch::new(self.prefix.clone(), state, replies))
    }

    /// Takes a new lease, and logs how long etcd has made it.
    pub(super) async fn grant_lease(&self) -> Result<Lease, EtcdError> {
        let wanted_s = WANTED_LEASE_TTL.as_secs();
        let request = LeaseGrant {
            ttl: Int64(wanted_s.cast_signed()),
        };
        let reply = self.http.call(&request).await?;
        let Some(lease) = Lease::from_reply(&reply) else {
            return Err(EtcdError::Unreachable("it has granted no lease".into()));
        };
        let granted_s = lease.ttl.as_secs();
        if granted_s > wanted_s {
            tracing::warn!(
                "etcd granted a lease of {granted_s} s for the {wanted_s} s asked, because of its \
                 --election-timeout; failover from a silent node takes that much longer"
            );
        } else {
            tracing::info!("etcd granted a lease of {granted_s} s");
        }
        Ok(lease)
    }

    /// Renews a lease. It gives `None` if the lease has ended.
    pub(super) async fn renew_lease(&self, lease: LeaseId) -> Result<Option<Lease>, EtcdError> {
        let request = LeaseKeepAlive { id: Int64(lease.0) };
        let reply = self.http.call(&request).await?;
        Ok(Lease::from_reply(&reply.result))
    }

    /// Ends a lease, which frees its name at once.
    pub(super) async fn revoke_lease(&self, lease: LeaseId) -> Result<(), EtcdError> {
        self.http.call(&LeaseRevoke { id: Int64(lease.0) }).await?;
        Ok(())
    }

    /// The longest that a name stays taken if its holder has died. It is zero for a free name.
    pub(super) async fn name_ttl(
        &self,
        name: &str,
        seen: &EtcdState,
    ) -> Result<Duration, EtcdError> {
        let Some(id) = seen.lease_of(&node_key(name)) else {
            return Ok(Duration::ZERO);
        };
        let reply = self.http.call(&LeaseTimeToLive { id }).await?;
        // A new leader of etcd extends every lease, so more may be left than was granted.
        Ok(seconds(reply.ttl).max(seconds(reply.granted_ttl)))
    }

    /// Fails if a write would, and changes nothing.
    ///
    /// Reads and renewals go on under the NOSPACE alarm, and some versions of etcd show their status
    /// only to root. But every version refuses a transaction with a put, even one that would not run.
    pub(super) async fn check_writable(&self) -> Result<(), EtcdError> {
        let never = Compare::last_changed_at(self.full_key(PROBE_KEY), -1);
        let put = Operation::Put {
            key: self.full_key(PROBE_KEY),
            value: Base64::default(),
            lease: None,
        };
        let transaction = Txn {
            compare: vec![never],
            success: [put],
        };
        self.http.call(&transaction).await?;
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
        let put = Operation::Put {
            key: self.full_key(&key),
            value: Base64(incarnation.to_string()),
            lease: Some(Int64(lease.0)),
        };
        self.run_if_unchanged(&[key], seen, put).await
    }

    /// Deletes another node's name, if its key is unchanged since `seen`. It says whether that was so.
    pub(super) async fn free_name(&self, name: &str, seen: &EtcdState) -> Result<bool, EtcdError> {
        let key = node_key(name);
        let delete = Operation::Delete {
            key: self.full_key(&key),
        };
        self.run_if_unchanged(&[key], seen, delete).await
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
        let put = Operation::Put {
            key: self.full_key(TOPOLOGY_KEY),
            value: Base64(json!(next).to_string()),
            lease: None,
        };
        self.run_if_unchanged(&keys, seen, put).await
    }

    async fn run_if_unchanged(
        &self,
        keys: &[String],
        seen: &EtcdState,
        operation: Operation,
    ) -> Result<bool, EtcdError> {
        let mut compare = Vec::new();
        for key in keys {
            let revision = seen.revision_of(key);
            compare.push(Compare::last_changed_at(self.full_key(key), revision));
        }
        let transaction = Txn {
            compare,
            success: [operation],
        };
        Ok(self.http.call(&transaction).await?.succeeded)
    }

    fn full_key(&self, key: &str) -> Base64 {
        Base64(format!("{}{key}", self.prefix))
    }
}

/// A negative count is zero. The upper limit keeps sums of times from overflowing.
fn seconds(count: Int64) -> Duration {
    Duration::from_secs(count.0.clamp(0, i32::MAX.into()).cast_unsigned())
}

fn node_key(name: &str) -> String {
    format!("{NODES_PREFIX}{name}")
}

#[cfg(test)]
mod tests;
