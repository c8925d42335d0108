//! Which web origins may read the gateway's own answers.

use std::net::Ipv6Addr;

use ahash::AHashSet;
use http::header::{ACCESS_CONTROL_REQUEST_METHOD, ORIGIN};
use http::{HeaderMap, HeaderValue};

use crate::request::RequestInfo;

const ANY_ORIGIN: &str = "*";
const EXPECTED: &str = r#"expected an origin such as https://app.example.com, or "*""#;

/// What `[response] cors` gives one request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CorsAccess {
    /// Its origin, as it spells it, is listed. The page may read answers even if it sent credentials.
    Listed(HeaderValue),
    /// Its origin falls under `"*"`. The page may read answers only if it sent no credentials.
    Public,
    /// It has no origin, or one that is not allowed.
    Withheld,
}

/// The `cors` setting.
pub(crate) struct AllowedOrigins(AHashSet<String>);

impl AllowedOrigins {
    /// From the results of [`parse_entry`].
    pub(crate) fn new(entries: Vec<String>) -> AllowedOrigins {
        AllowedOrigins(entries.into_iter().collect())
    }

    pub(crate) fn access(&self, request_headers: &HeaderMap) -> CorsAccess {
        let Some(origin) = request_headers.get(ORIGIN) else {
            return CorsAccess::Withheld;
        };
        if let Ok(text) = origin.to_str()
            && let Ok(normalized) = parse_origin(text)
            && self.0.contains(&normalized)
        {
            CorsAccess::Listed(origin.clone())
        } else if self.0.contains(ANY_ORIGIN) {
            CorsAccess::Public
        } else {
            CorsAccess::Withheld
        }
    }

    /// Whether a request is a browser's preflight for an allowed origin. A page cannot read the
    /// denial of one.
    pub(crate) fn is_preflight(&self, request: &RequestInfo) -> bool {
        request.method == b"OPTIONS"
            && request.headers.contains_key(ACCESS_CONTROL_REQUEST_METHOD)
            && self.access(request.headers) != CorsAccess::Withheld
    }
}

/// One entry of `cors`.
pub(crate) fn parse_entry(text: &str) -> Result<String, &'static str> {
    if text == ANY_ORIGIN {
        return Ok(text.to_owned());
    }
    parse_origin(text)
}

/// An origin as browsers send it: in lower case, with no default port and no slash.
fn parse_origin(text: &str) -> Result<String, &'static str> {
    let text = text.to_ascii_lowercase();
    let (scheme, rest) = text.split_once("://").ok_or(EXPECTED)?;
    let is_in_scheme = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
    if scheme.is_empty() || !scheme.chars().all(is_in_scheme) {
        return Err(EXPECTED);
    }
    let authority = rest.strip_suffix('/').unwrap_or(rest);
    if authority.contains(['/', '?', '#']) {
        return Err("an origin has no path");
    }
    let (host, port) = split_port(authority)?;
    let host = parse_host(host)?;
    Ok(match (scheme, port) {
        (_, None) | ("http", Some(80)) | ("https", Some(443)) => format!("{scheme}://{host}"),
        (_, Some(port)) => format!("{scheme}://{host}:{port}"),
    })
}

fn split_port(authority: &str) -> Result<(&str, Option<u16>), &'static str> {
    match authority.rsplit_once(':') {
        Some((host, port)) if !authority.ends_with(']') => {
            let port = port.parse().map_err(|_| "a port is a number up to 65535")?;
            Ok((host, Some(port)))
        }
        _ => Ok((authority, None)),
    }
}

fn parse_host(host: &str) -> Result<String, &'static str> {
    if let Some(bracketed) = host.strip_prefix('[') {
        let address = bracketed.strip_suffix(']').ok_or(EXPECTED)?;
        let address: Ipv6Addr = address.parse().map_err(|_| EXPECTED)?;
        return Ok(format!("[{address}]"));
    }
    if host.contains('*') {
        return Err(r#"an origin has no wildcard: list each one, or write "*" alone"#);
    }
    if !host.is_ascii() {
        return Err("write the host as browsers send it, in its xn-- form");
    }
    let is_in_host = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    if host.is_empty() || !host.chars().all(is_in_host) {
        return Err(EXPECTED);
    }
    Ok(host.to_owned())
}
