//! Synced requests: counted here while their key is busy, and sent to its node on an interval.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use dashmap::DashMap;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::time::sleep;
use tollgate_core::{Limit, MAX_AMOUNT, Operation};

use super::account::Account;
use super::nodes::Nodes;
use crate::{Decision, Error, Request};

/// Past this, further keys go to their nodes on every call.
const MAX_KEYS: usize = 4096;

/// What makes two synced requests share an account.
#[derive(Clone, PartialEq, Eq, Hash)]
struct AccountId {
    key: Box<[u8]>,
    /// Without their costs.
    limits: Vec<Limit>,
}

struct SyncedKey {
    id: AccountId,
    account: Mutex<Account>,
    /// Two syncs at once would send the same units twice.
    syncing: tokio::sync::Mutex<()>,
}

pub(super) struct SyncedKeys {
    nodes: Arc<Nodes>,
    runtime: Handle,
    keys: DashMap<AccountId, Arc<SyncedKey>, ahash::RandomState>,
    /// The number of keys, which the map could only count by locking every shard.
    len: AtomicUsize,
}

impl SyncedKeys {
    pub(super) fn new(nodes: Arc<Nodes>, runtime: Handle) -> SyncedKeys {
        SyncedKeys {
            nodes,
            runtime,
            keys: DashMap::default(),
            len: AtomicUsize::new(0),
        }
    }

    /// Decides a synced request here, if its key has an open account. A hit on a key that has none
    /// opens one for later calls.
    pub(super) fn decide(
        self: &Arc<SyncedKeys>,
        operation: Operation,
        key: &[u8],
        request: &Request,
    ) -> Option<Decision> {
        let interval = request.sync?;
        let limits = request.core.limits().iter();
        let id = AccountId {
            key: key.into(),
            limits: limits.map(|limit| with_units(limit, 0)).collect(),
        };
        if let Some(synced) = self.keys.get(&id) {
            return synced.account.lock().decide(operation, request, interval);
        }
        if operation == Operation::Hit && self.len.load(Relaxed) < MAX_KEYS {
            self.open(id, interval);
        }
        None
    }

    /// Syncs every key now.
    pub(super) async fn flush(&self) {
        let keys: Vec<_> = self.keys.iter().map(|entry| entry.clone()).collect();
        join_all(keys.iter().map(|key| key.sync(&self.nodes))).await;
    }

    fn open(self: &Arc<SyncedKeys>, id: AccountId, interval: Duration) {
        self.keys.entry(id.clone()).or_insert_with(|| {
            let key = Arc::new(SyncedKey {
                id,
                account: Mutex::new(Account::new()),
                syncing: tokio::sync::Mutex::new(()),
            });
            self.len.fetch_add(1, Relaxed);
            let task = keep_synced(Arc::downgrade(self), key.clone(), interval);
            self.runtime.spawn(task);
            key
        });
    }
}

/// Syncs a key until it is idle or its node fails. Its calls then go to the node again.
async fn keep_synced(all: Weak<SyncedKeys>, key: Arc<SyncedKey>, interval: Duration) {
    while let Some(all) = all.upgrade() {
        key.sync(&all.nodes).await;
        if !key.account.lock().is_open() {
            all.keys.remove(&key.id);
            all.len.fetch_sub(1, Relaxed);
            return;
        }
        drop(all);
        sleep(interval).await;
    }
}

impl SyncedKey {
    async fn sync(&self, nodes: &Nodes) {
        let _syncing = self.syncing.lock().await;
        let unsynced = self.unsynced();
        // A reply reports one limit, so each limit gets a command of its own.
        let limits = self.id.limits.iter().zip(&unsynced);
        let calls = limits.map(|(limit, units)| self.send(nodes, limit, *units));
        let replies: Result<Vec<Decision>, Error> = join_all(calls).await.into_iter().collect();
        let mut account = self.account.lock();
        match replies {
            Ok(replies) => account.apply_sync(&unsynced, replies),
            Err(_) => account.close(),
        }
    }

    fn unsynced(&self) -> Vec<i64> {
        let account = self.account.lock();
        (0..self.id.limits.len())
            .map(|index| account.unsynced(index))
            .collect()
    }

    async fn send(&self, nodes: &Nodes, limit: &Limit, units: i64) -> Result<Decision, Error> {
        let operation = if units < 0 {
            Operation::Refund
        } else {
            Operation::Charge
        };
        let request = Request::new(with_units(limit, units.unsigned_abs()));
        nodes.decide(operation, &self.id.key, &request).await
    }
}

fn with_units(limit: &Limit, units: u64) -> Limit {
    limit
        .clone()
        .with_units(units.min(MAX_AMOUNT))
        .expect("the units are within the range")
}
