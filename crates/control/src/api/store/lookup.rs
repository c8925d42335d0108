//! Shows the counters, strikes and ban of a client or a key.

use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use futures_util::future::try_join_all;
use serde::Serialize;
use tollgate_client::{CounterReport, KeyReport, Limit};
use tollgate_rules::TierSource;

use super::subject::{ResolvedClient, ResolvedSubject, Subject};
use crate::api::body::{json_response, read_json};
use crate::api::state::ControlState;
use crate::problem::Problem;

#[derive(Serialize)]
struct LookupView {
    #[serde(flatten)]
    client: Option<ClientInfo>,
    /// Only the keys that hold something.
    keys: Vec<KeyView>,
}

/// How the rules treat a client.
#[derive(Serialize)]
struct ClientInfo {
    tier: String,
    account: Option<String>,
    listed_in: Option<TierSource>,
    counted_by_address: bool,
    unlimited: bool,
    /// Every tier that the client could be given.
    tiers: Vec<String>,
}

#[derive(Default, Serialize)]
struct KeyView {
    key: String,
    ban_ms: u64,
    strikes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    strikes_reset_ms: Option<u64>,
    counters: Vec<CounterView>,
}

#[derive(Serialize)]
struct CounterView {
    name: String,
    algo: &'static str,
    window_ms: u64,
    used: u64,
    reset_ms: u64,
    /// A node reports no limit, so this comes from the rules.
    limit: Option<u64>,
}

pub(crate) async fn lookup(control: ControlState, body: Body) -> Result<Response, Problem> {
    let subject: Subject = read_json(body).await?;
    let ResolvedSubject { keys, client } = subject.resolve(&control).await?;
    let reports = match &control.store {
        Some(store) => try_join_all(keys.iter().map(|key| store.inspect(key))).await?,
        None => Vec::new(),
    };
    let mut limits = Vec::new();
    for own in client.iter().flat_map(|client| &client.plan.rules) {
        limits.extend_from_slice(&own.limits);
    }
    let mut key_views = Vec::new();
    for (key, report) in keys.iter().zip(&reports) {
        if *report != KeyReport::default() {
            key_views.push(key_view(key, report, &limits));
        }
    }
    Ok(json_response(LookupView {
        client: client.map(|client| client_info(&control, client)),
        keys: key_views,
    }))
}

fn client_info(control: &ControlState, client: ResolvedClient) -> ClientInfo {
    let ResolvedClient { state, plan } = client;
    let mut tiers: Vec<String> = control
        .active_rules()
        .rules
        .tiers()
        .map(Into::into)
        .collect();
    tiers.sort_unstable();
    ClientInfo {
        unlimited: plan.is_unlimited(),
        tier: plan.assignment.tier,
        account: plan.assignment.account,
        listed_in: state.is_listed.then_some(plan.tier_source),
        counted_by_address: plan.is_counted_by_address,
        tiers,
    }
}

fn key_view(key: &[u8], report: &KeyReport, limits: &[Limit]) -> KeyView {
    let mut view = KeyView {
        key: String::from_utf8_lossy(key).into_owned(),
        ..KeyView::default()
    };
    if let Some(penalty) = report.penalty {
        view.ban_ms = millis(penalty.ban);
        view.strikes = penalty.strikes;
        view.strikes_reset_ms = Some(millis(penalty.strikes_reset_after));
    }
    for counter in &report.counters {
        view.counters.push(CounterView {
            name: String::from_utf8_lossy(&counter.name).into_owned(),
            algo: counter.algorithm.name(),
            window_ms: millis(counter.window),
            used: counter.used,
            reset_ms: millis(counter.reset_after),
            limit: capacity(limits, counter),
        });
    }
    view
}

/// The capacity that a client has on a counter, if a rule in force still uses the counter.
fn capacity(limits: &[Limit], counter: &CounterReport) -> Option<u64> {
    let window_ms = millis(counter.window);
    // A month has no fixed length, so a monthly limit matches any window. An exact match wins.
    limits
        .iter()
        .filter(|limit| limit.name() == counter.name)
        .filter(|limit| limit.algorithm() == counter.algorithm)
        .filter(|limit| limit.window().as_millis().is_none_or(|ms| ms == window_ms))
        .max_by_key(|limit| limit.window().as_millis())
        .map(|limit| limit.capacity())
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis() as u64
}
