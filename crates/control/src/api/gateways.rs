//! `GET /v1/gateways`: who follows the service, and which rules each has.

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::response::Response;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::body::json_response;
use super::state::{ControlState, run_blocking};
use super::time_range::format_time;
use crate::db::versions;
use crate::gateways::Gateway;
use crate::problem::Problem;
use crate::service::Control;

/// Where a gateway calls from. It is only shown, so a proxy's word for it is taken on trust.
pub(super) struct PeerAddress(pub(super) Option<IpAddr>);

impl<S: Sync> FromRequestParts<S> for PeerAddress {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<PeerAddress, Infallible> {
        let peer = parts.extensions.get().map(SocketAddr::ip);
        let address = forwarded_address(parts).or(peer);
        Ok(PeerAddress(address.map(|address| address.to_canonical())))
    }
}

fn forwarded_address(parts: &Parts) -> Option<IpAddr> {
    let line = parts
        .headers
        .get_all("x-forwarded-for")
        .iter()
        .next_back()?;
    line.to_str().ok()?.rsplit(',').next()?.trim().parse().ok()
}

/// Notes a gateway that sends no reports, and is about to be sent the rules in force.
pub(super) fn note_poll(control: &Control, address: Option<IpAddr>) {
    let active = control.active_rules();
    let rules = active.is_saved().then_some(active.published.change_id);
    control
        .gateways
        .polled(address, rules, Timestamp::now().as_second());
}

#[derive(Serialize)]
struct GatewayRow {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    address: Option<IpAddr>,
    #[serde(skip_serializing_if = "Option::is_none")]
    release: Option<String>,
    last_seen: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_report: Option<String>,
    /// It is left out if the gateway has no rules, or has another database's.
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fault: Option<String>,
    is_current: bool,
    is_stale: bool,
    applies_blocks: bool,
}

pub(super) async fn list(control: ControlState) -> Result<Response, Problem> {
    run_blocking(&control, |control| {
        let now = Timestamp::now().as_second();
        let gateways = control.gateways.list(now);
        let active = control.active_rules();
        let db = control.open_reader()?;
        let mut known_versions = HashMap::new();
        let mut rows = Vec::new();
        for gateway in gateways {
            let mut version = None;
            if let Some(change) = gateway.rules {
                version = match known_versions.get(&change) {
                    Some(version) => *version,
                    None => versions::made_by(&db, change)?,
                };
                known_versions.insert(change, version);
            }
            let active_rules = active.is_saved().then_some(active.published.change_id);
            let has_active_rules = gateway.rules == active_rules;
            rows.push(row_of(gateway, version, has_active_rules, now));
        }
        Ok(json_response(
            json!({"version": active.version, "gateways": rows}),
        ))
    })
    .await
}

fn row_of(gateway: Gateway, version: Option<i64>, has_active_rules: bool, now: i64) -> GatewayRow {
    let status = gateway.status.as_ref();
    let fault = status.and_then(|status| status.fault.clone());
    GatewayRow {
        name: gateway.name(),
        address: gateway.address,
        release: status.map(|status| status.release.clone()),
        last_seen: format_time(gateway.last_seen),
        last_report: status.map(|_| format_time(gateway.last_seen)),
        version,
        is_current: has_active_rules && fault.is_none(),
        fault,
        is_stale: gateway.is_stale(now),
        applies_blocks: gateway.applies_blocks(),
    }
}
