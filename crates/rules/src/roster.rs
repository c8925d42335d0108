//! Which tier and account each listed client has.

use std::net::IpAddr;
use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// A client, by a hash of its id, which is often a secret. The rules service stores these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ClientId(pub [u8; 16]);

impl ClientId {
    pub(crate) fn of_name(name: &[u8]) -> ClientId {
        ClientId::of(b"name:", name)
    }

    /// Apart from the names, so that sending an address as an API key earns nothing.
    pub(crate) fn of_address(address: IpAddr) -> ClientId {
        match address.to_canonical() {
            IpAddr::V4(address) => ClientId::of(b"address:", &address.octets()),
            IpAddr::V6(address) => ClientId::of(b"address:", &address.octets()),
        }
    }

    fn of(kind: &[u8], id: &[u8]) -> ClientId {
        let hash = Sha256::new().chain_update(kind).chain_update(id).finalize();
        ClientId(std::array::from_fn(|at| hash[at]))
    }
}

/// A listed client's deal.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TierAssignment {
    /// Its tier.
    pub tier: String,
    /// The account whose counters it shares.
    pub account: Option<String>,
}

/// Members by client. A clone shares all but the parts that are then changed, so that one change to
/// a million clients is cheap, and readers need no lock.
#[derive(Clone)]
pub(crate) struct Roster {
    /// By the first byte of the id.
    parts: Vec<Arc<AHashMap<ClientId, Arc<TierAssignment>>>>,
    /// One of each member that has no account, which most have not.
    common: AHashSet<Arc<TierAssignment>>,
    len: usize,
}

impl Default for Roster {
    fn default() -> Roster {
        Roster {
            parts: vec![Arc::default(); 256],
            common: AHashSet::new(),
            len: 0,
        }
    }
}

impl Roster {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn get(&self, id: ClientId) -> Option<&TierAssignment> {
        self.parts[usize::from(id.0[0])]
            .get(&id)
            .map(|member| &**member)
    }

    /// Adds, changes or removes a client, and says whether it was there.
    pub(crate) fn set(&mut self, id: ClientId, member: Option<TierAssignment>) -> bool {
        let member = member.map(|member| self.shared(member));
        let part = Arc::make_mut(&mut self.parts[usize::from(id.0[0])]);
        self.len += usize::from(member.is_some());
        let earlier = match member {
            Some(member) => part.insert(id, member),
            None => part.remove(&id),
        };
        self.len -= usize::from(earlier.is_some());
        earlier.is_some()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (ClientId, &TierAssignment)> {
        self.parts
            .iter()
            .flat_map(|part| part.iter())
            .map(|(id, member)| (*id, &**member))
    }

    fn shared(&mut self, member: TierAssignment) -> Arc<TierAssignment> {
        self.common.get(&member).cloned().unwrap_or_else(|| {
            let member = Arc::new(member);
            self.common
                .extend(member.account.is_none().then(|| member.clone()));
            member
        })
    }
}
