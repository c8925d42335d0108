//! Blocks: the clients, accounts, addresses and networks that the rules service has shut out.

mod check;
mod reach;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::SystemTime;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

pub use self::reach::AllExempt;
use crate::client_id::ClientId;
use crate::client_map::ClientMap;
use crate::networks::NetworkMap;

/// Whom a block is on. The order of the variants is the feed's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BlockTarget {
    /// A client, an account or an address.
    Id(ClientId),
    /// A network, with the length of its prefix.
    Network(IpAddr, u8),
}

/// When a block ends. The order of the variants is the feed's format, and a later end is greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum BlockEnd {
    /// The first instant at which it no longer applies. It is not before 1970.
    At(SystemTime),
    /// It lasts until it is removed.
    Never,
}

#[derive(Clone, Default)]
pub(crate) struct Blocks {
    ids: ClientMap<BlockEnd>,
    networks: Arc<NetworkMap<BlockEnd>>,
    /// No block ends later than this. It is `None` if there are none.
    last_end: Option<BlockEnd>,
}

impl Blocks {
    /// Adds, replaces or removes a block. It gives `None` for a network that cannot exist.
    pub(crate) fn set(&mut self, target: BlockTarget, end: Option<BlockEnd>) -> Option<()> {
        match (target, end) {
            (BlockTarget::Id(id), Some(end)) => self.ids.insert(id, Arc::new(end)),
            (BlockTarget::Id(id), None) => self.ids.remove(id),
            (BlockTarget::Network(address, prefix_len), end) => {
                let network = IpNet::new(address, prefix_len).ok()?.trunc();
                // It may have been blocked by its hashed id until now.
                self.ids.remove(ClientId::of_network(network));
                Arc::make_mut(&mut self.networks).set(network, end);
            }
        }
        if self.ids.len() == 0 && self.networks.is_empty() {
            self.last_end = None;
        } else {
            self.last_end = self.last_end.max(end);
        }
        Some(())
    }

    fn get(&self, target: BlockTarget) -> Option<BlockEnd> {
        match target {
            BlockTarget::Id(id) => self.ids.get(id).copied(),
            BlockTarget::Network(address, _) => self.networks.get_all(address).copied().max(),
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (BlockTarget, BlockEnd)> {
        let ids = self.ids.iter().map(|(id, end)| (BlockTarget::Id(id), *end));
        let networks = self.networks.iter().map(|(network, end)| {
            let target = BlockTarget::Network(network.addr(), network.prefix_len());
            (target, *end)
        });
        ids.chain(networks)
    }
}
