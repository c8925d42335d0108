//! What the caller is told.

use std::time::{Duration, UNIX_EPOCH};

use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderMap, HeaderValue, Response, StatusCode};
use http_body_util::Full;
use serde_json::json;
use tollgate_rules::PlanError;

use crate::telemetry::Throttle;
use crate::verdict::{Refusal, Standing};

fn whole_seconds(duration: Duration) -> u64 {
    duration.as_nanos().div_ceil(1_000_000_000) as u64
}

impl Standing {
    fn retry_after_s(&self) -> Option<u64> {
        self.decision
            .retry_after
            .map(|wait| whole_seconds(wait).max(1))
    }

    pub(crate) fn write(&self, headers: &mut HeaderMap) {
        let decision = &self.decision;
        let remaining = if decision.allowed {
            decision.remaining
        } else {
            0
        };
        // The store rounded up to a millisecond, and its answer took time to come. Without allowing
        // for that, a window that ends on the second would be said to end a second later.
        let reset_at = (self.at + decision.reset_after)
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        let reset_s = whole_seconds(reset_at.saturating_sub(Duration::from_millis(50)));
        headers.insert("x-ratelimit-limit", decision.limit.into());
        headers.insert("x-ratelimit-remaining", remaining.into());
        headers.insert("x-ratelimit-reset", reset_s.into());
        if self.ietf_headers {
            // A structured field's string is printable ASCII, with its quotes and backslashes escaped.
            let name: String = self
                .rule
                .name
                .chars()
                .map(|c| {
                    if c.is_ascii() && c != '"' && c != '\\' {
                        c
                    } else {
                        '_'
                    }
                })
                .collect();
            let window = self.limit.window().as_millis().filter(|ms| ms % 1000 == 0);
            let window = window
                .map(|ms| format!(";w={}", ms / 1000))
                .unwrap_or_default();
            let until = self
                .retry_after_s()
                .unwrap_or_else(|| whole_seconds(decision.reset_after));
            let [quota, remaining] =
                [self.limit.count(), remaining].map(|amount| amount.min(999_999_999_999_999));
            for (header, text) in [
                ("ratelimit-policy", format!("\"{name}\";q={quota}{window}")),
                ("ratelimit", format!("\"{name}\";r={remaining};t={until}")),
            ] {
                headers.extend(
                    HeaderValue::try_from(text)
                        .ok()
                        .map(|value| (http::HeaderName::from_static(header), value)),
                );
            }
        }
    }
}

/// An `application/problem+json` response.
pub(crate) fn problem(status: StatusCode, detail: &str) -> Response<Full<Bytes>> {
    let body = json!({ "type": "about:blank", "title": status.canonical_reason(), "status": status.as_u16(), "detail": detail });
    let mut response = Response::new(Full::from(format!("{body}\n")));
    *response.status_mut() = status;
    response.headers_mut().insert(
        CONTENT_TYPE,
        HeaderValue::from_static("application/problem+json"),
    );
    response
        .headers_mut()
        .insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

impl Refusal {
    fn detail(&self) -> String {
        let standing = match self {
            Refusal::Denied(standing) => standing,
            Refusal::Unavailable(why) => return (*why).into(),
            Refusal::Undecidable(why) => return why.to_string(),
        };
        let cause = if standing.decision.banned {
            "This client is banned by"
        } else {
            "This request is over the limit of"
        };
        let advice = standing
            .retry_after_s()
            .map_or("Waiting will not help.".into(), |s| {
                format!("Retry in {s} s.")
            });
        format!("{cause} the rule '{}'. {advice}", standing.rule.name)
    }

    pub(crate) fn into_response(self, deny_status: Option<StatusCode>) -> Response<Full<Bytes>> {
        static LOG: Throttle = Throttle::new();
        let (status, retry_after_s) = match &self {
            Refusal::Denied(standing) => (
                deny_status.unwrap_or(StatusCode::TOO_MANY_REQUESTS),
                standing.retry_after_s(),
            ),
            Refusal::Unavailable(_) => (StatusCode::SERVICE_UNAVAILABLE, Some(1)),
            Refusal::Undecidable(PlanError::LongPath) => (StatusCode::URI_TOO_LONG, None),
            Refusal::Undecidable(why @ PlanError::UnknownAddress) => {
                LOG.error(format_args!(
                    "{why}: serve with ConnectInfo<SocketAddr>, or set peer_address"
                ));
                (StatusCode::INTERNAL_SERVER_ERROR, None)
            }
        };
        let mut response = problem(status, &self.detail());
        response
            .headers_mut()
            .extend(retry_after_s.map(|seconds| (RETRY_AFTER, seconds.into())));
        if let Refusal::Denied(standing) = self {
            standing.write(response.headers_mut());
        }
        response
    }

    /// gRPC has its status in headers, on a 200 with no body.
    pub(crate) fn into_grpc_response(self) -> Response<Full<Bytes>> {
        let (code, message) = match self {
            Refusal::Denied(_) => (8, "rate limit exceeded"),
            Refusal::Unavailable(why) => (14, why),
            Refusal::Undecidable(_) => (13, "the rate limiter cannot decide this request"),
        };
        let mut response = self.into_response(None).map(|_| Full::default());
        *response.status_mut() = StatusCode::OK;
        response
            .headers_mut()
            .insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
        response.headers_mut().insert("grpc-status", code.into());
        response
            .headers_mut()
            .insert("grpc-message", HeaderValue::from_static(message));
        response
    }
}
