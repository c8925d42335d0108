//! The gateway's own answers, in the form that gRPC callers read.

use http::header::CONTENT_TYPE;
use http::response::Parts;
use http::{HeaderMap, HeaderValue, StatusCode};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tollgate_rules::PlanError;

use crate::refusal::Refusal;

const MEDIA_TYPE: &str = "application/grpc";
const PERMISSION_DENIED: u16 = 7;
const RESOURCE_EXHAUSTED: u16 = 8;
const INTERNAL: u16 = 13;
const UNAVAILABLE: u16 = 14;
/// What `grpc-message` cannot hold, besides the bytes that are not ASCII.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

pub(crate) fn is_grpc(headers: &HeaderMap) -> bool {
    headers
        .get(CONTENT_TYPE)
        .is_some_and(|media_type| media_type.as_bytes().starts_with(MEDIA_TYPE.as_bytes()))
}

/// Rewrites the head of a refusal's response. The response must have no body.
pub(crate) fn rewrite_refusal(head: &mut Parts, refusal: &Refusal) {
    match refusal {
        Refusal::Denied(_) => set_status(head, RESOURCE_EXHAUSTED, "rate limit exceeded"),
        Refusal::Undecidable(cause @ PlanError::Blocked { until: Some(_) }) => {
            set_status(head, RESOURCE_EXHAUSTED, &cause.to_string());
        }
        Refusal::Unavailable(cause) => rewrite_error(head, cause.message()),
        Refusal::Undecidable(cause) => rewrite_error(head, &cause.to_string()),
    }
}

/// Rewrites the head of an error's response. The response must have no body.
pub(crate) fn rewrite_error(head: &mut Parts, message: &str) {
    let code = match head.status {
        StatusCode::FORBIDDEN => PERMISSION_DENIED,
        StatusCode::PAYLOAD_TOO_LARGE => RESOURCE_EXHAUSTED,
        StatusCode::BAD_GATEWAY | StatusCode::SERVICE_UNAVAILABLE | StatusCode::GATEWAY_TIMEOUT => {
            UNAVAILABLE
        }
        _ => INTERNAL,
    };
    set_status(head, code, message);
}

/// gRPC has its status in headers, on a 200.
fn set_status(head: &mut Parts, code: u16, message: &str) {
    let message = utf8_percent_encode(message, ESCAPED).to_string();
    let message = HeaderValue::try_from(message).expect("it is printable ASCII");
    head.status = StatusCode::OK;
    let headers = &mut head.headers;
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(MEDIA_TYPE));
    headers.insert("grpc-status", code.into());
    headers.insert("grpc-message", message);
}
