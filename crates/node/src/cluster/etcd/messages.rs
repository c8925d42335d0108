//! The requests and replies of etcd's JSON gateway, as in etcd's `rpc.proto`.
//!
//! The gateway writes bytes in base64 and 64-bit numbers as strings. It leaves out each field that
//! is empty, zero or false, so every field of a reply has a default.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A request to one of the gateway's methods.
pub(super) trait Call: Serialize {
    /// What follows `/v3/` in the URL.
    const PATH: &'static str;
    type Reply: DeserializeOwned;
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Int64(pub(super) i64);

impl Serialize for Int64 {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for Int64 {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Int64, D::Error> {
        let digits = String::deserialize(deserializer)?;
        digits.parse().map(Int64).map_err(Error::custom)
    }
}

/// A key or a value. All of Tollgate's are text.
#[derive(Clone, Default)]
pub(super) struct Base64(pub(super) String);

impl Serialize for Base64 {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Base64 {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Base64, D::Error> {
        let encoded = String::deserialize(deserializer)?;
        let bytes = BASE64_STANDARD.decode(encoded).map_err(Error::custom)?;
        Ok(Base64(String::from_utf8_lossy(&bytes).into_owned()))
    }
}

#[derive(Serialize)]
pub(super) struct Authenticate<'a> {
    pub(super) name: &'a str,
    pub(super) password: &'a str,
}

impl Call for Authenticate<'_> {
    const PATH: &'static str = "auth/authenticate";
    type Reply = AuthenticateReply;
}

#[derive(Deserialize)]
pub(super) struct AuthenticateReply {
    pub(super) token: Option<String>,
}

/// Reads the keys from `key` up to, and not including, `range_end`.
#[derive(Serialize)]
pub(super) struct Range {
    pub(super) key: Base64,
    pub(super) range_end: Base64,
}

impl Call for Range {
    const PATH: &'static str = "kv/range";
    type Reply = RangeReply;
}

#[derive(Deserialize)]
pub(super) struct RangeReply {
    /// It has no default, so that some other server's JSON is not taken for an empty cluster.
    pub(super) header: Header,
    #[serde(default)]
    pub(super) kvs: Vec<KeyValue>,
}

#[derive(Deserialize)]
pub(super) struct Header {
    pub(super) revision: Int64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct KeyValue {
    pub(super) key: Base64,
    pub(super) value: Base64,
    pub(super) mod_revision: Int64,
    pub(super) lease: Int64,
}

/// Runs `success` if every comparison holds.
#[derive(Serialize)]
pub(super) struct Txn {
    pub(super) compare: Vec<Compare>,
    pub(super) success: [Operation; 1],
}

impl Call for Txn {
    const PATH: &'static str = "kv/txn";
    type Reply = TxnReply;
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct TxnReply {
    pub(super) succeeded: bool,
}

#[derive(Serialize)]
pub(super) struct Compare {
    key: Base64,
    target: &'static str,
    result: &'static str,
    mod_revision: Int64,
}

impl Compare {
    /// Holds if the key last changed at this revision. A missing key has the revision 0.
    pub(super) fn last_changed_at(key: Base64, revision: i64) -> Compare {
        Compare {
            key,
            target: "MOD",
            result: "EQUAL",
            mod_revision: Int64(revision),
        }
    }
}

#[derive(Serialize)]
pub(super) enum Operation {
    #[serde(rename = "request_put")]
    Put {
        key: Base64,
        value: Base64,
        #[serde(skip_serializing_if = "Option::is_none")]
        lease: Option<Int64>,
    },
    #[serde(rename = "request_delete_range")]
    Delete { key: Base64 },
}

#[derive(Serialize)]
pub(super) struct LeaseGrant {
    /// In seconds.
    #[serde(rename = "TTL")]
    pub(super) ttl: Int64,
}

impl Call for LeaseGrant {
    const PATH: &'static str = "lease/grant";
    type Reply = LeaseReply;
}

#[derive(Serialize)]
pub(super) struct LeaseKeepAlive {
    #[serde(rename = "ID")]
    pub(super) id: Int64,
}

impl Call for LeaseKeepAlive {
    const PATH: &'static str = "lease/keepalive";
    type Reply = Streamed<LeaseReply>;
}

#[derive(Serialize)]
pub(super) struct LeaseTimeToLive {
    #[serde(rename = "ID")]
    pub(super) id: Int64,
}

impl Call for LeaseTimeToLive {
    const PATH: &'static str = "kv/lease/timetolive";
    type Reply = LeaseReply;
}

#[derive(Serialize)]
pub(super) struct LeaseRevoke {
    #[serde(rename = "ID")]
    pub(super) id: Int64,
}

impl Call for LeaseRevoke {
    const PATH: &'static str = "kv/lease/revoke";
    type Reply = LeaseReply;
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct LeaseReply {
    #[serde(rename = "ID")]
    pub(super) id: Int64,
    /// The seconds that are left. It is 0 or -1 for a lease that has ended.
    #[serde(rename = "TTL")]
    pub(super) ttl: Int64,
    /// Only [`LeaseTimeToLive`] gives it.
    #[serde(rename = "grantedTTL")]
    pub(super) granted_ttl: Int64,
}

#[derive(Serialize)]
pub(super) struct WatchRequest {
    pub(super) create_request: WatchCreate,
}

impl Call for WatchRequest {
    const PATH: &'static str = "watch";
    type Reply = Streamed<WatchReply>;
}

#[derive(Serialize)]
pub(super) struct WatchCreate {
    #[serde(flatten)]
    pub(super) range: Range,
    pub(super) start_revision: Int64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WatchReply {
    pub(super) events: Vec<Event>,
    pub(super) canceled: bool,
    /// It is empty after a compaction.
    pub(super) cancel_reason: String,
}

#[derive(Deserialize)]
pub(super) struct Event {
    #[serde(default, rename = "type")]
    pub(super) kind: EventKind,
    pub(super) kv: KeyValue,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(super) enum EventKind {
    #[default]
    Put,
    Delete,
}

/// One reply of a method that streams.
#[derive(Deserialize)]
pub(super) struct Streamed<T> {
    pub(super) result: T,
}

/// What any method may send in place of its reply. A stream sends it even after the status 200.
#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum ErrorReply {
    Unary(GrpcStatus),
    Streamed { error: GrpcStatus },
}

#[derive(Deserialize)]
pub(super) struct GrpcStatus {
    /// The streams of etcd 3.4 and 3.5 use the alias.
    #[serde(alias = "grpc_code")]
    pub(super) code: u32,
    pub(super) message: String,
}
