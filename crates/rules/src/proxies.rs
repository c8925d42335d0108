//! Trusted proxies, and the client's address behind them.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;

use crate::networks::NetworkMap;
use crate::request::RequestInfo;

/// The proxies whose `X-Forwarded-*` headers are believed.
#[derive(Clone)]
pub(crate) struct TrustedProxies {
    networks: NetworkMap<()>,
}

impl TrustedProxies {
    pub(crate) fn new(networks: Vec<IpNet>) -> TrustedProxies {
        let entries = networks.into_iter().map(|network| (network, ()));
        TrustedProxies {
            networks: NetworkMap::new(entries.collect()),
        }
    }

    pub(crate) fn trusts_peer(&self, request: &RequestInfo) -> bool {
        request.peer.is_some_and(|peer| self.trusts(peer, request))
    }

    /// The nearest hop that is not a trusted proxy.
    pub(crate) fn client_address(&self, request: &RequestInfo) -> Option<IpAddr> {
        let mut address = request.peer?;
        if !self.trusts(address, request) {
            return Some(address.to_canonical());
        }
        for hop in request.header_items("x-forwarded-for", b',').rev() {
            // The hops before one that is not an address may be forged.
            let Some(hop) = parse_hop(hop) else { break };
            address = hop;
            if !self.trusts(address, request) {
                break;
            }
        }
        Some(address.to_canonical())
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
