//! A map from IP networks to values, searched by longest prefix.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::net::IpAddr;

use ahash::AHashMap;
use ipnet::{IpNet, Ipv4Net};

/// The length of `::ffff:0:0/96`, the prefix of IPv4 addresses that are written as IPv6.
const IPV4_MAPPED_PREFIX_LEN: u8 = 96;

/// Values by network. A search costs one hash look-up for each prefix length in use.
#[derive(Clone)]
pub(crate) struct NetworkMap<T> {
    values: AHashMap<IpNet, T>,
    /// Longest first.
    prefix_lengths: Vec<u8>,
}

impl<T> Default for NetworkMap<T> {
    fn default() -> NetworkMap<T> {
        NetworkMap::new(AHashMap::new())
    }
}

impl<T> NetworkMap<T> {
    pub(crate) fn new(values: AHashMap<IpNet, T>) -> NetworkMap<T> {
        let prefix_lengths: BTreeSet<u8> = values.keys().map(IpNet::prefix_len).collect();
        NetworkMap {
            values,
            prefix_lengths: prefix_lengths.into_iter().rev().collect(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// The value of the smallest network that contains `address`.
    pub(crate) fn get(&self, address: IpAddr) -> Option<&T> {
        for &prefix_len in &self.prefix_lengths {
            // An IPv6 network's prefix can be too long for an IPv4 address.
            if let Ok(network) = IpNet::new(address, prefix_len)
                && let Some(value) = self.values.get(&network.trunc())
            {
                return Some(value);
            }
        }
        None
    }

    /// The value of each network that contains `address`.
    pub(crate) fn get_all(&self, address: IpAddr) -> impl Iterator<Item = &T> {
        self.prefix_lengths.iter().filter_map(move |&prefix_len| {
            let network = IpNet::new(address, prefix_len).ok()?;
            self.values.get(&network.trunc())
        })
    }

    /// With `None`, it removes the network. Its prefix length stays in use.
    pub(crate) fn set(&mut self, network: IpNet, value: Option<T>) {
        let Some(value) = value else {
            self.values.remove(&network);
            return;
        };
        self.values.insert(network, value);
        if !self.prefix_lengths.contains(&network.prefix_len()) {
            self.prefix_lengths.push(network.prefix_len());
            self.prefix_lengths
                .sort_unstable_by_key(|len| Reverse(*len));
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&IpNet, &T)> {
        self.values.iter()
    }
}

/// Reads a network or a single address. An IPv4-mapped network becomes an IPv4 one.
pub(crate) fn parse_network(text: &str) -> Result<IpNet, &'static str> {
    let network = if let Ok(network) = text.parse::<IpNet>() {
        network
    } else if let Ok(address) = text.parse::<IpAddr>() {
        IpNet::from(address)
    } else {
        return Err("expected an address or a network, such as 10.0.0.0/8");
    };
    if let IpNet::V6(network) = network
        && let Some(address) = network.addr().to_ipv4_mapped()
        && let Some(prefix_len) = network.prefix_len().checked_sub(IPV4_MAPPED_PREFIX_LEN)
    {
        return Ok(Ipv4Net::new_assert(address, prefix_len).trunc().into());
    }
    Ok(network.trunc())
}
