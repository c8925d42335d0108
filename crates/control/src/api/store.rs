//! `/v1/store`: what the console shows of the nodes, and does to a client's counters.

use std::cmp::Reverse;
use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::Response;
use futures_util::future::try_join_all;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use serde::Deserialize;
use serde_json::{Value, json};
use tollgate_client::{CounterReport, KeyRate, KeyReport, Limiter, NodeReport};
use tollgate_protocol::info_field;
use tollgate_rules::RuleSet;

use super::{State, blocking, json, read_json};
use crate::db::clients;
use crate::problem::{Outcome, Problem};

const TOP: usize = 10;
const INFO_FIELDS: [&str; 11] = [
    "keys",
    "used_memory",
    "maxmemory",
    "connected_clients",
    "uptime_in_seconds",
    "evicted_keys",
    "allowed_hits",
    "denied_hits",
    "node_ready",
    "served_slots",
    "follower_lag_ms",
];

/// Whose counters. It is a body, since an id in a URL would end up in some proxy's log.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Subject {
    client: Option<String>,
    key: Option<String>,
    /// A key, percent-encoded, since one need not be text.
    encoded_key: Option<String>,
    r#for: Option<String>,
}

fn limiter(control: &State) -> Outcome<&Limiter> {
    control.store.as_ref().ok_or_else(|| {
        Problem::new(
            StatusCode::NOT_FOUND,
            "the service was started without --store",
        )
    })
}

/// The busiest of all nodes' keys.
fn top<'a>(rates: impl Iterator<Item = &'a KeyRate>) -> Vec<Value> {
    let mut rates: Vec<_> = rates.collect();
    rates.sort_unstable_by_key(|rate| (Reverse(rate.per_second), &rate.key));
    rates.truncate(TOP);
    let to_json = |rate: &KeyRate| {
        json!({
            "key": String::from_utf8_lossy(&rate.key),
            "encoded_key": percent_encode(&rate.key, NON_ALPHANUMERIC).to_string(),
            "per_second": rate.per_second,
        })
    };
    rates.into_iter().map(to_json).collect()
}

fn node_json(report: &NodeReport) -> Value {
    let info = match &report.info {
        Ok(info) => info,
        Err(error) => return json!({ "address": report.address, "error": error.to_string() }),
    };
    let mut node = json!({ "address": report.address, "phase": info_field(info, "node_phase") });
    for name in INFO_FIELDS {
        let number = info_field(info, name).and_then(|text| text.parse::<u64>().ok());
        node[name] = number.into();
    }
    node
}

pub(super) async fn overview(control: State) -> Outcome<Response> {
    let reports = match &control.store {
        Some(store) => store.node_reports().await,
        None => Vec::new(),
    };
    Ok(json(json!({
        "nodes": reports.iter().map(node_json).collect::<Vec<_>>(),
        "hottest": top(reports.iter().flat_map(|report| &report.hottest)),
        "most_denied": top(reports.iter().flat_map(|report| &report.most_denied)),
    })))
}

/// A subject's keys, and if it is a client, its deal.
async fn resolve(control: &State, subject: Subject) -> Outcome<(Vec<Vec<u8>>, Value)> {
    let id = match (subject.client, subject.key, subject.encoded_key) {
        (Some(id), None, None) => id,
        (None, Some(key), None) => return Ok((vec![key.into()], json!({}))),
        (None, None, Some(key)) => {
            return Ok((vec![percent_decode_str(&key).collect()], json!({})));
        }
        _ => return Err(Problem::invalid("give one of client, key and encoded_key")),
    };
    blocking(control, move |control| {
        let rules = &control.current().rules;
        let assigned = clients::get(&control.reader()?, rules.client_id(&id))?;
        let source = assigned
            .as_ref()
            .map(|_| "service")
            .or(rules.listing(rules.client_id(&id)).map(|_| "file"));
        let (profile, mut tiers) = (
            rules.profile(&id, assigned),
            rules.tiers().collect::<Vec<_>>(),
        );
        tiers.sort_unstable();
        let deal = json!({
            "tier": profile.member.tier, "account": profile.member.account, "listed_in": source,
            "counted_by_address": profile.is_stranger, "unlimited": profile.is_unlimited,
            "tiers": tiers,
        });
        Ok((
            profile.keys.into_iter().map(String::into_bytes).collect(),
            deal,
        ))
    })
    .await
}

/// The capacity that a tier has on a counter, if a rule in force still uses it.
fn capacity(rules: &RuleSet, tier: &str, counter: &CounterReport) -> Option<u64> {
    let mut all_rules = rules.rules().iter();
    let rule = all_rules.find(|rule| rule.name.as_bytes() == counter.name)?;
    let window_ms = millis(counter.window);
    // A month has no fixed length, so it fits any window, but a limit with the very window wins.
    rule.limits_for(tier)
        .iter()
        .filter(|limit| limit.algorithm() == counter.algorithm)
        .filter(|limit| limit.window().as_millis().is_none_or(|ms| ms == window_ms))
        .max_by_key(|limit| limit.window().as_millis())
        .map(|limit| limit.capacity())
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis() as u64
}

fn key_json(key: &[u8], report: &KeyReport, rules: &RuleSet, tier: Option<&str>) -> Value {
    let counter_json = |counter: &CounterReport| {
        json!({
            "name": String::from_utf8_lossy(&counter.name),
            "algo": counter.algorithm.name(),
            "window_ms": millis(counter.window),
            "used": counter.used,
            "reset_ms": millis(counter.reset_after),
            "limit": tier.and_then(|tier| capacity(rules, tier, counter)),
        })
    };
    let mut entry = json!({
        "key": String::from_utf8_lossy(key),
        "ban_ms": 0,
        "strikes": 0,
        "counters": report.counters.iter().map(counter_json).collect::<Vec<_>>(),
    });
    if let Some(penalty) = report.penalty {
        entry["ban_ms"] = millis(penalty.ban).into();
        entry["strikes"] = penalty.strikes.into();
        entry["strikes_reset_ms"] = millis(penalty.strikes_reset_after).into();
    }
    entry
}

pub(super) async fn lookup(control: State, body: Body) -> Outcome<Response> {
    let (keys, mut found) = resolve(&control, read_json(body).await?).await?;
    let reports = match &control.store {
        Some(store) => try_join_all(keys.iter().map(|key| store.inspect(key))).await?,
        None => Vec::new(),
    };
    let current = control.current();
    let mut entries = Vec::new();
    for (key, report) in keys.iter().zip(&reports) {
        if *report != KeyReport::default() {
            entries.push(key_json(
                key,
                report,
                &current.rules,
                found["tier"].as_str(),
            ));
        }
    }
    found["keys"] = entries.into();
    Ok(json(found))
}

/// A ban that no request would meet is refused, and not reported as done.
async fn keys_to_change(control: &State, subject: Subject) -> Outcome<Vec<Vec<u8>>> {
    let (is_ban, (keys, deal)) = (subject.r#for.is_some(), resolve(control, subject).await?);
    let why_not = match () {
        () if is_ban && deal["counted_by_address"] == true => {
            "this client is not listed, so it counts by its address: ban that"
        }
        () if is_ban && deal["unlimited"] == true => {
            "this client's tier is unlimited, so a ban would never be checked"
        }
        () if keys.is_empty() => "no rule counts this client on a key of its own",
        () => return Ok(keys),
    };
    Err(Problem::new(StatusCode::CONFLICT, why_not))
}

pub(super) async fn reset(control: State, body: Body) -> Outcome<StatusCode> {
    let (store, keys) = (
        limiter(&control)?,
        keys_to_change(&control, read_json(body).await?).await?,
    );
    try_join_all(keys.into_iter().map(|key| store.reset(key))).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub(super) async fn ban(control: State, body: Body) -> Outcome<StatusCode> {
    let subject: Subject = read_json(body).await?;
    let ms = subject
        .r#for
        .as_deref()
        .and_then(tollgate_core::parse_spoken_duration_ms);
    let time = Duration::from_millis(
        ms.ok_or_else(|| Problem::invalid("`for` must be a duration, such as 15m or 1h"))?,
    );
    let (store, keys) = (limiter(&control)?, keys_to_change(&control, subject).await?);
    try_join_all(keys.into_iter().map(|key| store.ban(key, time))).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub(super) async fn unban(control: State, body: Body) -> Outcome<StatusCode> {
    let (store, keys) = (
        limiter(&control)?,
        keys_to_change(&control, read_json(body).await?).await?,
    );
    try_join_all(keys.into_iter().map(|key| store.unban(key))).await?;
    Ok(StatusCode::NO_CONTENT)
}
