//! What a host says of an HTTP request, and what it is told to do.

use std::net::IpAddr;

use http::{HeaderMap, Response};
use tollgate_rules::{Caller, RequestInfo};

use super::headers::{Header, HeaderChanges, to_list, to_map};

/// The head of a request, as its caller sent it.
#[derive(Debug, Default)]
pub struct HttpRequest {
    /// The method.
    pub method: Vec<u8>,
    /// The whole path and the query, still percent-encoded.
    pub target: Vec<u8>,
    /// The headers, with `Host`.
    pub headers: Vec<Header>,
    /// The other end of the connection. Anything but an IP address, as from a Unix socket or a test
    /// client, counts as 127.0.0.1.
    pub peer: Option<String>,
    /// Who the application says is calling.
    pub caller: Option<Vec<u8>>,
    /// That caller's tier.
    pub tier: Option<String>,
}

/// Whether a request goes ahead.
#[derive(Debug)]
pub enum Admission {
    /// A rule reads the body. [Give it](super::Exchange::push_body), and admit the request again.
    NeedsBody,
    /// It does not. This is its whole response.
    Refused(HttpResponse),
    /// It does.
    Admitted {
        /// For the request, before the application sees it.
        changes: HeaderChanges,
        /// Whether it has `concurrent` places, so that the host must watch for a disconnect.
        holds_places: bool,
    },
}

/// A response of the limiter's own. The host adds `Content-Length`.
#[derive(Debug)]
pub struct HttpResponse {
    /// The status.
    pub status: u16,
    /// The headers.
    pub headers: Vec<Header>,
    /// The body.
    pub body: String,
}

/// What to do with the application's response.
#[derive(Debug, Default)]
pub struct ResponsePlan {
    /// For its head.
    pub changes: HeaderChanges,
    /// Whether the exchange goes on, and must be shown the body and be finished.
    pub is_watched: bool,
}

/// A request's head, in the engine's types.
pub(super) struct RequestHead {
    method: Vec<u8>,
    authority: Option<Vec<u8>>,
    target: Vec<u8>,
    pub(super) headers: HeaderMap,
    peer: IpAddr,
    caller: Option<Caller>,
}

impl RequestHead {
    pub(super) fn new(request: HttpRequest) -> RequestHead {
        let (authority, target) = split_target(request.target);
        let caller = request.caller.map(|id| caller_of(id, request.tier));
        RequestHead {
            method: request.method,
            authority,
            target,
            headers: to_map(&request.headers),
            peer: peer_of(request.peer.as_deref().unwrap_or_default()),
            caller,
        }
    }

    pub(super) fn info<'a>(&'a self, body: Option<&'a [u8]>) -> RequestInfo<'a> {
        RequestInfo {
            method: &self.method,
            authority: self.authority.as_deref(),
            target: &self.target,
            headers: &self.headers,
            body,
            peer: Some(self.peer),
            caller: self.caller.as_ref(),
            time: None,
            is_forward_auth: false,
        }
    }
}

impl From<Response<String>> for HttpResponse {
    fn from(response: Response<String>) -> HttpResponse {
        HttpResponse {
            status: response.status().as_u16(),
            headers: to_list(response.headers()),
            body: response.into_body(),
        }
    }
}

/// A caller may send a whole URL, which frameworks route by its path. This gives its host apart.
fn split_target(target: Vec<u8>) -> (Option<Vec<u8>>, Vec<u8>) {
    if target.starts_with(b"/") {
        return (None, target);
    }
    let Some(scheme_end) = target.windows(3).position(|bytes| bytes == b"://") else {
        return (None, target);
    };
    let rest = &target[scheme_end + 3..];
    let path_start = rest.iter().position(|byte| b"/\\?#".contains(byte));
    let (authority, path) = rest.split_at(path_start.unwrap_or(rest.len()));
    let host = authority.rsplit(|byte| *byte == b'@').next();
    let root: &[u8] = if path.starts_with(b"/") { b"" } else { b"/" };
    (host.map(Vec::from), [root, path].concat())
}

fn peer_of(text: &str) -> IpAddr {
    // A link-local address may name its interface.
    let address = text.split('%').next().unwrap_or_default();
    address.parse().unwrap_or(IpAddr::from([127, 0, 0, 1]))
}

fn caller_of(id: Vec<u8>, tier: Option<String>) -> Caller {
    let id =
        String::from_utf8(id).unwrap_or_else(|error| error.as_bytes().escape_ascii().to_string());
    match tier {
        Some(tier) => Caller::new(id).with_tier(tier),
        None => Caller::new(id),
    }
}
