//! The rules file as it is written, with the position of each value.
//!
//! Serde puts the names of these structs, and the order of their fields, in error messages.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Spanned;

pub(super) type Text = Spanned<String>;
pub(super) type List = Spanned<Vec<Text>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    pub(super) client: Option<List>,
    #[serde(default)]
    pub(super) trusted_proxies: Vec<Text>,
    pub(super) unknown_clients: Option<Text>,
    pub(super) default_tier: Option<Text>,
    pub(super) tier_header: Option<Text>,
    pub(super) on_failure: Option<Text>,
    pub(super) instances: Option<Spanned<u32>>,
    pub(super) ipv6_prefix: Option<Spanned<u8>>,
    #[serde(default)]
    pub(super) ietf_headers: bool,
    /// The rows of these two tables are read apart from the rest.
    #[serde(default, rename = "clients")]
    _clients: BTreeMap<String, IgnoredAny>,
    #[serde(default, rename = "networks")]
    _networks: BTreeMap<String, IgnoredAny>,
    pub(super) rules: Option<Vec<Rule>>,
    pub(super) hashed: Option<List>,
    pub(super) address_from: Option<Text>,
    pub(super) max_body: Option<Spanned<Size>>,
    #[serde(default)]
    pub(super) exempt: Vec<Spanned<Entry>>,
    #[serde(default)]
    pub(super) deny: Vec<Spanned<Entry>>,
    #[serde(default)]
    pub(super) response: Response,
    pub(super) tier_from: Option<Text>,
    pub(super) jwt: Option<Spanned<JwtTable>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [jwt] table")]
pub(super) struct JwtTable {
    pub(super) jwks: Option<Text>,
    pub(super) secret_env: Option<Text>,
    pub(super) issuer: Option<Text>,
    pub(super) audience: Option<Spanned<Audience>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`audience` must be a string or a list of them")]
pub(super) enum Audience {
    One(String),
    Several(Vec<String>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rule {
    pub(super) name: Text,
    pub(super) hosts: Option<List>,
    pub(super) methods: Option<List>,
    pub(super) paths: Option<List>,
    pub(super) by: Option<List>,
    pub(super) limits: Option<List>,
    #[serde(default)]
    pub(super) tiers: BTreeMap<Text, List>,
    pub(super) cost: Option<Spanned<u64>>,
    #[serde(default)]
    pub(super) costs: Vec<Cost>,
    pub(super) cost_header: Option<Text>,
    pub(super) cost_from: Option<List>,
    #[serde(default)]
    pub(super) refund_on_status: Vec<Spanned<Status>>,
    pub(super) ban: Option<Spanned<Ban>>,
    pub(super) max_wait: Option<Text>,
    pub(super) sync: Option<Text>,
    pub(super) on_failure: Option<Text>,
    #[serde(default)]
    pub(super) shadow: bool,
    pub(super) except: Option<List>,
    #[serde(default)]
    pub(super) when: BTreeMap<Text, List>,
    pub(super) estimate_from: Option<Text>,
    #[serde(default)]
    pub(super) response: RuleResponse,
    pub(super) header_suffix: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Response {
    pub(super) body: Option<Text>,
    pub(super) content_type: Option<Text>,
    pub(super) cors: Option<Spanned<Origins>>,
}

pub(super) enum Origins {
    One(String),
    List(Vec<Text>),
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RuleResponse {
    pub(super) body: Option<Text>,
    pub(super) content_type: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Cost {
    pub(super) methods: Option<List>,
    pub(super) paths: Option<List>,
    pub(super) cost: Spanned<u64>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = r#"a status must be like 404 or "4xx""#)]
pub(super) enum Status {
    Code(u16),
    Text(String),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Ban {
    pub(super) after: u64,
    pub(super) within: Text,
    pub(super) r#for: Text,
}

/// An `[[exempt]]` or a `[[deny]]` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Entry {
    pub(super) paths: Option<List>,
    pub(super) methods: Option<List>,
    pub(super) hosts: Option<List>,
    pub(super) networks: Option<List>,
    pub(super) clients: Option<List>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = r#"a size must be like 65536 or "64KiB""#)]
pub(super) enum Size {
    Bytes(u64),
    Text(String),
}
