//! The cluster's keys in etcd, through its JSON gateway.
//!
//! ```text
//! /tollgate/CLUSTER/v1/topology      the topology, as JSON
//! /tollgate/CLUSTER/v1/nodes/NAME    the node's boot, under its lease
//! ```

mod api;

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use self::api::{Api, Lines};
pub use self::api::{Error, Settings};
use crate::{Boot, Topology};

/// How long a node's key outlives it. etcd grants no less with its default election timeout.
pub const LEASE_SECONDS: u64 = 2;

const TOPOLOGY: &str = "topology";
const NODES: &str = "nodes/";

fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}

fn text(value: &Value) -> String {
    String::from_utf8_lossy(
        &BASE64_STANDARD
            .decode(value.as_str().unwrap_or_default())
            .unwrap_or_default(),
    )
    .into_owned()
}

/// The gateway writes 64-bit numbers as strings, and leaves zeros out.
fn number(value: &Value) -> i64 {
    value
        .as_str()
        .and_then(|digits| digits.parse().ok())
        .unwrap_or(0)
}

/// What etcd holds for a cluster.
#[derive(Clone, Debug, Default)]
pub struct Stored {
    /// The topology.
    pub topology: Topology,
    /// The boot that holds each name's lease.
    pub leases: BTreeMap<String, Boot>,
    /// When each key last changed.
    revisions: BTreeMap<String, i64>,
}

/// A cluster's keys in etcd.
pub struct Etcd {
    api: Api,
    prefix: String,
}

/// Follows the changes to a cluster's keys.
pub struct Watch {
    prefix: String,
    lines: Lines,
    events: std::vec::IntoIter<Value>,
    /// What etcd held at the last change.
    pub stored: Stored,
}

impl Stored {
    fn apply(&mut self, prefix: &str, entry: &Value, deleted: bool) -> Result<(), Error> {
        let (key, value) = (text(&entry["key"]), text(&entry["value"]));
        let Some(key) = key.strip_prefix(prefix) else {
            return Ok(());
        };
        let unreadable =
            || Error::Refused(format!("the key {prefix}{key} was not written by Tollgate"));
        match (key.strip_prefix(NODES), deleted) {
            (Some(name), true) => _ = self.leases.remove(name),
            (Some(name), false) => {
                _ = self
                    .leases
                    .insert(name.into(), value.parse().map_err(|_| unreadable())?)
            }
            (None, true) if key == TOPOLOGY => self.topology = Topology::default(),
            (None, false) if key == TOPOLOGY => {
                self.topology = serde_json::from_str(&value)
                    .ok()
                    .filter(Topology::is_sound)
                    .ok_or_else(unreadable)?;
            }
            (None, _) => {}
        }
        match deleted {
            true => self.revisions.remove(key),
            false => self
                .revisions
                .insert(key.into(), number(&entry["mod_revision"])),
        };
        Ok(())
    }
}

impl Watch {
    /// Waits for the next change. After an error, such as a compaction, start a new watch.
    pub async fn changed(&mut self) -> Result<(), Error> {
        loop {
            if let Some(event) = self.events.next() {
                return self
                    .stored
                    .apply(&self.prefix, &event["kv"], event["type"] == "DELETE");
            }
            let mut line = self.lines.next().await?;
            if line["result"].is_null() || line["result"]["canceled"] == true {
                return Err(Error::Unreachable(format!("the watch ended: {line}")));
            }
            self.events = serde_json::from_value::<Vec<_>>(line["result"]["events"].take())
                .unwrap_or_default()
                .into_iter();
        }
    }
}

impl Etcd {
    /// Checks the settings. Nothing is dialled yet.
    pub fn new(settings: Settings, cluster: &str) -> Result<Etcd, Error> {
        Ok(Etcd {
            api: Api::new(settings)?,
            prefix: format!("/tollgate/{cluster}/v1/"),
        })
    }

    fn key(&self, key: &str) -> String {
        encode(format!("{}{key}", self.prefix))
    }

    fn unchanged(&self, key: &str, stored: &Stored) -> Value {
        let revision = stored.revisions.get(key).unwrap_or(&0).to_string();
        json!({ "key": self.key(key), "target": "MOD", "result": "EQUAL", "mod_revision": revision })
    }

    async fn put_if(&self, conditions: Vec<Value>, put: Value) -> Result<bool, Error> {
        let reply = self
            .api
            .call(
                "kv/txn",
                json!({ "compare": conditions, "success": [{ "request_put": put }] }),
            )
            .await?;
        Ok(reply["succeeded"] == true)
    }

    /// Reads the keys, and watches them from there on.
    pub async fn watch(&self) -> Result<Watch, Error> {
        // '0' is the byte after the prefix's last.
        let mut range = json!({ "key": self.key(""), "range_end": encode(format!("{}0", self.prefix.trim_end_matches('/'))) });
        let (listed, mut stored) = (
            self.api.call("kv/range", range.clone()).await?,
            Stored::default(),
        );
        for entry in listed["kvs"].as_array().into_iter().flatten() {
            stored.apply(&self.prefix, entry, false)?;
        }
        range["start_revision"] = (number(&listed["header"]["revision"]) + 1)
            .to_string()
            .into();
        let lines = self
            .api
            .stream("watch", json!({ "create_request": range }))
            .await?;
        Ok(Watch {
            prefix: self.prefix.clone(),
            lines,
            events: Vec::new().into_iter(),
            stored,
        })
    }

    /// A new lease.
    pub async fn grant(&self) -> Result<i64, Error> {
        Ok(number(
            &self
                .api
                .call("lease/grant", json!({ "TTL": LEASE_SECONDS }))
                .await?["ID"],
        ))
    }

    /// Renews a lease, and says whether it still exists.
    pub async fn renew(&self, lease: i64) -> Result<bool, Error> {
        let reply = self
            .api
            .call("lease/keepalive", json!({ "ID": lease.to_string() }))
            .await?;
        match &reply["result"] {
            Value::Null => Err(Error::Unreachable(format!(
                "cannot renew the lease: {reply}"
            ))),
            result => Ok(number(&result["TTL"]) > 0),
        }
    }

    /// Ends a lease, which frees its name at once.
    pub async fn revoke(&self, lease: i64) -> Result<(), Error> {
        self.api
            .call("kv/lease/revoke", json!({ "ID": lease.to_string() }))
            .await
            .map(drop)
    }

    /// Puts a name under a lease, unless its key has changed since `stored`.
    pub async fn claim(
        &self,
        name: &str,
        boot: Boot,
        lease: i64,
        stored: &Stored,
    ) -> Result<bool, Error> {
        let key = format!("{NODES}{name}");
        let put = json!({ "key": self.key(&key), "value": encode(boot.to_string()), "lease": lease.to_string() });
        self.put_if(vec![self.unchanged(&key, stored)], put).await
    }

    /// Replaces the topology, unless it, or the lease of `proposer` or of a member that is dropped, has
    /// changed since `stored`.
    pub async fn propose(
        &self,
        next: &Topology,
        proposer: &str,
        stored: &Stored,
    ) -> Result<bool, Error> {
        let dropped = stored
            .topology
            .members
            .iter()
            .filter(|member| next.member(member.boot).is_none());
        // etcd takes 128 conditions, and so many can be dropped at once only after a full stop.
        let names = [proposer]
            .into_iter()
            .chain(dropped.map(|member| &*member.name))
            .take(100);
        let keys = names
            .map(|name| format!("{NODES}{name}"))
            .chain([TOPOLOGY.into()]);
        let put = json!({ "key": self.key(TOPOLOGY), "value": encode(json!(next).to_string()) });
        self.put_if(keys.map(|key| self.unchanged(&key, stored)).collect(), put)
            .await
    }
}

#[cfg(test)]
mod tests;
