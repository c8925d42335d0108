//! The headers that a proxy removes and adds.

use std::net::IpAddr;

use http::header::{CONNECTION, UPGRADE};
use http::{HeaderMap, HeaderValue};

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
    let mut hops = Vec::new();
    for line in headers.get_all("x-forwarded-for") {
        hops.extend_from_slice(line.as_bytes());
        hops.extend_from_slice(b", ");
    }
    hops.extend_from_slice(peer.to_canonical().to_string().as_bytes());
    let hops = HeaderValue::try_from(hops).expect("it is made of valid values");
    headers.insert("x-forwarded-for", hops);
}
