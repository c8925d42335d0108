//! Trusted proxies, and the client's address behind them.

use std::net::{IpAddr, SocketAddr};

use http::HeaderName;
use ipnet::IpNet;

use crate::bytes::split_once;
use crate::name::parse_header_name;
use crate::networks::NetworkMap;
use crate::request::RequestInfo;

/// The header in which trusted proxies give the client's address.
#[derive(Clone, Default)]
pub(crate) enum AddressFrom {
    #[default]
    XForwardedFor,
    /// RFC 7239's.
    Forwarded,
    /// A header with one address, such as `CF-Connecting-IP`.
    Header(HeaderName),
}

impl AddressFrom {
    pub(crate) fn parse(text: &str) -> Result<AddressFrom, &'static str> {
        let text = text.to_ascii_lowercase();
        let (name, has_prefix) = match text.split_once(':') {
            Some((kind, name)) if kind.trim() == "header" => (name.trim(), true),
            _ => (text.as_str(), false),
        };
        match name {
            "x-forwarded-for" => Ok(AddressFrom::XForwardedFor),
            "forwarded" => Ok(AddressFrom::Forwarded),
            _ if has_prefix => Ok(AddressFrom::Header(parse_header_name(name)?)),
            _ => Err("expected x-forwarded-for, forwarded or header:NAME"),
        }
    }
}

/// The proxies whose `X-Forwarded-*` headers are believed.
#[derive(Clone)]
pub(crate) struct TrustedProxies {
    networks: NetworkMap<()>,
    address_from: AddressFrom,
}

impl TrustedProxies {
    pub(crate) fn new(networks: Vec<IpNet>, address_from: AddressFrom) -> TrustedProxies {
        let entries = networks.into_iter().map(|network| (network, ()));
        TrustedProxies {
            networks: NetworkMap::new(entries.collect()),
            address_from,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.networks.is_empty()
    }

    pub(crate) fn address_header(&self) -> &str {
        match &self.address_from {
            AddressFrom::XForwardedFor => "X-Forwarded-For",
            AddressFrom::Forwarded => "Forwarded",
            AddressFrom::Header(name) => name.as_str(),
        }
    }

    pub(crate) fn trusts_peer(&self, request: &RequestInfo) -> bool {
        request.peer.is_some_and(|peer| self.trusts(peer, request))
    }

    /// The nearest hop that is not a trusted proxy.
    pub(crate) fn client_address(&self, request: &RequestInfo) -> Option<IpAddr> {
        let peer = request.peer?;
        if !self.trusts(peer, request) {
            return Some(peer.to_canonical());
        }
        let address = match &self.address_from {
            AddressFrom::XForwardedFor => {
                let hops = request.header_items("x-forwarded-for", b',').rev();
                self.first_untrusted(hops.map(parse_hop), request)
            }
            AddressFrom::Forwarded => {
                let lines = request.headers.get_all("forwarded").into_iter().rev();
                let elements = lines.flat_map(|line| items_from_end(line.as_bytes(), b','));
                self.first_untrusted(elements.map(parse_forwarded_element), request)
            }
            AddressFrom::Header(name) => {
                // A proxy may append to a header that the client sent, so only the last value counts.
                let last = request.header_items(name.as_str(), b',').next_back();
                last.and_then(parse_hop_with_any_port)
            }
        };
        Some(address.unwrap_or(peer).to_canonical())
    }

    /// Takes the hops from the nearest to the farthest.
    fn first_untrusted(
        &self,
        hops: impl Iterator<Item = Option<IpAddr>>,
        request: &RequestInfo,
    ) -> Option<IpAddr> {
        let mut address = None;
        for hop in hops {
            // The hops before one that is not an address may be forged.
            let Some(hop) = hop else { break };
            address = Some(hop);
            if !self.trusts(hop, request) {
                break;
            }
        }
        address
    }

    fn trusts(&self, address: IpAddr, request: &RequestInfo) -> bool {
        let address = address.to_canonical();
        if request.is_forward_auth && address.is_loopback() {
            return true;
        }
        self.networks.get(address).is_some()
    }
}

/// Reads one item of `X-Forwarded-For`.
fn parse_hop(hop: &[u8]) -> Option<IpAddr> {
    let hop = str::from_utf8(hop).ok()?;
    if let Ok(address) = hop.trim_matches(['[', ']']).parse() {
        return Some(address);
    }
    // Some proxies add the port.
    let with_port: SocketAddr = hop.parse().ok()?;
    Some(with_port.ip())
}

/// Also reads RFC 7239's obfuscated ports, and CloudFront's IPv6 with a port and no brackets.
fn parse_hop_with_any_port(hop: &[u8]) -> Option<IpAddr> {
    if let Some(address) = parse_hop(hop) {
        return Some(address);
    }
    let colon = hop.iter().rposition(|byte| *byte == b':')?;
    parse_hop(&hop[..colon])
}

/// Reads the `for` of one element of `Forwarded`, such as `for="[2001:db8::1]:80";proto=https`.
fn parse_forwarded_element(element: &[u8]) -> Option<IpAddr> {
    let (_, node) = items_from_end(element, b';')
        .filter_map(|pair| split_once(pair, b'='))
        .find(|(name, _)| name.trim_ascii().eq_ignore_ascii_case(b"for"))?;
    match node.trim_ascii() {
        [b'"', inner @ .., b'"'] => parse_hop_with_any_port(inner),
        bare => parse_hop_with_any_port(bare),
    }
}

/// Splits at the separators that are not in quotes, and skips empty items. It starts at the end, so
/// a quote that the client left open cannot hide what a proxy appended.
fn items_from_end(text: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> {
    let mut index = text.len();
    let mut is_quoted = false;
    // `rsplit` asks about each byte once, from the last to the first.
    let ends_item = move |byte: &u8| {
        index -= 1;
        if *byte == b'"' {
            let before = text[..index].iter().rev();
            let is_escaped = before.take_while(|byte| **byte == b'\\').count() % 2 == 1;
            if !is_escaped {
                is_quoted = !is_quoted;
            }
        }
        *byte == separator && !is_quoted
    };
    let items = text.rsplit(ends_item).map(<[u8]>::trim_ascii);
    items.filter(|item| !item.is_empty())
}
