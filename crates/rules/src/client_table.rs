//! The table of listed clients, with the tier and account of each.

use std::net::IpAddr;
use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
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

type Shard = AHashMap<ClientId, Arc<TierAssignment>>;

/// Assignments by client.
///
/// The shards are copy-on-write. So one change to a clone of a million clients is cheap, and
/// readers of the original need no lock.
#[derive(Clone)]
pub(crate) struct ClientTable {
    shards: Vec<Arc<Shard>>,
    /// One shared copy of each assignment that has no account. Most clients have no account.
    interned: AHashSet<Arc<TierAssignment>>,
    len: usize,
}

impl Default for ClientTable {
    fn default() -> ClientTable {
        ClientTable {
            shards: vec![Arc::default(); SHARD_COUNT],
            interned: AHashSet::new(),
            len: 0,
        }
    }
}

impl ClientTable {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn get(&self, id: ClientId) -> Option<&TierAssignment> {
        self.shards[id.shard_index()].get(&id).map(Arc::as_ref)
    }

    /// Adds a client, or replaces its assignment.
    pub(crate) fn insert(&mut self, id: ClientId, assignment: TierAssignment) {
        let assignment = self.intern(assignment);
        let replaced = self.shard_mut(id).insert(id, assignment);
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

    pub(crate) fn iter(&self) -> impl Iterator<Item = (ClientId, &TierAssignment)> {
        self.shards
            .iter()
            .flat_map(|shard| shard.iter())
            .map(|(id, assignment)| (*id, assignment.as_ref()))
    }

    fn shard_mut(&mut self, id: ClientId) -> &mut Shard {
        Arc::make_mut(&mut self.shards[id.shard_index()])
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
