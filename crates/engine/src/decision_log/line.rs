//! One line of the decision log.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::Serialize;
use tollgate_rules::{OnFailure, RequestInfo};

use crate::event::{Event, PlanOrigin};

const MAX_PATH_BYTES: usize = 1024;
/// For each other value that a request gives.
const MAX_VALUE_BYTES: usize = 256;

#[derive(Serialize)]
struct Line<'a> {
    time: String,
    outcome: &'static str,
    client: Option<String>,
    tier: Option<Cow<'a, str>>,
    rule: Option<&'a str>,
    limit: Option<String>,
    method: Option<Cow<'a, str>>,
    path: Option<Cow<'a, str>>,
    /// Seconds.
    wait: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fallback: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    traceparent: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    request_id: Option<Cow<'a, str>>,
}

/// The line, with its end.
pub(super) fn format(origin: PlanOrigin, event: &Event) -> Vec<u8> {
    let (request, path) = match origin {
        PlanOrigin::Request(rules, request) => (Some(request), Some(rules.path_to_log(request))),
        PlanOrigin::OwnPlan => (None, None),
    };
    let client = origin.client(event);
    let tier = client.tier.as_deref();
    let line = Line {
        time: format!("{:.3}", Timestamp::now()),
        outcome: event.outcome.name(),
        client: client.identity,
        tier: tier.map(|tier| text(tier.as_bytes(), MAX_VALUE_BYTES)),
        rule: event.rule.map(|rule| rule.name.as_str()),
        limit: event.limit.map(ToString::to_string),
        method: request.map(|request| text(request.method, MAX_VALUE_BYTES)),
        path: path.as_deref().map(|path| text(path, MAX_PATH_BYTES)),
        wait: event.wait.map(|wait| wait.as_millis() as f64 / 1000.0),
        fallback: event.fallback.map(OnFailure::name),
        cause: event.cause,
        traceparent: request.and_then(|request| header(request, "traceparent")),
        request_id: request.and_then(|request| header(request, "x-request-id")),
    };
    let mut bytes = serde_json::to_vec(&line).expect("it has only strings and numbers");
    bytes.push(b'\n');
    bytes
}

fn header<'a>(request: &RequestInfo<'a>, name: &str) -> Option<Cow<'a, str>> {
    Some(text(request.headers.get(name)?.as_bytes(), MAX_VALUE_BYTES))
}

/// The start of a value. JSON leaves some characters bare that terminals obey, or at which other
/// programs split lines, so those are replaced.
fn text(value: &[u8], max_bytes: usize) -> Cow<'_, str> {
    let text = String::from_utf8_lossy(&value[..value.len().min(max_bytes)]);
    let is_unfit = |c: char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}');
    if text.contains(is_unfit) {
        Cow::Owned(text.replace(is_unfit, "\u{fffd}"))
    } else {
        text
    }
}
