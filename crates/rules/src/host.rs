//! Host names, as a rule lists them and as a request gives them.

use crate::bytes::before;
use crate::proxies::TrustedProxies;
use crate::request::RequestInfo;

/// A host in lower case, without its port or final dot.
pub(crate) type Host = Vec<u8>;

/// Reads an entry of a rule's `hosts`. The wildcard `*.example.com` becomes `.example.com`.
pub(crate) fn parse_host(text: &str) -> Result<Host, &'static str> {
    let name = if text.starts_with("*.") {
        &text[1..]
    } else {
        text
    };
    let host = normalize(name.as_bytes());
    let is_allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.:[]".contains(byte);
    if host.is_empty() || text.contains('/') || !host.iter().all(is_allowed) {
        return Err("expected a host, such as api.example.com or *.example.com");
    }
    Ok(host)
}

/// Whether a request's host matches an entry from [`parse_host`].
pub(crate) fn host_matches(pattern: &Host, host: &Host) -> bool {
    if pattern.starts_with(b".") {
        host.ends_with(pattern)
    } else {
        host == pattern
    }
}

/// Every host that a backend might take the request to be for.
pub(crate) fn request_hosts(request: &RequestInfo, proxies: &TrustedProxies) -> Vec<Host> {
    let mut hosts = Vec::new();
    if proxies.trusts_peer(request) {
        for authority in request.header_items("x-forwarded-host", b',') {
            add_hosts(&mut hosts, authority);
        }
    }
    // A forward-auth check that has `X-Forwarded-Host` names the gateway itself in `Host`.
    let host_header_names_gateway = request.is_forward_auth && !hosts.is_empty();
    if !host_header_names_gateway {
        for authority in request.header_items("host", b',') {
            add_hosts(&mut hosts, authority);
        }
    }
    if let Some(authority) = request.authority {
        add_hosts(&mut hosts, authority);
    }
    hosts.sort_unstable();
    hosts.dedup();
    hosts
}

/// In `a:80@b`, nginx finds the host `a` and a URL parser finds `b`, so both are added.
fn add_hosts(hosts: &mut Vec<Host>, authority: &[u8]) {
    for host in authority.split(|byte| *byte == b'@') {
        hosts.push(normalize(host));
    }
}

fn normalize(host: &[u8]) -> Host {
    let mut host = without_port(host);
    while let Some(shorter) = host.strip_suffix(b".") {
        host = shorter;
    }
    host.to_ascii_lowercase()
}

fn without_port(host: &[u8]) -> &[u8] {
    // An IPv6 address is in brackets, and has colons of its own.
    if host.starts_with(b"[")
        && let Some(end) = host.iter().position(|byte| *byte == b']')
    {
        return &host[..=end];
    }
    before(host, b':')
}
