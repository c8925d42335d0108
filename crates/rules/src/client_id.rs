//! The hash by which gateways and the rules service know a client.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// A hash of a client's id, since the id is often a secret. The rules service stores these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ClientId(pub [u8; 16]);

impl ClientId {
    pub(crate) fn of_name(name: &[u8]) -> ClientId {
        ClientId::hashed(b"name:", name)
    }

    /// An address never hashes as a name does, so sending one as an API key gains nothing.
    pub(crate) fn of_address(address: IpAddr) -> ClientId {
        match address.to_canonical() {
            IpAddr::V4(address) => ClientId::hashed(b"address:", &address.octets()),
            IpAddr::V6(address) => ClientId::hashed(b"address:", &address.octets()),
        }
    }

    /// Where the terms that an account's clients share are kept. No client has this id.
    pub fn of_account(name: &str) -> ClientId {
        ClientId::hashed(b"account:", name.as_bytes())
    }

    /// Where the rules service keeps a network's block.
    pub(crate) fn of_network(network: IpNet) -> ClientId {
        ClientId::hashed(b"network:", network.to_string().as_bytes())
    }

    /// A claim's value is no secret, so no name hashes as it does.
    pub(crate) fn of_claim(value: &[u8]) -> ClientId {
        ClientId::hashed(b"claim:", value)
    }

    fn hashed(kind: &[u8], id: &[u8]) -> ClientId {
        let hash = Sha256::new().chain_update(kind).chain_update(id).finalize();
        ClientId(std::array::from_fn(|index| hash[index]))
    }
}
