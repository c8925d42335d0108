//! The ways in which proxies describe a request in a forward-auth check.

use std::net::IpAddr;
use std::str::FromStr;

use http::header::HOST;
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue};
use tollgate_net::LogThrottle;
use tollgate_rules::RequestInfo;

const X_FORWARDED_URI: HeaderName = HeaderName::from_static("x-forwarded-uri");
const X_FORWARDED_METHOD: HeaderName = HeaderName::from_static("x-forwarded-method");
const X_FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");
const X_ORIGINAL_METHOD: HeaderName = HeaderName::from_static("x-original-method");
const X_ORIGINAL_URL: HeaderName = HeaderName::from_static("x-original-url");
const X_ENVOY_INTERNAL: HeaderName = HeaderName::from_static("x-envoy-internal");

const NO_FORWARDED_URI: &str = "a check needs the X-Forwarded-Uri header; \
     for ingress-nginx or Envoy, start the gateway with --check-headers; \
     to proxy requests, start it with --upstream";
const NO_ORIGINAL_URL: &str = "with --check-headers ingress-nginx, a check needs \
     X-Original-Method, and a whole URL in X-Original-URL";

/// How a check describes its request. Only one family is read, since the proxy passes the caller's
/// own headers on, and those may be of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CheckHeaders {
    /// `X-Forwarded-Method`, `-Uri` and `-Host`.
    XForwarded,
    /// `X-Original-Method` and `X-Original-URL`.
    IngressNginx,
    /// The check's own method, target and `Host`.
    Envoy,
}

impl FromStr for CheckHeaders {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<CheckHeaders, &'static str> {
        match text.trim().to_ascii_lowercase().as_str() {
            "x-forwarded" => Ok(CheckHeaders::XForwarded),
            "ingress-nginx" => Ok(CheckHeaders::IngressNginx),
            "envoy" => Ok(CheckHeaders::Envoy),
            _ => Err("expected x-forwarded, ingress-nginx or envoy"),
        }
    }
}

impl CheckHeaders {
    /// The request that a check asks about, or what the check lacks. The rules find the host in the
    /// headers, so those that would name the wrong one are changed.
    pub(crate) fn described_request(
        self,
        check: &mut Parts,
        peer: IpAddr,
    ) -> Result<RequestInfo<'_>, &'static str> {
        let request = match self {
            CheckHeaders::XForwarded => read_x_forwarded(check).ok_or(NO_FORWARDED_URI)?,
            CheckHeaders::IngressNginx => read_ingress_nginx(check).ok_or(NO_ORIGINAL_URL)?,
            CheckHeaders::Envoy => read_envoy(check),
        };
        Ok(RequestInfo {
            peer: Some(peer),
            is_forward_auth: true,
            ..request
        })
    }
}

fn read_x_forwarded(check: &Parts) -> Option<RequestInfo<'_>> {
    let uri = last_value(&check.headers, X_FORWARDED_URI)?;
    // A request line may hold a whole URL, and a proxy may pass it on as it is.
    let (authority, target) = match split_url(uri, b"/?#") {
        Some((authority, target)) => (Some(authority), target),
        None => (None, uri),
    };
    let own = own_request(check);
    Some(RequestInfo {
        method: last_value(&check.headers, X_FORWARDED_METHOD).unwrap_or(own.method),
        authority,
        target,
        ..own
    })
}

fn read_ingress_nginx(check: &mut Parts) -> Option<RequestInfo<'_>> {
    // The check's own `Host` names the gateway.
    let (host, _) = original_url(&check.headers)?;
    let host = HeaderValue::from_bytes(host).ok()?;
    check.headers.insert(HOST, host);
    check.headers.remove(X_FORWARDED_HOST);

    let (_, target) = original_url(&check.headers)?;
    Some(RequestInfo {
        method: last_value(&check.headers, X_ORIGINAL_METHOD)?,
        authority: None,
        target,
        ..own_request(check)
    })
}

/// ingress-nginx pastes the caller's `Host` into the URL. That cannot hold a `/`, but it can hold a
/// `?`, which must not hide the path.
fn original_url(headers: &HeaderMap) -> Option<(&[u8], &[u8])> {
    split_url(last_value(headers, X_ORIGINAL_URL)?, b"/")
}

fn read_envoy(check: &mut Parts) -> RequestInfo<'_> {
    warn_of_another_family(&check.headers);
    check.headers.remove(X_FORWARDED_HOST);
    own_request(check)
}

/// Any request is a valid check from Envoy, so one from another proxy cannot be refused.
fn warn_of_another_family(headers: &HeaderMap) {
    static LOG: LogThrottle = LogThrottle::new();
    let describes_another =
        headers.contains_key(X_FORWARDED_URI) || headers.contains_key(X_ORIGINAL_URL);
    if describes_another && !headers.contains_key(X_ENVOY_INTERNAL) {
        LOG.error(
            "a check does not seem to come from Envoy, and its X-Forwarded-Uri or X-Original-URL \
             is ignored; is --check-headers envoy right?",
        );
    }
}

fn own_request(check: &Parts) -> RequestInfo<'_> {
    RequestInfo::new(&check.method, &check.uri, &check.headers)
}

/// The last value is the proxy's own, if it adds to the caller's and does not replace them.
fn last_value(headers: &HeaderMap, name: HeaderName) -> Option<&[u8]> {
    let value = headers.get_all(name).iter().next_back()?;
    if value.is_empty() {
        return None;
    }
    Some(value.as_bytes())
}

/// A whole URL's authority, which ends at any of `authority_ends`, and its target.
fn split_url<'a>(url: &'a [u8], authority_ends: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    if url.starts_with(b"/") {
        return None;
    }
    let scheme_end = url.windows(3).position(|bytes| bytes == b"://")?;
    let rest = &url[scheme_end + 3..];
    let end = rest.iter().position(|byte| authority_ends.contains(byte));
    Some(rest.split_at(end.unwrap_or(rest.len())))
}
