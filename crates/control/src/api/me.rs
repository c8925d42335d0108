//! `/v1/me`: who the caller is, and what the console needs to know before it shows anything.

use axum::response::Response;
use serde::Serialize;

use super::body::json_response;
use super::state::ControlState;
use crate::roles::Caller;

#[derive(Serialize)]
struct Me<'a> {
    name: &'a str,
    role: &'static str,
    tiers: Vec<&'a str>,
    rules: Vec<&'a str>,
    /// The version of the rules in force.
    version: i64,
    has_store: bool,
}

pub(super) async fn get(control: ControlState, caller: Caller) -> Response {
    let active = control.active_rules();
    let mut tiers: Vec<&str> = active.rules.tiers().collect();
    tiers.sort_unstable();
    let rules = active.rules.rules().iter();
    json_response(Me {
        name: &caller.name,
        role: caller.role.name(),
        tiers,
        rules: rules.map(|rule| rule.name.as_str()).collect(),
        version: active.version,
        has_store: control.store.is_some(),
    })
}
