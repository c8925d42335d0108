//! Refusals for gRPC callers.

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Response, StatusCode};
use http_body_util::Full;
use tollgate_engine::Refusal;

const MEDIA_TYPE: &str = "application/grpc";
const RESOURCE_EXHAUSTED: u16 = 8;
const INTERNAL: u16 = 13;
const UNAVAILABLE: u16 = 14;

pub(crate) fn is_grpc(headers: &HeaderMap) -> bool {
    headers
        .get(CONTENT_TYPE)
        .is_some_and(|media_type| media_type.as_bytes().starts_with(MEDIA_TYPE.as_bytes()))
}

/// gRPC has its status in headers, on a 200 with no body.
pub(crate) fn response_for(refusal: &Refusal) -> Response<Full<Bytes>> {
    let (code, message) = match refusal {
        Refusal::Denied(_) => (RESOURCE_EXHAUSTED, "rate limit exceeded"),
        Refusal::Unavailable(cause) => (UNAVAILABLE, cause.message()),
        Refusal::Undecidable(_) => (INTERNAL, "the rate limiter cannot decide this request"),
    };
    let mut response = refusal.to_response(StatusCode::TOO_MANY_REQUESTS);
    *response.status_mut() = StatusCode::OK;
    *response.body_mut() = Full::default();
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(MEDIA_TYPE));
    headers.insert("grpc-status", code.into());
    headers.insert("grpc-message", HeaderValue::from_static(message));
    response
}
