//! The headers that a proxy removes and adds.

use std::net::IpAddr;

use http::header::{CONNECTION, TE, UPGRADE, VIA};
use http::{HeaderMap, HeaderName, HeaderValue, Version};

const X_FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const X_FORWARDED_PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");

const HOP_BY_HOP: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-connection",
    "proxy-authenticate",
    "proxy-authorization",
    "te",
    "transfer-encoding",
    "upgrade",
];

/// Removes the headers that `Connection` names, other than those that are always hop-by-hop.
pub(crate) fn remove_nominated(headers: &mut HeaderMap) {
    let lines: Vec<_> = headers.get_all(CONNECTION).iter().cloned().collect();
    for line in &lines {
        for name in line.to_str().unwrap_or_default().split(',').map(str::trim) {
            if !HOP_BY_HOP.iter().any(|hop| hop.eq_ignore_ascii_case(name)) {
                headers.remove(name);
            }
        }
    }
}

pub(crate) fn remove_hop_by_hop(headers: &mut HeaderMap, keeps_upgrade: bool) {
    let protocol = headers.get(UPGRADE).cloned();
    for name in HOP_BY_HOP {
        headers.remove(name);
    }
    if keeps_upgrade && let Some(protocol) = protocol {
        headers.insert(CONNECTION, HeaderValue::from_static("upgrade"));
        headers.insert(UPGRADE, protocol);
    }
}

/// Adds the peer to `X-Forwarded-For`, which becomes one line.
pub(crate) fn add_forwarded_for(headers: &mut HeaderMap, peer: IpAddr) {
    append_to_list(headers, X_FORWARDED_FOR, &peer.to_canonical().to_string());
}

/// The proxy's own port has no TLS, so only a trusted proxy can say that the caller used it.
pub(crate) fn set_forwarded_proto(headers: &mut HeaderMap, is_peer_trusted: bool) {
    if !is_peer_trusted || !headers.contains_key(X_FORWARDED_PROTO) {
        headers.insert(X_FORWARDED_PROTO, HeaderValue::from_static("http"));
    }
}

/// Adds this proxy to `Via`, with the version in which it has received the request.
pub(crate) fn add_via(headers: &mut HeaderMap, version: Version) {
    let own = match version {
        Version::HTTP_10 => "1.0 tollgate",
        Version::HTTP_2 => "2 tollgate",
        _ => "1.1 tollgate",
    };
    if !headers.contains_key(VIA) {
        headers.insert(VIA, HeaderValue::from_static(own));
        return;
    }
    append_to_list(headers, VIA, own);
}

/// Whether a request's `TE` says that its caller takes trailers.
pub(crate) fn takes_trailers(headers: &HeaderMap) -> bool {
    let lines = headers.get_all(TE).iter();
    lines
        .flat_map(|line| line.as_bytes().split(|byte| *byte == b','))
        .any(|coding| coding.trim_ascii().eq_ignore_ascii_case(b"trailers"))
}

/// The list becomes one line.
fn append_to_list(headers: &mut HeaderMap, name: HeaderName, item: &str) {
    let mut list = Vec::new();
    for line in headers.get_all(&name) {
        list.extend_from_slice(line.as_bytes());
        list.extend_from_slice(b", ");
    }
    list.extend_from_slice(item.as_bytes());
    let list = HeaderValue::try_from(list).expect("it is made of valid values");
    headers.insert(name, list);
}
