//! Shows the state of each node, and the busiest keys of all nodes.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use axum::response::Response;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use serde::Serialize;
use tollgate_client::{KeyRate, NodeReport};
use tollgate_protocol::info_field;

use crate::api::body::json_response;
use crate::api::state::ControlState;

const TOP_KEY_COUNT: usize = 10;
/// The numbers in a node's `INFO` that are passed on, under the same names.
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

#[derive(Serialize)]
struct OverviewView<'a> {
    nodes: Vec<NodeView<'a>>,
    hottest: Vec<KeyRateView>,
    most_denied: Vec<KeyRateView>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum NodeView<'a> {
    Up {
        address: &'a str,
        phase: Option<&'a str>,
        #[serde(flatten)]
        numbers: BTreeMap<&'static str, Option<u64>>,
    },
    Down {
        address: &'a str,
        error: String,
    },
}

#[derive(Serialize)]
struct KeyRateView {
    key: String,
    encoded_key: String,
    per_second: u64,
}

pub(crate) async fn overview(control: ControlState) -> Response {
    let reports = match &control.store {
        Some(store) => store.node_reports().await,
        None => Vec::new(),
    };
    json_response(OverviewView {
        nodes: reports.iter().map(node_view).collect(),
        hottest: top_keys(reports.iter().flat_map(|report| &report.hottest)),
        most_denied: top_keys(reports.iter().flat_map(|report| &report.most_denied)),
    })
}

fn node_view(report: &NodeReport) -> NodeView<'_> {
    let address = &report.address;
    match &report.info {
        Ok(info) => NodeView::Up {
            address,
            phase: info_field(info, "node_phase"),
            numbers: info_numbers(info),
        },
        Err(error) => NodeView::Down {
            address,
            error: error.to_string(),
        },
    }
}

fn info_numbers(info: &str) -> BTreeMap<&'static str, Option<u64>> {
    let mut numbers = BTreeMap::new();
    for name in INFO_FIELDS {
        let number = info_field(info, name).and_then(|text| text.parse().ok());
        numbers.insert(name, number);
    }
    numbers
}

fn top_keys<'a>(rates: impl Iterator<Item = &'a KeyRate>) -> Vec<KeyRateView> {
    let mut rates: Vec<_> = rates.collect();
    rates.sort_unstable_by_key(|rate| (Reverse(rate.per_second), &rate.key));
    rates.truncate(TOP_KEY_COUNT);
    rates.into_iter().map(key_rate_view).collect()
}

fn key_rate_view(rate: &KeyRate) -> KeyRateView {
    KeyRateView {
        key: String::from_utf8_lossy(&rate.key).into_owned(),
        encoded_key: percent_encode(&rate.key, NON_ALPHANUMERIC).to_string(),
        per_second: rate.per_second,
    }
}
