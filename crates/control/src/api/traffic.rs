//! `GET /v1/traffic` and `GET /v1/denials`: what gateways have reported.

use std::collections::BTreeSet;
use std::time::Duration;

use axum::extract::Query;
use axum::http::StatusCode;
use axum::response::Response;
use jiff::Timestamp;
use rusqlite::Connection;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::body::json_response;
use super::query::{given, id_spellings, parse_limit};
use super::state::{ControlState, run_blocking};
use super::time_range::{RangeText, format_time};
use crate::client_state::ClientState;
use crate::history::{Selection, Sums, denials, traffic};
use crate::problem::Problem;
use crate::service::Control;

const MAX_LIMIT: u32 = 1000;
/// How long a query may wait for the others.
const QUEUE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct HistoryQuery {
    from: String,
    to: String,
    last: String,
    rule: String,
    client: String,
    limit: String,
}

/// How the two routes differ.
struct Route {
    default_seconds: i64,
    default_limit: u32,
    read: fn(&Connection, &Selection, usize) -> rusqlite::Result<Value>,
}

pub(super) async fn traffic(
    control: ControlState,
    Query(query): Query<HistoryQuery>,
) -> Result<Response, Problem> {
    let route = Route {
        default_seconds: 15 * 60,
        default_limit: 20,
        read: read_traffic,
    };
    answer(control, query, route).await
}

pub(super) async fn denials(
    control: ControlState,
    Query(query): Query<HistoryQuery>,
) -> Result<Response, Problem> {
    let route = Route {
        default_seconds: 48 * 3600,
        default_limit: 100,
        read: read_denials,
    };
    answer(control, query, route).await
}

async fn answer(
    control: ControlState,
    query: HistoryQuery,
    route: Route,
) -> Result<Response, Problem> {
    let now = Timestamp::now().as_second();
    let range = RangeText {
        from: given(&query.from),
        to: given(&query.to),
        last: given(&query.last),
    };
    let range = range.parse(route.default_seconds, now)?;
    let limit = parse_limit(&query.limit, MAX_LIMIT)?.unwrap_or(route.default_limit) as usize;
    let selection = Selection {
        range,
        rule: given(&query.rule).map(str::to_owned),
        client_ids: match given(&query.client) {
            Some(id) => reported_ids(&control, id)?,
            None => Vec::new(),
        },
    };
    let permits = control.history.query_permits.clone();
    let Ok(Ok(permit)) = timeout(QUEUE_TIMEOUT, permits.acquire_owned()).await else {
        let detail = "too many queries of the history are running";
        return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail));
    };
    run_blocking(&control, move |control| {
        let _permit = permit;
        let history = &control.history;
        let mut reply = history.read(|db| (route.read)(db, &selection, limit))?;
        reply["from"] = format_time(range.from).into();
        reply["to"] = format_time(range.to.min(now + 1)).into();
        reply["step"] = range.step.into();
        if let Some(id) = given(&query.client)
            && let Some(warning) = address_warning(control, id)?
        {
            reply["warning"] = warning.into();
        }
        if let Some(fault) = history.fault() {
            reply["fault"] = fault.into();
        }
        Ok(json_response(reply))
    })
    .await
}

fn reported_ids(control: &ControlState, id: &str) -> Result<Vec<String>, Problem> {
    let detail = "traffic is kept for each client, and not for an account or a network";
    let rules = &control.active_rules().rules;
    let mut ids = BTreeSet::new();
    for id in id_spellings(id) {
        let reported = rules.reported_ids_of(&id);
        ids.extend(reported.ok_or_else(|| Problem::bad_request(detail))?);
    }
    Ok(ids.into_iter().collect())
}

fn address_warning(control: &Control, id: &str) -> Result<Option<&'static str>, Problem> {
    let rules = &control.active_rules().rules;
    let db = control.open_reader()?;
    let plan = ClientState::load(&db, rules, id)?.plan(&db, rules)?;
    Ok(plan.address_warning())
}

fn read_traffic(db: &Connection, selection: &Selection, limit: usize) -> rusqlite::Result<Value> {
    let summary = traffic::summarize(db, selection, limit)?;
    let mut points = Vec::new();
    for (time, sums) in summary.points {
        points.push(labelled(sums, "time", format_time(time)));
    }
    let mut rules = Vec::new();
    for (rule, sums) in summary.rules {
        rules.push(labelled(sums, "rule", rule));
    }
    let mut nearly_exhausted = Vec::new();
    for low in summary.nearly_exhausted {
        let mut row = json!(low.status);
        row["time"] = format_time(low.time).into();
        nearly_exhausted.push(row);
    }
    Ok(json!({
        "points": points,
        "totals": summary.totals,
        "rules": rules,
        "busiest": summary.busiest,
        "most_denied": summary.most_denied,
        "most_shadow_denied": summary.most_shadow_denied,
        "nearly_exhausted": nearly_exhausted,
        "unattributed_denials": summary.unattributed_denials,
    }))
}

fn labelled(sums: Sums, name: &str, label: String) -> Value {
    let mut row = json!(sums);
    row[name] = label.into();
    row
}

fn read_denials(db: &Connection, selection: &Selection, limit: usize) -> rusqlite::Result<Value> {
    let summary = denials::summarize(db, selection, limit)?;
    let mut denials = Vec::new();
    for denial in summary.denials {
        let cause = denial.cause;
        let mut row = json!({
            "time": format_time(denial.time),
            "client": cause.client,
            "outcome": cause.outcome,
            "count": denial.count,
        });
        for (name, text) in [("rule", cause.rule), ("policy", cause.policy)] {
            if !text.is_empty() {
                row[name] = text.into();
            }
        }
        denials.push(row);
    }
    Ok(json!({
        "clients": summary.clients,
        "denials": denials,
        "is_truncated": summary.is_truncated,
        "unattributed_denials": summary.unattributed_denials,
    }))
}
