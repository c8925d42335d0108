//! The headers that a proxy removes and adds.

use http::header::{CONNECTION, Entry, TE, UPGRADE, VIA};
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
    // Most lines name none, and so need no copy.
    let names_any = |line: &&HeaderValue| nominated_in(line).next().is_some();
    let lines = headers.get_all(CONNECTION).iter().filter(names_any);
    let lines: Vec<_> = lines.cloned().collect();
    for name in lines.iter().flat_map(nominated_in) {
        headers.remove(name);
    }
}

fn nominated_in(line: &HeaderValue) -> impl Iterator<Item = &str> {
    let names = line.to_str().unwrap_or_default().split(',');
    names
        .map(str::trim_ascii)
        .filter(|name| !HOP_BY_HOP.iter().any(|hop| hop.eq_ignore_ascii_case(name)))
}

pub(crate) fn remove_hop_by_hop(headers: &mut HeaderMap, keeps_upgrade: bool) {
    let protocol = headers.get(UPGRADE).cloned();
    // A message has few of these, so a search costs less than a lookup of each.
    let is_hop_by_hop = |name: &&HeaderName| HOP_BY_HOP.contains(&name.as_str());
    while let Some(name) = headers.keys().find(is_hop_by_hop).cloned() {
        headers.remove(name);
    }
    if keeps_upgrade && let Some(protocol) = protocol {
        headers.insert(CONNECTION, HeaderValue::from_static("upgrade"));
        headers.insert(UPGRADE, protocol);
    }
}

/// Adds the peer to `X-Forwarded-For`, which becomes one line.
pub(crate) fn add_forwarded_for(headers: &mut HeaderMap, peer: HeaderValue) {
    append_to_list(headers, X_FORWARDED_FOR, peer);
}

/// The proxy's own port has no TLS, so only a trusted proxy can say that the caller used it.
pub(crate) fn set_forwarded_proto(headers: &mut HeaderMap, is_peer_trusted: bool) {
    let http = const { HeaderValue::from_static("http") };
    if is_peer_trusted {
        headers.entry(X_FORWARDED_PROTO).or_insert(http);
    } else {
        headers.insert(X_FORWARDED_PROTO, http);
    }
}

/// Adds this proxy to `Via`, with the version in which it has received the request.
pub(crate) fn add_via(headers: &mut HeaderMap, version: Version) {
    let own = match version {
        Version::HTTP_10 => const { HeaderValue::from_static("1.0 tollgate") },
        Version::HTTP_2 => const { HeaderValue::from_static("2 tollgate") },
        _ => const { HeaderValue::from_static("1.1 tollgate") },
    };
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
fn append_to_list(headers: &mut HeaderMap, name: HeaderName, item: HeaderValue) {
    let mut lines = match headers.entry(name) {
        Entry::Occupied(lines) => lines,
        Entry::Vacant(place) => {
            place.insert(item);
            return;
        }
    };
    let mut list = Vec::new();
    for line in lines.iter() {
        list.extend_from_slice(line.as_bytes());
        list.extend_from_slice(b", ");
    }
    list.extend_from_slice(item.as_bytes());
    lines.insert(HeaderValue::try_from(list).expect("it is made of valid values"));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn map_of(lines: &[(&'static str, &'static str)]) -> HeaderMap {
        let mut headers = HeaderMap::new();
        for (name, value) in lines {
            headers.append(*name, HeaderValue::from_static(value));
        }
        headers
    }

    #[test]
    fn every_hop_by_hop_header_goes_and_so_does_each_that_connection_names() {
        let mut headers = map_of(&[
            ("connection", "Keep-Alive"),
            ("connection", "TE,\tX-One , not a name,, x-two"),
            ("x-one", "1"),
            ("x-two", "2"),
            ("x-kept", "3"),
        ]);
        for name in HOP_BY_HOP {
            headers.append(name, HeaderValue::from_static("close"));
        }
        remove_nominated(&mut headers);
        assert_eq!(headers.keys_len(), HOP_BY_HOP.len() + 1);
        remove_hop_by_hop(&mut headers, false);
        assert_eq!(headers, map_of(&[("x-kept", "3")]));
    }

    #[test]
    fn the_peer_joins_the_callers_lines_in_one() {
        let name = "x-forwarded-for";
        let mut headers = map_of(&[(name, "192.0.2.1"), (name, "192.0.2.2")]);
        add_forwarded_for(&mut headers, HeaderValue::from_static("::1"));
        assert_eq!(headers, map_of(&[(name, "192.0.2.1, 192.0.2.2, ::1")]));
    }
}
