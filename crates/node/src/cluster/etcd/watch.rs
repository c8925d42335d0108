//! A local copy of a cluster's keys, which a watch keeps up to date.

use std::collections::{BTreeMap, VecDeque};

use serde_json::Value;
use tollgate_cluster::{Leases, Topology};

use super::error::EtcdError;
use super::http::JsonLines;
use super::json::{decode_number, decode_text};

// Both follow the cluster's prefix.
pub(super) const TOPOLOGY_KEY: &str = "topology";
pub(super) const NODES_PREFIX: &str = "nodes/";

/// What etcd holds for a cluster.
#[derive(Clone, Debug, Default)]
pub(crate) struct EtcdState {
    pub(crate) topology: Topology,
    pub(crate) leases: Leases,
    /// The revision at which each key last changed.
    revisions: BTreeMap<String, i64>,
}

impl EtcdState {
    /// Reads the reply to a range request.
    pub(super) fn from_listing(prefix: &str, listing: &Value) -> Result<EtcdState, EtcdError> {
        let mut state = EtcdState::default();
        if let Some(entries) = listing["kvs"].as_array() {
            for entry in entries {
                state.put(prefix, entry)?;
            }
        }
        Ok(state)
    }

    /// To etcd, a key that does not exist has the revision 0.
    pub(super) fn revision_of(&self, key: &str) -> i64 {
        self.revisions.get(key).copied().unwrap_or(0)
    }

    fn put(&mut self, prefix: &str, entry: &Value) -> Result<(), EtcdError> {
        let Some(key) = key_of(entry, prefix) else {
            return Ok(());
        };
        let value = decode_text(&entry["value"]);
        let foreign =
            || EtcdError::Refused(format!("the key {prefix}{key} was not written by Tollgate"));
        if let Some(name) = key.strip_prefix(NODES_PREFIX) {
            let incarnation = value.parse().map_err(|_| foreign())?;
            self.leases.insert(name.to_owned(), incarnation);
        } else if key == TOPOLOGY_KEY {
            let topology: Topology = serde_json::from_str(&value).map_err(|_| foreign())?;
            if !topology.is_valid() {
                return Err(foreign());
            }
            self.topology = topology;
        }
        let revision = decode_number(&entry["mod_revision"]);
        self.revisions.insert(key, revision);
        Ok(())
    }

    fn delete(&mut self, prefix: &str, entry: &Value) {
        let Some(key) = key_of(entry, prefix) else {
            return;
        };
        if let Some(name) = key.strip_prefix(NODES_PREFIX) {
            self.leases.remove(name);
        } else if key == TOPOLOGY_KEY {
            self.topology = Topology::default();
        }
        self.revisions.remove(&key);
    }
}

/// An entry's key, without the cluster's prefix.
fn key_of(entry: &Value, prefix: &str) -> Option<String> {
    let key = decode_text(&entry["key"]);
    Some(key.strip_prefix(prefix)?.to_owned())
}

/// Follows the changes to a cluster's keys.
pub(crate) struct Watch {
    /// What etcd held after the last change.
    pub(crate) state: EtcdState,
    prefix: String,
    responses: JsonLines,
    /// The events of the last response that have not been applied yet.
    events: VecDeque<Value>,
}

impl Watch {
    pub(super) fn new(prefix: String, state: EtcdState, responses: JsonLines) -> Watch {
        Watch {
            state,
            prefix,
            responses,
            events: VecDeque::new(),
        }
    }

    /// Waits for a change, and applies it. After an error, such as a compaction, start a new watch.
    pub(crate) async fn next_change(&mut self) -> Result<(), EtcdError> {
        let event = self.next_event().await?;
        if event["type"] == "DELETE" {
            self.state.delete(&self.prefix, &event["kv"]);
            return Ok(());
        }
        self.state.put(&self.prefix, &event["kv"])
    }

    async fn next_event(&mut self) -> Result<Value, EtcdError> {
        loop {
            if let Some(event) = self.events.pop_front() {
                return Ok(event);
            }
            let mut response = self.responses.next().await?;
            if response["result"].is_null() || response["result"]["canceled"] == true {
                let cause = format!("the watch ended: {response}");
                return Err(EtcdError::Unreachable(cause));
            }
            if let Some(Value::Array(events)) = response["result"].get_mut("events") {
                self.events.extend(events.drain(..));
            }
        }
    }
}
