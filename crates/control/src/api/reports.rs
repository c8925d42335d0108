//! `POST /v1/reports`: gateways report here. A report reaches only the history and the list of gateways.

use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use jiff::Timestamp;
use tokio::time::timeout;
use tollgate_rules::report::{
    MAX_COUNTS, MAX_FAULT_BYTES, MAX_NEARLY_EXHAUSTED, MAX_REPORT_BYTES, MAX_TEXT_BYTES, Report,
    Traffic,
};

use super::body::read_body;
use super::gateways::PeerAddress;
use super::state::{ControlState, run_blocking};
use crate::history::Submission;
use crate::problem::Problem;

/// How long a report may wait for room in the queue.
const QUEUE_TIMEOUT: Duration = Duration::from_secs(1);
/// A slow sender holds a place in the queue.
const BODY_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_AGE_MS: u64 = 30 * 24 * 3600 * 1000;

pub(super) async fn post(
    control: ControlState,
    PeerAddress(address): PeerAddress,
    body: Body,
) -> Result<StatusCode, Problem> {
    let permits = control.history.report_permits.clone();
    let Ok(Ok(permit)) = timeout(QUEUE_TIMEOUT, permits.acquire_owned()).await else {
        let detail = "too many reports are waiting to be written";
        return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail));
    };
    let Ok(bytes) = timeout(BODY_TIMEOUT, read_body(body, MAX_REPORT_BYTES)).await else {
        let detail = "the report took more than 5 s to come";
        return Err(Problem::new(StatusCode::REQUEST_TIMEOUT, detail));
    };
    let bytes = bytes?;
    run_blocking(&control, move |control| {
        let report: Report = serde_json::from_slice(&bytes)
            .map_err(|error| Problem::bad_request(format_args!("faulty report: {error}")))?;
        check(&report).map_err(Problem::bad_request)?;
        let now = Timestamp::now();
        let is_new = control.gateways.reported(&report, address, now.as_second());
        if is_new && let Some(traffic) = report.traffic {
            let time = now - Duration::from_millis(report.age_ms);
            control.history.submit(Submission {
                time: time.as_second(),
                traffic,
                _permit: permit,
            });
        }
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}

fn check(report: &Report) -> Result<(), String> {
    let gateway = &report.gateway;
    if gateway.name.trim().is_empty() {
        return Err("a report needs its gateway's name".to_owned());
    }
    check_text("name", &gateway.name)?;
    check_text("release", &gateway.release)?;
    if gateway.fault.as_ref().map_or(0, String::len) > MAX_FAULT_BYTES {
        return Err(format!("a fault may have {MAX_FAULT_BYTES} bytes at most"));
    }
    if report.age_ms > MAX_AGE_MS {
        return Err("a report may be 30 days old at most".to_owned());
    }
    report.traffic.as_ref().map_or(Ok(()), check_traffic)
}

fn check_traffic(traffic: &Traffic) -> Result<(), String> {
    if traffic.counts.len() > MAX_COUNTS {
        return Err(format!("a report may have {MAX_COUNTS} counts at most"));
    }
    if traffic.nearly_exhausted.len() > MAX_NEARLY_EXHAUSTED {
        return Err(format!(
            "a report may have {MAX_NEARLY_EXHAUSTED} nearly exhausted limits at most"
        ));
    }
    for count in &traffic.counts {
        check_text("client", &count.client)?;
        check_text("rule", &count.rule)?;
        check_text("policy", &count.policy)?;
    }
    for low in &traffic.nearly_exhausted {
        check_text("client", &low.client)?;
        check_text("rule", &low.rule)?;
    }
    Ok(())
}

fn check_text(field: &str, text: &str) -> Result<(), String> {
    if text.len() > MAX_TEXT_BYTES || text.contains(char::is_control) {
        return Err(format!(
            "a {field} may have {MAX_TEXT_BYTES} bytes at most, and no control characters"
        ));
    }
    Ok(())
}
