//! Why a request does not go ahead, and the response that says so.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::header::{CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderValue, Response, StatusCode};
use tollgate_net::Problem;
use tollgate_rules::{DenialValues, PlanError};

use crate::LimitStatus;
use crate::limit_headers::{HeaderSet, MAIN_NAMES};
use crate::status::whole_seconds;

/// Why a request does not go ahead.
#[derive(Debug)]
pub enum Refusal {
    /// It is over a limit, or its client is banned.
    Denied(Box<LimitStatus>),
    /// It cannot be decided or held just now.
    Unavailable(Unavailable),
    /// No plan can be made for it.
    Undecidable(PlanError),
}

/// Why a request cannot be decided or held just now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unavailable {
    /// The store has failed, and a rule's policy is `closed`.
    StoreDown,
    /// The client's key has no room for another counter.
    TooManyCounters,
    /// The queues hold as many requests as they may.
    TooManyHeld,
    /// The key of a `concurrent` limit has no room for another reservation.
    TooManyInFlight,
}

impl Unavailable {
    /// What the caller is told.
    pub fn message(self) -> &'static str {
        match self {
            Unavailable::StoreDown => "the rate limiter cannot reach its store",
            Unavailable::TooManyCounters => "this client has too many counters",
            Unavailable::TooManyHeld => "too many requests are queued",
            Unavailable::TooManyInFlight => "too many requests are in flight",
        }
    }
}

impl Refusal {
    /// The plain response, to which a [`Responder`](crate::Responder) adds. A denial has `deny_status`.
    pub fn to_response<B: From<String>>(&self, deny_status: StatusCode) -> Response<B> {
        match self {
            Refusal::Denied(status) => {
                let mut response = denial(deny_status, status);
                if let Some(seconds) = status.retry_after_s() {
                    response.headers_mut().insert(RETRY_AFTER, seconds.into());
                }
                status.write_headers(response.headers_mut());
                response
            }
            Refusal::Unavailable(cause) => {
                let mut response = own_problem(StatusCode::SERVICE_UNAVAILABLE, cause.message());
                response.headers_mut().insert(RETRY_AFTER, 1.into());
                response
            }
            Refusal::Undecidable(PlanError::Blocked { until: Some(until) }) => {
                timed_block(deny_status, *until)
            }
            Refusal::Undecidable(cause) => own_problem(cause.status(), &cause.to_string()),
        }
    }
}

/// The extension that tells a [`problem`] from a backend's response.
#[derive(Clone)]
pub(crate) struct OwnError {
    pub(crate) detail: String,
}

/// A front end's own error, such as a 502, as an `application/problem+json` response that no cache
/// keeps. [`Responder::finish`](crate::Responder::finish) knows it by an extension.
pub fn problem<B: From<String>>(status: StatusCode, detail: &str) -> Response<B> {
    let mut response = own_problem(status, detail);
    let detail = detail.to_owned();
    response.extensions_mut().insert(OwnError { detail });
    response
}

fn own_problem<B: From<String>>(status: StatusCode, detail: &str) -> Response<B> {
    let mut response = Problem::new(status, detail).into_response();
    response
        .headers_mut()
        .insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

fn denial<B: From<String>>(deny_status: StatusCode, status: &LimitStatus) -> Response<B> {
    let Some(body) = &status.rule.denial_body else {
        return own_problem(deny_status, &denial_message(status));
    };
    let text = body.render(DenialValues {
        retry_after: status.retry_after_s(),
        limit: status.decision.limit,
        rule: &status.rule.name,
    });
    let mut response = Response::new(B::from(text));
    *response.status_mut() = deny_status;
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, body.content_type().clone());
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

/// It has the headers of a limit of 0, by which nginx tells it from a 403.
fn timed_block<B: From<String>>(deny_status: StatusCode, until: SystemTime) -> Response<B> {
    let seconds = whole_seconds(time_left(until)).max(1);
    let detail = format!("This client is blocked. Retry in {seconds} s.");
    let mut response = own_problem(deny_status, &detail);
    response.headers_mut().insert(RETRY_AFTER, seconds.into());
    let limit = HeaderSet {
        limit: 0,
        remaining: 0,
        reset_at: whole_seconds(until.duration_since(UNIX_EPOCH).unwrap_or_default()),
    };
    limit.write(response.headers_mut(), &MAIN_NAMES);
    response
}

pub(crate) fn time_left(until: SystemTime) -> Duration {
    until.duration_since(SystemTime::now()).unwrap_or_default()
}

fn denial_message(status: &LimitStatus) -> String {
    let cause = if status.decision.banned {
        "This client is banned by"
    } else {
        "This request is over the limit of"
    };
    let advice = match status.retry_after_s() {
        Some(seconds) => format!("Retry in {seconds} s."),
        None => "Waiting will not help.".to_owned(),
    };
    format!("{cause} the rule '{}'. {advice}", status.rule.name)
}
