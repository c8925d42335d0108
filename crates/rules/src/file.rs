//! The rules file as it is written, with the place of each value.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;

pub(crate) type Text = Spanned<String>;
pub(crate) type List = Spanned<Vec<Text>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct File {
    pub(crate) client: Option<List>,
    #[serde(default)]
    pub(crate) trusted_proxies: Vec<Text>,
    pub(crate) unknown_clients: Option<Text>,
    pub(crate) default_tier: Option<Text>,
    pub(crate) tier_header: Option<Text>,
    pub(crate) on_failure: Option<Text>,
    pub(crate) instances: Option<Spanned<u32>>,
    pub(crate) ipv6_prefix: Option<Spanned<u8>>,
    #[serde(default)]
    pub(crate) ietf_headers: bool,
    #[serde(default)]
    pub(crate) clients: BTreeMap<String, Spanned<Client>>,
    #[serde(default)]
    pub(crate) networks: BTreeMap<Text, Text>,
    pub(crate) rules: Option<Vec<Rule>>,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = r#"a client must be "tier" or { tier = "…", account = "…" }"#
)]
pub(crate) enum Client {
    Tier(String),
    Full {
        tier: Option<String>,
        account: Option<String>,
    },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rule {
    pub(crate) name: Text,
    pub(crate) hosts: Option<List>,
    pub(crate) methods: Option<List>,
    pub(crate) paths: Option<List>,
    pub(crate) by: Option<List>,
    pub(crate) limits: Option<List>,
    #[serde(default)]
    pub(crate) tiers: BTreeMap<Text, List>,
    pub(crate) cost: Option<Spanned<u64>>,
    #[serde(default)]
    pub(crate) costs: Vec<Cost>,
    pub(crate) cost_header: Option<Text>,
    #[serde(default)]
    pub(crate) refund_on_status: Vec<Spanned<Status>>,
    pub(crate) ban: Option<Spanned<Ban>>,
    pub(crate) max_wait: Option<Text>,
    pub(crate) sync: Option<Text>,
    pub(crate) on_failure: Option<Text>,
    #[serde(default)]
    pub(crate) shadow: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Cost {
    pub(crate) methods: Option<List>,
    pub(crate) paths: Option<List>,
    pub(crate) cost: Spanned<u64>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = r#"a status must be like 404 or "4xx""#)]
pub(crate) enum Status {
    Code(u16),
    Text(String),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Ban {
    pub(crate) after: u64,
    pub(crate) within: Text,
    pub(crate) r#for: Text,
}
