//! Answers another proxy's question: may this request go ahead?

use std::net::IpAddr;

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, Response, StatusCode};
use http_body_util::Full;
use tollgate_engine::{Engine, Refusal, problem};
use tollgate_net::LogThrottle;
use tollgate_rules::{RequestInfo, RuleSet};

const NO_URI: &str = "a check needs the X-Forwarded-Uri header; \
                      to proxy requests, start the gateway with --upstream";
const UNTRUSTED: &str =
    "a check must come from loopback, or from one of the rules file's trusted_proxies";

pub(crate) async fn answer(
    engine: &Engine,
    rules: &RuleSet,
    check: &Parts,
    peer: IpAddr,
) -> Result<Response<Full<Bytes>>, Refusal> {
    let Some(request) = described_request(check, peer) else {
        return Ok(bad_check(peer, NO_URI));
    };
    if !rules.trusts_peer(&request) {
        return Ok(bad_check(peer, UNTRUSTED));
    }
    let verdict = engine.admit_request(rules, request).await?;
    let mut response = Response::default();
    if let Some(status) = verdict.limit_status() {
        status.write_headers(response.headers_mut());
    }
    verdict.commit();
    Ok(response)
}

/// The request that a check asks about.
fn described_request(check: &Parts, peer: IpAddr) -> Option<RequestInfo<'_>> {
    let (authority, target) = split_authority(last_value(&check.headers, "x-forwarded-uri")?);
    let method = last_value(&check.headers, "x-forwarded-method");
    Some(RequestInfo {
        method: method.unwrap_or(check.method.as_str().as_bytes()),
        authority,
        target,
        headers: &check.headers,
        peer: Some(peer),
        caller: None,
        body: None,
        time: None,
        is_forward_auth: true,
    })
}

/// The last value is the proxy's own, if it adds to the caller's and does not replace them.
fn last_value<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a [u8]> {
    let value = headers.get_all(name).iter().next_back()?;
    if value.is_empty() {
        return None;
    }
    Some(value.as_bytes())
}

/// A request line may hold a whole URL, and a proxy may pass it on as it is.
fn split_authority(uri: &[u8]) -> (Option<&[u8]>, &[u8]) {
    if uri.starts_with(b"/") {
        return (None, uri);
    }
    let Some(scheme_end) = uri.windows(3).position(|bytes| bytes == b"://") else {
        return (None, uri);
    };
    let rest = &uri[scheme_end + 3..];
    let authority_end = rest.iter().position(|byte| b"/?#".contains(byte));
    let (authority, target) = rest.split_at(authority_end.unwrap_or(rest.len()));
    (Some(authority), target)
}

fn bad_check(peer: IpAddr, cause: &str) -> Response<Full<Bytes>> {
    static LOG: LogThrottle = LogThrottle::new();
    LOG.error(format_args!("refused a check from {peer}: {cause}"));
    problem(StatusCode::BAD_REQUEST, cause)
}
