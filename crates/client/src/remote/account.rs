//! The usage of one synced key, between two syncs with its node.

use std::cmp::Reverse;
use std::time::Duration;

use tokio::time::Instant;
use tollgate_core::{MAX_AMOUNT, Operation};

use crate::{Decision, Request, Source};

/// An account is closed after this many syncs without a call.
const MAX_IDLE_SYNCS: u32 = 10;
const MAX_UNSYNCED: i64 = MAX_AMOUNT as i64;

/// How one limit stands.
struct Balance {
    /// What the node said at the last sync.
    at_sync: Decision,
    /// The units that the node has not confirmed. Refunds can make it negative.
    unsynced: i64,
}

impl Balance {
    fn remaining(&self) -> u64 {
        let remaining = self.at_sync.remaining.saturating_add_signed(-self.unsynced);
        remaining.min(self.at_sync.limit)
    }

    fn has_room_for(&self, cost: u64) -> bool {
        !self.at_sync.banned && self.remaining() >= cost
    }
}

pub(super) struct Account {
    /// One for each limit. It is empty until the node has first answered, and once it is closed.
    balances: Vec<Balance>,
    synced_at: Instant,
    idle_syncs: u32,
}

impl Account {
    pub(super) fn new() -> Account {
        Account {
            balances: Vec::new(),
            synced_at: Instant::now(),
            idle_syncs: 0,
        }
    }

    pub(super) fn is_open(&self) -> bool {
        !self.balances.is_empty()
    }

    /// The units on the limit at `index` that the node has not confirmed.
    pub(super) fn unsynced(&self, index: usize) -> i64 {
        self.balances
            .get(index)
            .map_or(0, |balance| balance.unsynced)
    }

    /// Takes the node's reply for each limit, which includes the units that were `sent`.
    pub(super) fn apply_sync(&mut self, sent: &[i64], replies: Vec<Decision>) {
        let mut balances = Vec::new();
        for (index, at_sync) in replies.into_iter().enumerate() {
            let unsynced = self.unsynced(index) - sent[index];
            balances.push(Balance { at_sync, unsynced });
        }
        self.balances = balances;
        self.synced_at = Instant::now();
        self.idle_syncs += 1;
        if self.idle_syncs > MAX_IDLE_SYNCS {
            self.close();
        }
    }

    pub(super) fn close(&mut self) {
        self.balances.clear();
    }

    /// Decides as the node would, if the account is open.
    pub(super) fn decide(
        &mut self,
        operation: Operation,
        request: &Request,
        interval: Duration,
    ) -> Option<Decision> {
        self.idle_syncs = 0;
        let cost_at = |index: usize| request.core.cost_on(&request.core.limits()[index]);
        // A charge or a refund reports how a hit of cost 1 would now fare.
        let denying = match operation {
            Operation::Peek => self.first_without_room(cost_at),
            Operation::Hit => {
                let denying = self.first_without_room(cost_at);
                if denying.is_none() {
                    self.add(|index| cost_at(index) as i64);
                }
                denying
            }
            Operation::Charge => {
                self.add(|index| cost_at(index) as i64);
                self.first_without_room(|_| 1)
            }
            Operation::Refund => {
                self.add(|index| -(cost_at(index) as i64));
                self.first_without_room(|_| 1)
            }
        };
        let which = denying.or_else(|| self.most_constraining())?;
        let balance = &self.balances[which];
        let age = self.synced_at.elapsed();
        let at_sync = balance.at_sync.aged(age, Source::Synced);
        let mut retry_after = None;
        if denying.is_some() && cost_at(which) <= at_sync.limit {
            // Nothing changes here before the next sync.
            let until_sync = interval.saturating_sub(age);
            retry_after = Some(at_sync.retry_after.unwrap_or_default().max(until_sync));
        }
        Some(Decision {
            allowed: denying.is_none(),
            retry_after,
            remaining: balance.remaining(),
            which,
            ..at_sync
        })
    }

    fn add(&mut self, units_at: impl Fn(usize) -> i64) {
        for (index, balance) in self.balances.iter_mut().enumerate() {
            let unsynced = balance.unsynced + units_at(index);
            balance.unsynced = unsynced.clamp(-MAX_UNSYNCED, MAX_UNSYNCED);
        }
    }

    fn first_without_room(&self, cost_at: impl Fn(usize) -> u64) -> Option<usize> {
        (0..self.balances.len()).find(|index| !self.balances[*index].has_room_for(cost_at(*index)))
    }

    fn most_constraining(&self) -> Option<usize> {
        (0..self.balances.len()).min_by_key(|index| {
            let balance = &self.balances[*index];
            (balance.remaining(), Reverse(balance.at_sync.reset_after))
        })
    }
}
