//! Answers a proxy's question: may this request go ahead?

use std::net::IpAddr;

use bytes::Bytes;
use http::request::Parts;
use http::{Response, StatusCode};
use http_body_util::Full;
use tollgate_rules::RequestInfo;

use crate::RateLimitLayer;
use crate::response::problem;
use crate::telemetry::Throttle;

pub(super) async fn answer(
    layer: &RateLimitLayer,
    check: &Parts,
    peer: IpAddr,
) -> Response<Full<Bytes>> {
    static LOG: Throttle = Throttle::new();
    let misconfigured = |why: &str| {
        LOG.error(format_args!("refused a check from {peer}: {why}"));
        problem(StatusCode::BAD_REQUEST, why)
    };
    let headers = &check.headers;
    // The last value is the proxy's own, if it adds to the caller's and does not replace them.
    let last = |name| {
        headers
            .get_all(name)
            .iter()
            .next_back()
            .map(|value| value.as_bytes())
            .filter(|value| !value.is_empty())
    };
    let Some(uri) = last("x-forwarded-uri") else {
        return misconfigured(
            "a check needs the X-Forwarded-Uri header; to proxy requests, start the gateway with --upstream",
        );
    };
    let (authority, target) = split_authority(uri);
    let method = last("x-forwarded-method").unwrap_or(check.method.as_str().as_bytes());
    let facts = RequestInfo {
        method,
        authority,
        target,
        headers,
        peer: Some(peer),
        caller: None,
        is_check: true,
    };
    let rules = layer.gate.rules.current();
    if !rules.trusts_peer(&facts) {
        return misconfigured(
            "a check must come from loopback, or from one of the rules file's trusted_proxies",
        );
    }
    match layer.gate.check(&rules, facts).await {
        Ok(pass) => {
            let mut response = Response::default();
            pass.standing()
                .inspect(|standing| standing.write(response.headers_mut()));
            response
        }
        Err(refusal) => refusal.into_response(layer.deny_status),
    }
}

/// A request line may hold a whole URL, and a proxy may pass it on as it is.
fn split_authority(uri: &[u8]) -> (Option<&[u8]>, &[u8]) {
    let scheme_end = uri
        .windows(3)
        .position(|bytes| bytes == b"://")
        .filter(|_| !uri.starts_with(b"/"));
    let Some(rest) = scheme_end.map(|end| &uri[end + 3..]) else {
        return (None, uri);
    };
    let (authority, target) = rest.split_at(
        rest.iter()
            .position(|byte| b"/?#".contains(byte))
            .unwrap_or(rest.len()),
    );
    (Some(authority), target)
}
