//! Sends a request to the backend, streaming both ways.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_LENGTH, HOST, TE, TRAILER, TRANSFER_ENCODING};
use http::request::Parts;
use http::uri::{Authority, PathAndQuery};
use http::{HeaderValue, Response, StatusCode, Uri, Version};
use http_body_util::{Either, Full};
use hyper::body::Body as _;
use tollgate_engine::problem;
use tollgate_net::http_client::{HttpDialer, Protocol, parse_url, root_cause};
use tollgate_net::http_server::Peer;
use tollgate_net::{LogThrottle, TlsError};

use crate::backend::{Backend, BackendBody, CallError};
use crate::headers;
use crate::request_body::RequestBody;

/// A longer timeout is as good as none, and could overflow a deadline.
const MAX_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

/// The backend's body, or the gateway's own.
pub(crate) type Body = Either<BackendBody, Full<Bytes>>;

/// Why a backend cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum UpstreamError {
    /// Its URL is faulty.
    #[error("--upstream must be like http://host:port, with no path")]
    Url,
    /// It has no time to answer.
    #[error("--upstream-timeout must be more than 0")]
    Timeout,
    /// It needs TLS, which cannot be set up.
    #[error(transparent)]
    Tls(#[from] TlsError),
}

/// The backend.
pub struct Upstream {
    protocol: Protocol,
    backend: Arc<Backend>,
}

/// How a request has come to the proxy.
#[derive(Clone, Copy)]
pub(crate) struct Hop<'a> {
    pub(crate) peer: &'a Peer,
    /// Whether the peer is one of the rules' `trusted_proxies`.
    pub(crate) is_trusted: bool,
    /// Whether the caller asks for an upgrade that may be passed on.
    pub(crate) may_upgrade: bool,
}

impl Upstream {
    /// The backend at `http://host:port` or `https://host:port`, which has `timeout` for the head of
    /// each response. It must be made in a runtime.
    pub fn new(
        url: &str,
        protocol: Protocol,
        timeout: Duration,
    ) -> Result<Upstream, UpstreamError> {
        let origin = parse_url(url).ok_or(UpstreamError::Url)?;
        if origin.path() != "/" {
            return Err(UpstreamError::Url);
        }
        if timeout.is_zero() {
            return Err(UpstreamError::Timeout);
        }
        let dialer = HttpDialer::new(origin.clone(), protocol)?;
        Ok(Upstream {
            protocol,
            backend: Backend::new(origin, dialer, timeout.min(MAX_TIMEOUT)),
        })
    }

    /// The backend's response, or a 400, a 502 or a 504. The future may outlive the caller's connection.
    pub(crate) fn send(
        &self,
        mut head: Box<Parts>,
        body: RequestBody,
        hop: Hop,
    ) -> impl Future<Output = Result<Response<Body>, Infallible>> + use<> {
        // An HTTP/2 stream no longer counts as a connection once its response has ended.
        let upload_may_outlast = head.version != Version::HTTP_2;
        let may_upgrade = hop.may_upgrade;
        self.rewrite_request(&mut head, &body, hop);
        let backend = self.backend.clone();
        async move {
            match backend.call(head, body, upload_may_outlast).await {
                Ok(mut response) => {
                    rewrite_response(&mut response, may_upgrade);
                    Ok(response.map(Either::Left))
                }
                Err(error) => Ok(failure_response(&error, &backend.origin).map(Either::Right)),
            }
        }
    }

    /// Makes the head what the backend gets.
    fn rewrite_request(&self, head: &mut Parts, body: &RequestBody, hop: Hop) {
        // A whole URL in the request line overrides the Host header.
        if let Some(host) = host_in(&head.uri) {
            head.headers.insert(HOST, host);
        }
        let transfer_encoding = head.headers.get(TRANSFER_ENCODING).cloned();
        let takes_trailers = headers::takes_trailers(&head.headers);
        headers::remove_hop_by_hop(&mut head.headers, hop.may_upgrade);
        if takes_trailers {
            head.headers
                .insert(TE, HeaderValue::from_static("trailers"));
        }
        headers::add_forwarded_for(&mut head.headers, hop.peer.forwarded_for.clone());
        headers::set_forwarded_proto(&mut head.headers, hop.is_trusted);
        headers::add_via(&mut head.headers, head.version);
        match self.protocol {
            Protocol::Http1 => {
                frame_body(head, body, transfer_encoding);
                self.address_for_http1(head);
            }
            Protocol::Http2 => self.address_for_http2(head),
        }
    }

    fn address_for_http1(&self, head: &mut Parts) {
        if !head.headers.contains_key(HOST)
            && let Some(host) = host_in(&self.backend.origin)
        {
            head.headers.insert(HOST, host);
        }
        if head.headers.contains_key(TE) {
            head.headers
                .append(CONNECTION, HeaderValue::from_static("te"));
        }
        head.uri = path_and_query(&head.uri).into();
        head.version = Version::HTTP_11;
    }

    fn address_for_http2(&self, head: &mut Parts) {
        let mut uri = self.backend.origin.clone().into_parts();
        if let Some(host) = head.headers.remove(HOST)
            && let Ok(authority) = Authority::try_from(host.as_bytes())
        {
            uri.authority = Some(authority);
        }
        uri.path_and_query = Some(path_and_query(&head.uri));
        head.uri = Uri::from_parts(uri).expect("it has a scheme, a host and a path");
        head.version = Version::HTTP_2;
    }
}

/// Says that a body is chunked. hyper would otherwise drop that of a GET, and any trailers.
fn frame_body(head: &mut Parts, body: &RequestBody, transfer_encoding: Option<HeaderValue>) {
    let has_trailers = head.version == Version::HTTP_2 && head.headers.contains_key(TRAILER);
    let is_unsized = body.size_hint().exact().is_none();
    if transfer_encoding.is_some() || has_trailers || is_unsized {
        let encoding = transfer_encoding.unwrap_or(HeaderValue::from_static("chunked"));
        head.headers.insert(TRANSFER_ENCODING, encoding);
    }
}

/// Makes the response what the caller gets.
fn rewrite_response(response: &mut Response<BackendBody>, may_upgrade: bool) {
    let is_upgraded = may_upgrade && response.status() == StatusCode::SWITCHING_PROTOCOLS;
    // HTTP/2 can have both a length and trailers, and HTTP/1.1 only one of them.
    if response.version() == Version::HTTP_2 && response.headers().contains_key(TRAILER) {
        response.headers_mut().remove(CONTENT_LENGTH);
        response.body_mut().hide_length();
    }
    headers::remove_nominated(response.headers_mut());
    headers::remove_hop_by_hop(response.headers_mut(), is_upgraded);
    *response.version_mut() = Version::HTTP_11;
}

fn failure_response(error: &CallError, origin: &Uri) -> Response<Full<Bytes>> {
    static LOG: LogThrottle = LogThrottle::new();
    let (status, detail) = match error {
        CallError::CallerBody => return problem(StatusCode::BAD_REQUEST, &error.to_string()),
        CallError::Timeout => (
            StatusCode::GATEWAY_TIMEOUT,
            "the backend did not answer in time",
        ),
        CallError::Connect(_) | CallError::Http(_) => {
            (StatusCode::BAD_GATEWAY, "the backend did not answer")
        }
    };
    let cause = root_cause(error);
    LOG.error(format_args!("no response from {origin}: {cause}"));
    problem(status, detail)
}

fn path_and_query(uri: &Uri) -> PathAndQuery {
    let target = uri.path_and_query().cloned();
    target.unwrap_or_else(|| PathAndQuery::from_static("/"))
}

/// The host and the port in a URL, without any user name.
fn host_in(uri: &Uri) -> Option<HeaderValue> {
    let host = uri.authority()?.as_str().rsplit('@').next()?;
    HeaderValue::try_from(host).ok()
}
