//! A map from clients to values that is cheap to clone and then change.

use std::sync::Arc;

use ahash::AHashMap;

use crate::client_id::ClientId;

/// One shard for each value of an id's first byte.
const SHARD_COUNT: usize = 256;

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
        self.shards[shard_index(id)].get(&id).map(Arc::as_ref)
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
        Arc::make_mut(&mut self.shards[shard_index(id)])
    }
}

fn shard_index(id: ClientId) -> usize {
    usize::from(id.0[0])
}
