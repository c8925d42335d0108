//! A local copy of a cluster's keys, which a watch keeps up to date.

use std::collections::{BTreeMap, VecDeque};

use tollgate_cluster::{Leases, Topology};

use super::error::EtcdError;
use super::http::Replies;
use super::messages::{Event, EventKind, Int64, KeyValue, RangeReply, Streamed, WatchReply};

// Both follow the cluster's prefix.
pub(super) const TOPOLOGY_KEY: &str = "topology";
pub(super) const NODES_PREFIX: &str = "nodes/";

/// What etcd holds for a cluster.
#[derive(Clone, Debug, Default)]
pub(crate) struct EtcdState {
    pub(crate) topology: Topology,
    pub(crate) leases: Leases,
    versions: BTreeMap<String, KeyVersion>,
}

#[derive(Clone, Copy, Debug)]
struct KeyVersion {
    /// When the key last changed.
    revision: i64,
    lease: Int64,
}

impl EtcdState {
    pub(super) fn from_listing(prefix: &str, listing: &RangeReply) -> Result<EtcdState, EtcdError> {
        let mut state = EtcdState::default();
        for entry in &listing.kvs {
            state.put(prefix, entry)?;
        }
        Ok(state)
    }

    /// To etcd, a key that does not exist has the revision 0.
    pub(super) fn revision_of(&self, key: &str) -> i64 {
        self.versions.get(key).map_or(0, |version| version.revision)
    }

    pub(super) fn lease_of(&self, key: &str) -> Option<Int64> {
        Some(self.versions.get(key)?.lease)
    }

    fn put(&mut self, prefix: &str, entry: &KeyValue) -> Result<(), EtcdError> {
        let Some(key) = entry.key.0.strip_prefix(prefix) else {
            return Ok(());
        };
        let value = &entry.value.0;
        let foreign =
            || EtcdError::Refused(format!("the key {prefix}{key} was not written by Tollgate"));
        if let Some(name) = key.strip_prefix(NODES_PREFIX) {
            let incarnation = value.parse().map_err(|_| foreign())?;
            self.leases.insert(name.to_owned(), incarnation);
        } else if key == TOPOLOGY_KEY {
            let topology: Topology = serde_json::from_str(value).map_err(|_| foreign())?;
            if !topology.is_valid() {
                return Err(foreign());
            }
            self.topology = topology;
        }
        let version = KeyVersion {
            revision: entry.mod_revision.0,
            lease: entry.lease,
        };
        self.versions.insert(key.to_owned(), version);
        Ok(())
    }

    fn delete(&mut self, prefix: &str, entry: &KeyValue) {
        let Some(key) = entry.key.0.strip_prefix(prefix) else {
            return;
        };
        if let Some(name) = key.strip_prefix(NODES_PREFIX) {
            self.leases.remove(name);
        } else if key == TOPOLOGY_KEY {
            self.topology = Topology::default();
        }
        self.versions.remove(key);
    }
}

/// Follows the changes to a cluster's keys.
pub(crate) struct Watch {
    /// What etcd held after the last change.
    pub(crate) state: EtcdState,
    prefix: String,
    replies: Replies<Streamed<WatchReply>>,
    /// The events of the last reply that have not been applied yet.
    events: VecDeque<Event>,
}

impl Watch {
    pub(super) fn new(
        prefix: String,
        state: EtcdState,
        replies: Replies<Streamed<WatchReply>>,
    ) -> Watch {
        Watch {
            state,
            prefix,
            replies,
            events: VecDeque::new(),
        }
    }

    /// Waits for a change, and applies it. After an error, such as a compaction, start a new watch.
    pub(crate) async fn next_change(&mut self) -> Result<(), EtcdError> {
        let event = self.next_event().await?;
        match event.kind {
            EventKind::Put => self.state.put(&self.prefix, &event.kv)?,
            EventKind::Delete => self.state.delete(&self.prefix, &event.kv),
        }
        Ok(())
    }

    async fn next_event(&mut self) -> Result<Event, EtcdError> {
        loop {
            if let Some(event) = self.events.pop_front() {
                return Ok(event);
            }
            let reply = self.replies.next().await?.result;
            if reply.canceled {
                let cause = format!("it has cancelled the watch {}", reply.cancel_reason);
                return Err(EtcdError::Unreachable(cause.trim_end().to_owned()));
            }
            self.events.extend(reply.events);
        }
    }
}
