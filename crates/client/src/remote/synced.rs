//! Synced requests: counted here while their key is busy, and sent to its node on an interval.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use dashmap::DashMap;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::MutexGuard;
use tokio::time::sleep;
use tollgate_core::{Limit, MAX_AMOUNT, Operation};

use super::account::{Account, SyncResult};
use super::busy::RecentHits;
use super::in_flight::CallError;
use super::nodes::Nodes;
use super::replies::read_decision;
use crate::{Decision, Request};

/// Past this, further keys go to their nodes on every call.
const MAX_KEYS: usize = 4096;
/// After a sync has failed.
const RETRY_INTERVAL: Duration = Duration::from_millis(250);

/// What makes two synced requests share an account.
#[derive(Clone, PartialEq, Eq, Hash)]
struct AccountId {
    key: Box<[u8]>,
    /// Without their costs.
    limits: Vec<Limit>,
}

impl AccountId {
    fn new(key: &[u8], request: &Request) -> AccountId {
        let limits = request.core.limits().iter();
        AccountId {
            key: key.into(),
            limits: limits.map(|limit| with_units(limit, 0)).collect(),
        }
    }
}

struct SyncedKey {
    id: AccountId,
    account: Mutex<Account>,
    /// An account has one sync under way at a time.
    syncing: tokio::sync::Mutex<()>,
}

pub(super) struct SyncedKeys {
    nodes: Arc<Nodes>,
    runtime: Handle,
    keys: DashMap<AccountId, Arc<SyncedKey>, ahash::RandomState>,
    /// The number of keys, which the map could only count by locking every shard.
    len: AtomicUsize,
    recent_hits: RecentHits,
}

impl SyncedKeys {
    pub(super) fn new(nodes: Arc<Nodes>, runtime: Handle) -> SyncedKeys {
        SyncedKeys {
            nodes,
            runtime,
            keys: DashMap::default(),
            len: AtomicUsize::new(0),
            recent_hits: RecentHits::default(),
        }
    }

    /// Decides a synced request here, if its key has an open account.
    pub(super) fn decide(
        &self,
        operation: Operation,
        key: &[u8],
        request: &Request,
    ) -> Option<Decision> {
        let interval = request.sync?;
        let synced = self.keys.get(&AccountId::new(key, request))?;
        synced.account.lock().decide(operation, request, interval)
    }

    /// Notes a hit that a node has answered. A sync costs one command for each limit, so a key gets
    /// an account only once it has more hits than that in an interval.
    pub(super) fn open_if_busy(self: &Arc<SyncedKeys>, key: &[u8], request: &Request) {
        let Some(interval) = request.sync else {
            return;
        };
        let id = AccountId::new(key, request);
        let is_busy = self.recent_hits.count(&id, interval) > id.limits.len();
        if is_busy && self.len.load(Relaxed) < MAX_KEYS {
            self.open(id, interval);
        }
    }

    /// Syncs every key now.
    pub(super) async fn flush(&self) {
        let keys: Vec<_> = self.keys.iter().map(|entry| entry.clone()).collect();
        join_all(keys.iter().map(|key| key.flush(&self.nodes))).await;
    }

    fn open(self: &Arc<SyncedKeys>, id: AccountId, interval: Duration) {
        self.keys.entry(id.clone()).or_insert_with(|| {
            let key = Arc::new(SyncedKey {
                account: Mutex::new(Account::new(&id.limits)),
                id,
                syncing: tokio::sync::Mutex::new(()),
            });
            self.len.fetch_add(1, Relaxed);
            let task = keep_synced(Arc::downgrade(self), key.clone(), interval);
            self.runtime.spawn(task);
            key
        });
    }
}

/// Syncs a key until its account is closed and all its usage is sent. While the account is closed,
/// the key's calls go to the node.
async fn keep_synced(all: Weak<SyncedKeys>, key: Arc<SyncedKey>, interval: Duration) {
    let mut is_first = true;
    while let Some(all) = all.upgrade() {
        let syncing = key.syncing.lock().await;
        if !is_first && key.is_finished() {
            all.keys.remove(&key.id);
            all.len.fetch_sub(1, Relaxed);
            return;
        }
        is_first = false;
        key.sync(&all.nodes, syncing).await;
        drop(all);
        let is_open = key.account.lock().is_open();
        sleep(if is_open { interval } else { RETRY_INTERVAL }).await;
    }
}

impl SyncedKey {
    fn is_finished(&self) -> bool {
        let mut account = self.account.lock();
        account.close_if_idle();
        !account.is_open() && !account.has_unsent_usage()
    }

    async fn flush(&self, nodes: &Nodes) {
        self.sync(nodes, self.syncing.lock().await).await;
    }

    async fn sync(&self, nodes: &Nodes, _syncing: MutexGuard<'_, ()>) {
        let units = self.account.lock().begin_sync();
        // A reply reports one limit, so each limit gets a command of its own.
        let limits = self.id.limits.iter().zip(units);
        let results = join_all(limits.map(|(limit, units)| self.send(nodes, limit, units))).await;
        self.account.lock().end_sync(results);
    }

    async fn send(&self, nodes: &Nodes, limit: &Limit, units: i64) -> SyncResult {
        let operation = if units < 0 {
            Operation::Refund
        } else {
            Operation::Charge
        };
        let request = Request::new(with_units(limit, units.unsigned_abs()));
        match nodes.send(operation, &self.id.key, &request).await {
            Err(CallError::NotSent | CallError::Refused(_)) => SyncResult::NotSent,
            reply @ (Ok(_) | Err(CallError::NoReply)) => match read_decision(reply, &request) {
                Ok(decision) => SyncResult::Confirmed(decision),
                Err(_) => SyncResult::Unconfirmed,
            },
        }
    }
}

fn with_units(limit: &Limit, units: u64) -> Limit {
    limit
        .clone()
        .with_units(units.min(MAX_AMOUNT))
        .expect("the units are within the range")
}
