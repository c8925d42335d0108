//! `/v1/store`: what the console shows of the nodes, and does to a client's counters.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::Response;
use futures_util::future::try_join_all;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use redis_protocol::resp2::types::{OwnedFrame, Resp2Frame};
use serde::Deserialize;
use serde_json::{Value, json};
use tollgate_client::Limiter;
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

fn items(reply: &OwnedFrame) -> &[OwnedFrame] {
    if let OwnedFrame::Array(items) = reply {
        items
    } else {
        &[]
    }
}

async fn top(store: &Limiter, command: &[&[u8]]) -> Vec<Value> {
    let mut keys = Vec::new();
    for reply in store
        .ask_each(command)
        .await
        .into_iter()
        .filter_map(|(_, reply)| reply.ok())
    {
        for pair in items(&reply) {
            if let [OwnedFrame::BulkString(key), OwnedFrame::Integer(rate)] = items(pair) {
                keys.push((Reverse(*rate), key.clone()));
            }
        }
    }
    keys.sort_unstable();
    let row = |(Reverse(rate), key): &(_, Vec<u8>)| json!({ "key": String::from_utf8_lossy(key), "encoded_key": percent_encode(key, NON_ALPHANUMERIC).to_string(), "per_second": rate });
    keys.iter().take(TOP).map(row).collect()
}

pub(super) async fn overview(control: State) -> Outcome<Response> {
    let Some(store) = &control.store else {
        return Ok(json(
            json!({ "nodes": [], "hottest": [], "most_denied": [] }),
        ));
    };
    let (infos, hottest, most_denied) = tokio::join!(
        store.ask_each(&[b"INFO"]),
        top(store, &[b"RL.TOP"]),
        top(store, &[b"RL.TOP", b"DENIED"])
    );
    let node = |(address, reply): (String, Result<OwnedFrame, _>)| match reply {
        Err(error) => {
            json!({ "address": address, "error": tollgate_client::Error::to_string(&error) })
        }
        Ok(reply) => {
            let field = |name| info_field(reply.as_str()?, name);
            let mut node = json!({ "address": address, "phase": field("node_phase") });
            INFO_FIELDS.into_iter().for_each(|name| {
                node[name] = field(name).and_then(|text| text.parse::<u64>().ok()).into()
            });
            node
        }
    };
    Ok(json(
        json!({ "nodes": infos.into_iter().map(node).collect::<Vec<_>>(), "hottest": hottest, "most_denied": most_denied }),
    ))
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
fn capacity(rules: &RuleSet, tier: &str, counter: &BTreeMap<&str, Value>) -> Option<u64> {
    let rule = rules
        .rules()
        .iter()
        .find(|rule| counter.get("name").is_some_and(|name| *name == rule.name))?;
    let (algorithm, window_ms) = (counter.get("algo")?, counter.get("window_ms")?);
    let same_algorithm = rule
        .limits_for(tier)
        .iter()
        .filter(|limit| algorithm == limit.algorithm().name());
    let fitting =
        same_algorithm.filter(|limit| limit.window().as_millis().is_none_or(|ms| window_ms == ms));
    fitting
        .max_by_key(|limit| limit.window().as_millis())
        .map(|limit| limit.capacity())
}

pub(super) async fn lookup(control: State, body: Body) -> Outcome<Response> {
    let (keys, mut found) = resolve(&control, read_json(body).await?).await?;
    let asked = control
        .store
        .iter()
        .flat_map(|store| keys.iter().map(|key| store.ask_about("RL.INSPECT", key)));
    let (replies, current, mut shown) = (
        try_join_all(asked.collect::<Vec<_>>()).await?,
        control.current(),
        Vec::new(),
    );
    for (key, reply) in keys
        .iter()
        .zip(&replies)
        .filter(|(_, reply)| !items(reply).is_empty())
    {
        let mut entry = json!({ "key": String::from_utf8_lossy(key), "ban_ms": 0, "strikes": 0 });
        let mut counters = Vec::new();
        for fields in items(reply) {
            let value = |frame: &OwnedFrame| match frame {
                OwnedFrame::Integer(number) => json!(number),
                frame => json!(frame.as_bytes().map(String::from_utf8_lossy)),
            };
            let pairs = items(fields).as_chunks().0.iter();
            let mut fields: BTreeMap<_, _> = pairs
                .filter_map(|[name, frame]| Some((name.as_str()?, value(frame))))
                .collect();
            if fields.contains_key("ban_ms") {
                fields
                    .into_iter()
                    .for_each(|(name, value)| entry[name] = value);
            } else {
                let limit = found["tier"]
                    .as_str()
                    .and_then(|tier| capacity(&current.rules, tier, &fields));
                fields.insert("limit", limit.into());
                counters.push(fields);
            }
        }
        entry["counters"] = json!(counters);
        shown.push(entry);
    }
    found["keys"] = shown.into();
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
