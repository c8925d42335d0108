//! Networks, and the address that a request comes from.

use std::net::{IpAddr, SocketAddr};

use ahash::AHashMap;
use ipnet::{IpNet, Ipv4Net};

use crate::RequestInfo;

/// Values by network. The longest prefix wins, at one look-up for each length in use.
#[derive(Clone)]
pub(crate) struct Networks<T> {
    values: AHashMap<IpNet, T>,
    /// Longest first.
    lengths: Vec<u8>,
}

pub(crate) fn parse_network(text: &str) -> Result<IpNet, &'static str> {
    let network = text
        .parse()
        .or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    let network: IpNet =
        network.map_err(|_| "expected an address or a network, such as 10.0.0.0/8")?;
    Ok(match (network.addr(), network.addr().to_canonical()) {
        (IpAddr::V6(_), IpAddr::V4(mapped)) if network.prefix_len() >= 96 => {
            Ipv4Net::new_assert(mapped, network.prefix_len() - 96)
                .trunc()
                .into()
        }
        _ => network.trunc(),
    })
}

impl<T> FromIterator<(IpNet, T)> for Networks<T> {
    fn from_iter<I: IntoIterator<Item = (IpNet, T)>>(entries: I) -> Networks<T> {
        let values: AHashMap<_, _> = entries.into_iter().collect();
        let lengths: std::collections::BTreeSet<_> = values.keys().map(IpNet::prefix_len).collect();
        Networks {
            values,
            lengths: lengths.into_iter().rev().collect(),
        }
    }
}

impl<T> Networks<T> {
    pub(crate) fn get(&self, address: IpAddr) -> Option<&T> {
        self.lengths
            .iter()
            .find_map(|length| self.values.get(&IpNet::new(address, *length).ok()?.trunc()))
    }
}

impl Networks<()> {
    pub(crate) fn trusts(&self, address: IpAddr, facts: &RequestInfo) -> bool {
        let address = address.to_canonical();
        (facts.is_check && address.is_loopback()) || self.get(address).is_some()
    }

    /// The nearest hop that is not one of these proxies. A hop that is no address ends the walk,
    /// since all before it may be forged.
    pub(crate) fn origin(&self, facts: &RequestInfo) -> Option<IpAddr> {
        let mut nearest = facts.peer?;
        let mut hops = facts.items("x-forwarded-for", b',').rev().map(parse_hop);
        while self.trusts(nearest, facts)
            && let Some(Some(hop)) = hops.next()
        {
            nearest = hop;
        }
        Some(nearest.to_canonical())
    }
}

/// Some proxies add the port.
fn parse_hop(hop: &[u8]) -> Option<IpAddr> {
    let hop = str::from_utf8(hop).ok()?;
    hop.trim_matches(['[', ']'])
        .parse()
        .ok()
        .or_else(|| hop.parse::<SocketAddr>().ok().map(|address| address.ip()))
}
