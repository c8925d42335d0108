//! Who a log says that a request came from.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::{IpAddr, Ipv6Addr, SocketAddr};

/// The start of `4000::/4`, which is reserved, so no rules file lists a network in it.
const STAND_IN_NETWORK: u128 = 0x4 << 124;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Client {
    /// The other end of the connection.
    Address(IpAddr),
    /// Two or more addresses of `X-Forwarded-For`, logged in place of that.
    Hops(Vec<IpAddr>),
    /// The server has looked the address up, and logged only its name.
    Name(String),
    Unknown,
}

impl Client {
    /// Reads an address, a list of them, or a host name.
    pub(super) fn parse(field: &[u8]) -> Option<Client> {
        let text = str::from_utf8(field).ok()?.trim_matches('"');
        if let Some(address) = parse_address(text) {
            return Some(Client::Address(address));
        }
        if is_host_name(text) {
            return Some(Client::Name(text.to_ascii_lowercase()));
        }
        // As in the gateway, the hops before one that is not an address are not believed.
        let mut hops: Vec<IpAddr> = text.rsplit(',').map_while(parse_address).collect();
        hops.reverse();
        match hops[..] {
            [] => None,
            [address] => Some(Client::Address(address)),
            _ => Some(Client::Hops(hops)),
        }
    }
}

/// An address, which may have brackets or a port.
fn parse_address(text: &str) -> Option<IpAddr> {
    let text = text.trim_ascii();
    if let Ok(address) = text.trim_matches(['[', ']']).parse() {
        return Some(address);
    }
    let with_port: SocketAddr = text.parse().ok()?;
    Some(with_port.ip())
}

fn is_host_name(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b".-_".contains(&byte);
    text.bytes().all(is_allowed) && text.bytes().any(|byte| byte.is_ascii_alphabetic())
}

/// An address that stands in for a host name, since rules count by address. The hash is in its high
/// bits, so that `ipv6_prefix` keeps names apart.
pub(crate) fn address_for_name(name: &str) -> IpAddr {
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    let bits = STAND_IN_NETWORK | u128::from(hasher.finish()) << 60;
    Ipv6Addr::from_bits(bits).into()
}
