//! The usage of one synced key, between two syncs with its node.

use std::cmp::Reverse;
use std::mem;
use std::time::Duration;

use tokio::time::Instant;
use tollgate_core::{Limit, MAX_AMOUNT, Operation, Window};

use crate::{Decision, Request, Source};

const MAX_UNSYNCED: i64 = MAX_AMOUNT as i64;
const LONGEST_MONTH: Duration = Duration::from_hours(31 * 24);
const LONGEST_YEAR: Duration = Duration::from_hours(366 * 24);

/// What became of the units that a sync had for one limit.
pub(super) enum SyncResult {
    /// The node counted them, and this is how the limit then stood.
    Confirmed(Decision),
    /// The node never saw them, so they are sent later.
    NotSent,
    /// The node refused them, or may have counted them. They are not sent again.
    Unconfirmed,
}

/// The units on one limit that the node has not confirmed. Refunds can make them negative.
struct Usage {
    unsent: i64,
    in_flight: i64,
    /// After an outage this long, the limit would have forgotten the units anyway.
    lifetime: Duration,
}

impl Usage {
    fn add(&mut self, units: i64) {
        self.unsent = (self.unsent + units).clamp(-MAX_UNSYNCED, MAX_UNSYNCED);
    }
}

pub(super) struct Account {
    /// One for each limit.
    usage: Vec<Usage>,
    /// What the node last said of each limit. It is empty unless the account is open.
    at_sync: Vec<Decision>,
    synced_at: Instant,
    /// When the first of the syncs that have failed in a row ended.
    failing_since: Option<Instant>,
    is_idle: bool,
}

impl Account {
    pub(super) fn new(limits: &[Limit]) -> Account {
        let usage = limits.iter().map(|limit| Usage {
            unsent: 0,
            in_flight: 0,
            lifetime: lifetime_of(limit),
        });
        Account {
            usage: usage.collect(),
            at_sync: Vec::new(),
            synced_at: Instant::now(),
            failing_since: None,
            is_idle: true,
        }
    }

    /// An account decides calls from a sync that succeeds until one fails, or until it is idle.
    pub(super) fn is_open(&self) -> bool {
        !self.at_sync.is_empty()
    }

    pub(super) fn has_unsent_usage(&self) -> bool {
        self.usage.iter().any(|usage| usage.unsent != 0)
    }

    /// Gives the units to send for each limit. If the sync is cancelled, they count as sent.
    pub(super) fn begin_sync(&mut self) -> Vec<i64> {
        let outage = self.failing_since.map(|since| since.elapsed());
        let mut units = Vec::new();
        for usage in &mut self.usage {
            if outage.is_some_and(|outage| outage > usage.lifetime) {
                usage.unsent = 0;
            }
            usage.in_flight = mem::take(&mut usage.unsent);
            units.push(usage.in_flight);
        }
        units
    }

    /// Takes one result for each limit.
    pub(super) fn end_sync(&mut self, results: Vec<SyncResult>) {
        self.at_sync.clear();
        for (usage, result) in self.usage.iter_mut().zip(results) {
            let units = mem::take(&mut usage.in_flight);
            match result {
                SyncResult::Confirmed(decision) => self.at_sync.push(decision),
                SyncResult::NotSent => usage.add(units),
                SyncResult::Unconfirmed => {}
            }
        }
        if self.at_sync.len() == self.usage.len() {
            self.synced_at = Instant::now();
            self.failing_since = None;
        } else {
            self.at_sync.clear();
            self.failing_since.get_or_insert_with(Instant::now);
        }
    }

    /// Closes the account if it has decided nothing since this was last called.
    pub(super) fn close_if_idle(&mut self) {
        if self.is_idle {
            self.at_sync.clear();
        }
        self.is_idle = true;
    }

    /// Decides as the node would, if the account is open.
    pub(super) fn decide(
        &mut self,
        operation: Operation,
        request: &Request,
        interval: Duration,
    ) -> Option<Decision> {
        if !self.is_open() {
            return None;
        }
        self.is_idle = false;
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
        let age = self.synced_at.elapsed();
        let at_sync = self.at_sync[which].aged(age, Source::Synced);
        let mut retry_after = None;
        if denying.is_some() && cost_at(which) <= at_sync.limit {
            // Nothing changes here before the next sync.
            let until_sync = interval.saturating_sub(age);
            retry_after = Some(at_sync.retry_after.unwrap_or_default().max(until_sync));
        }
        Some(Decision {
            allowed: denying.is_none(),
            retry_after,
            remaining: self.remaining(which),
            which,
            ..at_sync
        })
    }

    fn add(&mut self, units_at: impl Fn(usize) -> i64) {
        for (index, usage) in self.usage.iter_mut().enumerate() {
            usage.add(units_at(index));
        }
    }

    fn remaining(&self, index: usize) -> u64 {
        let at_sync = &self.at_sync[index];
        let usage = &self.usage[index];
        let unconfirmed = usage.unsent + usage.in_flight;
        let remaining = at_sync.remaining.saturating_add_signed(-unconfirmed);
        remaining.min(at_sync.limit)
    }

    fn first_without_room(&self, cost_at: impl Fn(usize) -> u64) -> Option<usize> {
        (0..self.at_sync.len())
            .find(|&index| self.at_sync[index].banned || self.remaining(index) < cost_at(index))
    }

    fn most_constraining(&self) -> Option<usize> {
        (0..self.at_sync.len()).min_by_key(|&index| {
            (
                self.remaining(index),
                Reverse(self.at_sync[index].reset_after),
            )
        })
    }
}

/// A limit's window, or the time that its burst takes to refill if that is longer.
fn lifetime_of(limit: &Limit) -> Duration {
    let window = match limit.window().as_millis() {
        Some(ms) => Duration::from_millis(ms),
        None if limit.window() == Window::YEAR => LONGEST_YEAR,
        None => LONGEST_MONTH,
    };
    let windows = limit.capacity().div_ceil(limit.count().max(1)).max(1);
    window.saturating_mul(u32::try_from(windows).unwrap_or(u32::MAX))
}
