//! Synced requests: counted here while their key is busy, and settled with its node on an interval.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use dashmap::DashMap;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tollgate_core::{Limit, MAX_AMOUNT, Operation};

use crate::remote::Remote;
use crate::{Decision, Request, Source};

/// Past this, further keys go to their nodes on every call.
const MAX_ACCOUNTS: usize = 4096;
/// An account is closed after this many intervals without a call.
const IDLE_INTERVALS: u32 = 10;

/// A key, and its limits without their costs.
type Name = (Box<[u8]>, Vec<Limit>);

/// How one limit stands.
struct Balance {
    /// What the node said at the last settlement.
    told: Decision,
    /// Units that it has not confirmed; negative after refunds.
    owed: i64,
}

struct Account {
    /// Empty until the node has first answered, and once the account is closed.
    balances: Vec<Balance>,
    settled: Instant,
    idle_intervals: u32,
}

#[derive(Default)]
pub(crate) struct Synced {
    accounts: DashMap<Name, Arc<Ledger>, ahash::RandomState>,
    len: AtomicUsize,
}

struct Ledger {
    account: Mutex<Account>,
    /// Two settlements at once would send the same units twice.
    settling: tokio::sync::Mutex<()>,
}

fn with_units(limit: &Limit, units: u64) -> Limit {
    limit
        .clone()
        .with_units(units.min(MAX_AMOUNT))
        .expect("within the range")
}

impl Synced {
    /// Decides here if the key has an open account. If not, opens one for later calls.
    pub(crate) fn decide(
        remote: &Arc<Remote>,
        operation: Operation,
        key: &[u8],
        request: &Request,
    ) -> Option<Decision> {
        let (synced, interval) = (&remote.synced, request.sync?);
        let name: Name = (
            key.into(),
            request
                .core
                .limits()
                .iter()
                .map(|limit| with_units(limit, 0))
                .collect(),
        );
        if let Some(ledger) = synced.accounts.get(&name) {
            return ledger.account.lock().decide(operation, request, interval);
        }
        if operation == Operation::Hit && synced.len.load(Relaxed) < MAX_ACCOUNTS {
            synced.accounts.entry(name.clone()).or_insert_with(|| {
                let account = Account {
                    balances: Vec::new(),
                    settled: Instant::now(),
                    idle_intervals: 0,
                };
                let ledger = Arc::new(Ledger {
                    account: account.into(),
                    settling: Default::default(),
                });
                synced.len.fetch_add(1, Relaxed);
                remote.router.settings.runtime.spawn(keep(
                    Arc::downgrade(remote),
                    name,
                    ledger.clone(),
                    interval,
                ));
                ledger
            });
        }
        None
    }

    /// Settles every account now.
    pub(crate) async fn flush(remote: &Remote) {
        let open: Vec<_> = remote
            .synced
            .accounts
            .iter()
            .map(|entry| (entry.key().clone(), entry.value().clone()))
            .collect();
        join_all(
            open.iter()
                .map(|(name, ledger)| ledger.settle(remote, name)),
        )
        .await;
    }
}

/// Settles an account until it is idle or its node fails. Calls then take the ordinary path again.
async fn keep(remote: Weak<Remote>, name: Name, ledger: Arc<Ledger>, interval: Duration) {
    while let Some(remote) = remote.upgrade() {
        if !ledger.settle(&remote, &name).await {
            remote.synced.accounts.remove(&name);
            remote.synced.len.fetch_sub(1, Relaxed);
            return;
        }
        drop(remote);
        sleep(interval).await;
    }
}

impl Ledger {
    /// Sends what is owed, and says whether the account stays open.
    async fn settle(&self, remote: &Remote, (key, limits): &Name) -> bool {
        let _turn = self.settling.lock().await;
        let mut sent: Vec<i64> = self
            .account
            .lock()
            .balances
            .iter()
            .map(|balance| balance.owed)
            .collect();
        sent.resize(limits.len(), 0);
        // A reply reports one limit, so each gets a command of its own.
        let send = async |(limit, owed): (&Limit, &i64)| {
            let operation = if *owed < 0 {
                Operation::Refund
            } else {
                Operation::Charge
            };
            remote
                .ask(
                    operation,
                    key,
                    &with_units(limit, owed.unsigned_abs()).into(),
                )
                .await
                .ok()
        };
        let told: Option<Vec<_>> = join_all(limits.iter().zip(&sent).map(send))
            .await
            .into_iter()
            .collect();
        let mut account = self.account.lock();
        let owed = |index: usize| {
            account
                .balances
                .get(index)
                .map_or(0, |balance| balance.owed)
                - sent[index]
        };
        let balances = told
            .into_iter()
            .flatten()
            .enumerate()
            .map(|(index, told)| Balance {
                told,
                owed: owed(index),
            });
        account.balances = balances.collect();
        (account.settled, account.idle_intervals) = (Instant::now(), account.idle_intervals + 1);
        if account.idle_intervals > IDLE_INTERVALS {
            account.balances.clear();
        }
        !account.balances.is_empty()
    }
}

impl Balance {
    fn remaining(&self) -> u64 {
        self.told
            .remaining
            .saturating_add_signed(-self.owed)
            .min(self.told.limit)
    }
}

impl Account {
    fn decide(
        &mut self,
        operation: Operation,
        request: &Request,
        interval: Duration,
    ) -> Option<Decision> {
        self.idle_intervals = 0;
        let costs = || {
            request
                .core
                .limits()
                .iter()
                .map(|limit| request.core.cost_on(limit))
        };
        let asks = matches!(operation, Operation::Hit | Operation::Peek);
        let short = |balances: &[Balance]| {
            let lacks = |(balance, cost): (&Balance, u64)| {
                balance.told.banned || balance.remaining() < if asks { cost } else { 1 }
            };
            balances.iter().zip(costs()).position(lacks)
        };
        let denied = short(&self.balances);
        let sign = match operation {
            Operation::Hit => i64::from(denied.is_none()),
            Operation::Peek => 0,
            Operation::Charge => 1,
            Operation::Refund => -1,
        };
        for (balance, cost) in self.balances.iter_mut().zip(costs()) {
            balance.owed =
                (balance.owed + sign * cost as i64).clamp(-(MAX_AMOUNT as i64), MAX_AMOUNT as i64);
        }
        let denied = if asks { denied } else { short(&self.balances) };
        let tightness = |index: &usize| {
            (
                self.balances[*index].remaining(),
                Reverse(self.balances[*index].told.reset_after),
            )
        };
        let which = denied.or_else(|| (0..self.balances.len()).min_by_key(tightness))?;
        let (balance, age) = (&self.balances[which], self.settled.elapsed());
        let told = balance.told.aged(age, Source::Synced);
        // Nothing changes here before the next settlement.
        let wait = told
            .retry_after
            .unwrap_or_default()
            .max(interval.saturating_sub(age));
        let retry_after = denied
            .filter(|_| costs().nth(which) <= Some(told.limit))
            .map(|_| wait);
        Some(Decision {
            allowed: denied.is_none(),
            retry_after,
            remaining: balance.remaining(),
            which,
            ..told
        })
    }
}
