//! One logged request, whatever the format of its line.

use std::time::Duration;

use http::{HeaderName, HeaderValue, Method, StatusCode};
use memchr::memchr;
use tollgate_core::Time;

use super::address::Client;

/// A format that replay reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Combined,
    Alb,
    CloudFront,
    Envoy,
    Haproxy,
    CaddyJson,
    CloudflareJson,
    CloudFrontJson,
    EnvoyJson,
    NginxJson,
    TraefikJson,
    Template,
}

impl Format {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Format::Combined => "common or combined",
            Format::Alb => "AWS ALB",
            Format::CloudFront => "CloudFront",
            Format::Envoy => "Envoy",
            Format::Haproxy => "HAProxy",
            Format::CaddyJson => "Caddy JSON",
            Format::CloudflareJson => "Cloudflare JSON",
            Format::CloudFrontJson => "CloudFront JSON",
            Format::EnvoyJson => "Envoy JSON",
            Format::NginxJson => "nginx JSON",
            Format::TraefikJson => "Traefik JSON",
            Format::Template => "nginx log_format",
        }
    }
}

/// Logged headers. A value is empty if the log has a field for the header, and the request had none.
pub(crate) type Headers = Vec<(HeaderName, HeaderValue)>;

pub(crate) struct Entry {
    pub(crate) format: Format,
    /// When the request began, as nearly as the line tells.
    pub(crate) time: Time,
    pub(crate) duration: Option<Duration>,
    pub(crate) client: Client,
    pub(crate) request: RequestLine,
    /// It is false if the log has only the path.
    pub(crate) is_query_logged: bool,
    pub(crate) headers: Headers,
    /// It is `None` if the caller left before any response.
    pub(crate) status: Option<StatusCode>,
    pub(crate) response_headers: Headers,
}

pub(crate) struct RequestLine {
    pub(crate) method: Method,
    pub(crate) host: Option<Vec<u8>>,
    /// The path and the query.
    pub(crate) target: Vec<u8>,
}

impl RequestLine {
    /// It is `None` for what scanners send in place of a request.
    pub(crate) fn new(method: &[u8], target: &[u8], host: Option<&[u8]>) -> Option<RequestLine> {
        let (host, target) = match split_url(target) {
            Some((authority, path)) => (Some(authority), path),
            None => (host, target),
        };
        let is_target = target.starts_with(b"/") || target == b"*";
        if !is_target || !method.iter().all(u8::is_ascii_alphabetic) {
            return None;
        }
        Some(RequestLine {
            method: Method::from_bytes(method).ok()?,
            host: host.map(<[u8]>::to_vec),
            target: target.to_vec(),
        })
    }
}

/// The authority and the path of a whole URL.
fn split_url(target: &[u8]) -> Option<(&[u8], &[u8])> {
    let schemes: [&[u8]; 4] = [b"http://", b"https://", b"ws://", b"wss://"];
    let rest = schemes
        .iter()
        .find_map(|scheme| target.strip_prefix(*scheme))?;
    match memchr(b'/', rest) {
        Some(path_start) => Some(rest.split_at(path_start)),
        None => Some((rest, b"/")),
    }
}

/// A field's value as a header's.
pub(super) fn header_value(field: &[u8]) -> HeaderValue {
    let absent = HeaderValue::from_static("");
    if field == b"-" {
        return absent;
    }
    HeaderValue::from_bytes(field).unwrap_or(absent)
}
