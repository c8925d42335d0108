//! A file of cases, as TOML has it.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::{Spanned, Table, Value};

pub(super) type Fields = BTreeMap<String, Spanned<Value>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    pub(super) start: Option<Spanned<Value>>,
    #[serde(default)]
    pub(super) cases: Vec<Spanned<Case>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Case {
    pub(super) name: Spanned<String>,
    pub(super) start: Option<Spanned<Value>>,
    #[serde(default)]
    pub(super) requests: Vec<Spanned<Request>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Request {
    pub(super) method: Option<Spanned<String>>,
    pub(super) path: Option<Spanned<String>>,
    #[serde(default)]
    pub(super) headers: Fields,
    pub(super) peer: Option<Spanned<String>>,
    pub(super) claims: Option<Spanned<Table>>,
    pub(super) body: Option<Spanned<String>>,
    pub(super) json: Option<Spanned<Value>>,
    pub(super) form: Option<Spanned<Fields>>,

    pub(super) at: Option<Spanned<Value>>,
    pub(super) repeat: Option<Spanned<i64>>,
    pub(super) every: Option<Spanned<Value>>,

    pub(super) response: Option<Response>,

    pub(super) status: Option<Spanned<i64>>,
    pub(super) rule: Option<Spanned<String>>,
    #[serde(default)]
    pub(super) expect_headers: Fields,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Response {
    pub(super) status: Option<Spanned<i64>>,
    #[serde(default)]
    pub(super) headers: Fields,
    pub(super) body: Option<Spanned<String>>,
    pub(super) json: Option<Spanned<Value>>,
    pub(super) events: Option<Spanned<Vec<Value>>>,
    #[serde(default)]
    pub(super) trailers: Fields,
    pub(super) duration: Option<Spanned<Value>>,
}
