//! The table of listed clients, with the tier and account of each.

use std::net::IpAddr;
use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// One shard for each value of an id's first byte.
const SHARD_COUNT: usize = 256;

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

    fn shard_index(self) -> usize {
        usize::from(self.0[0])
    }
}

/// The tier and account of a listed client.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TierAssignment {
    /// Its tier.
    pub tier: String,
    /// The account whose counters it shares.
    pub account: Option<String>,
}

type Shard<T> = AHashMap<ClientId, Arc<T>>;

/// Values by client.
///
/// The shards are copy-on-write. So one change to a clone of a million clients is cheap, and
/// readers of the original need no lock.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct ClientMap<T> {
    shards: Vec<Arc<Shard<T>>>,
    len: usize,
}

impl<T> Default for ClientMap<T> {
    fn default() -> ClientMap<T> {
        ClientMap {
            shards: vec![Arc::default(); SHARD_COUNT],
            len: 0,
        }
    }
}

impl<T> Clone for ClientMap<T> {
    fn clone(&self) -> ClientMap<T> {
        ClientMap {
            shards: self.shards.clone(),
            len: self.len,
        }
    }
}

impl<T> ClientMap<T> {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn get(&self, id: ClientId) -> Option<&T> {
        if self.len == 0 {
            return None;
        }
        self.shards[id.shard_index()].get(&id).map(Arc::as_ref)
    }

    /// Adds a client, or replaces its value.
    pub(crate) fn insert(&mut self, id: ClientId, value: Arc<T>) {
        let replaced = self.shard_mut(id).insert(id, value);
        if replaced.is_none() {
            self.len += 1;
        }
    }

    pub(crate) fn remove(&mut self, id: ClientId) {
        let removed = self.shard_mut(id).remove(&id);
        if removed.is_some() {
            self.len -= 1;
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (ClientId, &T)> {
        self.shards
            .iter()
            .flat_map(|shard| shard.iter())
            .map(|(id, value)| (*id, value.as_ref()))
    }

    fn shard_mut(&mut self, id: ClientId) -> &mut Shard<T> {
        Arc::make_mut(&mut self.shards[id.shard_index()])
    }
}

/// Assignments by client.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ClientTable {
    assignments: ClientMap<TierAssignment>,
    /// One shared copy of each assignment that has no account. Most clients have no account.
    interned: AHashSet<Arc<TierAssignment>>,
}

impl ClientTable {
    pub(crate) fn len(&self) -> usize {
        self.assignments.len()
    }

    pub(crate) fn get(&self, id: ClientId) -> Option<&TierAssignment> {
        self.assignments.get(id)
    }

    /// Adds a client, or replaces its assignment.
    pub(crate) fn insert(&mut self, id: ClientId, assignment: TierAssignment) {
        let assignment = self.intern(assignment);
        self.assignments.insert(id, assignment);
    }

    pub(crate) fn remove(&mut self, id: ClientId) {
        self.assignments.remove(id);
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (ClientId, &TierAssignment)> {
        self.assignments.iter()
    }

    fn intern(&mut self, assignment: TierAssignment) -> Arc<TierAssignment> {
        if let Some(shared) = self.interned.get(&assignment) {
            return Arc::clone(shared);
        }
        let assignment = Arc::new(assignment);
        if assignment.account.is_none() {
            self.interned.insert(Arc::clone(&assignment));
        }
        assignment
    }
}
