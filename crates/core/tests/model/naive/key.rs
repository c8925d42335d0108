//! The model of one key: its counters, its ban and its strikes.

use std::cmp::Reverse;
use std::collections::HashMap;

use tollgate_core::{
    Algorithm, BanPolicy, Decision, Limit, Operation, Request, Time, Wait, Window,
};

use super::counter::ModelCounter;
use super::search::{Micros, ms_until};

/// What all the limits that share a counter have in common.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct CounterId {
    pub(crate) algorithm: Algorithm,
    pub(crate) window: Window,
    name: Vec<u8>,
}

impl CounterId {
    pub(crate) fn of(limit: &Limit) -> CounterId {
        CounterId {
            algorithm: limit.algorithm(),
            window: limit.window(),
            name: limit.name().to_vec(),
        }
    }
}

/// A counter, and the last limit that named it.
struct Entry {
    limit: Limit,
    counter: ModelCounter,
}

impl Entry {
    fn is_unused(&self, now: Micros) -> bool {
        self.counter.is_unused(&self.limit, now)
    }

    fn wait(&self, operation: Operation, request: &Request, now: Micros) -> Wait {
        let Entry { limit, counter } = self;
        match operation {
            Operation::Hit | Operation::Peek => {
                counter.wait(limit, request.cost_on(limit), request.max_wait_ms(), now)
            }
            Operation::Charge | Operation::Refund => counter.wait(limit, 1, None, now),
        }
    }

    fn report(&self, index: usize, allowed: bool, wait: Wait, now: Micros) -> Decision {
        let capacity = self.limit.capacity();
        let used = self.counter.used(&self.limit, now);
        let reset_ms = match capacity {
            0 => 0,
            _ => ms_until(now, |time| self.is_unused(time)),
        };
        Decision {
            allowed,
            limit: capacity,
            remaining: u128::from(capacity).saturating_sub(used) as u64,
            wait,
            reset_ms,
            which: Some(index as u8),
        }
    }
}

#[derive(Default)]
pub(crate) struct ModelKey {
    entries: HashMap<CounterId, Entry>,
    banned_until: Micros,
    strikes: u64,
    strikes_until: Micros,
}

impl ModelKey {
    pub(crate) fn decide(
        &mut self,
        operation: Operation,
        request: &Request,
        now: Time,
    ) -> Decision {
        let now = Micros::from(now.0);
        let mut entries: Vec<_> = request
            .limits()
            .iter()
            .map(|limit| self.copy_entry(limit))
            .collect();
        for Entry { limit, counter } in changeable(&mut entries) {
            counter.set_rate(limit, now);
            let cost = request.cost_on(limit).into();
            match operation {
                Operation::Charge => counter.add(limit, cost, now),
                Operation::Refund => counter.refund(limit, cost, now),
                Operation::Hit | Operation::Peek => {}
            }
        }

        let mut waits = Vec::new();
        let mut hold_ms = 0;
        for entry in &entries {
            waits.push(entry.wait(operation, request, now));
            hold_ms = hold_ms.max(entry.counter.hold_ms(&entry.limit, now));
        }
        let wait = *waits.iter().max().unwrap();
        if operation == Operation::Hit && !self.is_banned(now) {
            if wait == Wait::NONE {
                for Entry { limit, counter } in changeable(&mut entries) {
                    counter.add(limit, request.cost_on(limit).into(), now);
                }
            } else if let Some(policy) = request.ban() {
                self.strike(policy, now);
            }
        }

        let decision = if self.is_banned(now) {
            self.report_ban(request, wait, now)
        } else if wait == Wait::NONE {
            report_tightest(&entries, hold_ms, now)
        } else {
            let slowest = waits.iter().position(|other| *other == wait).unwrap();
            entries[slowest].report(slowest, false, wait, now)
        };
        if operation != Operation::Peek {
            for entry in entries {
                self.entries.insert(CounterId::of(&entry.limit), entry);
            }
        }
        decision
    }

    /// Returns the milliseconds of ban that the key has left.
    pub(crate) fn ban(&mut self, duration_ms: u64, now: Time) -> u64 {
        self.extend_ban(duration_ms, now.0.into());
        self.ban_ms(now.0.into())
    }

    /// Returns whether the key was banned.
    pub(crate) fn unban(&mut self, now: Time) -> bool {
        let was_banned = self.is_banned(now.0.into());
        self.banned_until = 0;
        self.strikes_until = 0;
        was_banned
    }

    /// Returns how many counters were in use.
    pub(crate) fn reset(&mut self, now: Time) -> usize {
        let entries = std::mem::take(&mut self.entries).into_values();
        entries
            .filter(|entry| !entry.is_unused(now.0.into()))
            .count()
    }

    pub(crate) fn ttl_ms(&self, now: Time) -> Option<u64> {
        let ttl_ms = ms_until(now.0.into(), |time| {
            let has_penalty = self.is_banned(time) || time < self.strikes_until;
            !has_penalty && self.entries.values().all(|entry| entry.is_unused(time))
        });
        if ttl_ms == 0 { None } else { Some(ttl_ms) }
    }

    fn copy_entry(&self, limit: &Limit) -> Entry {
        let counter = match self.entries.get(&CounterId::of(limit)) {
            Some(entry) => entry.counter.clone(),
            None => ModelCounter::default(),
        };
        Entry {
            limit: limit.clone(),
            counter,
        }
    }

    fn is_banned(&self, now: Micros) -> bool {
        now < self.banned_until
    }

    fn ban_ms(&self, now: Micros) -> u64 {
        ms_until(now, |time| !self.is_banned(time))
    }

    fn extend_ban(&mut self, duration_ms: u64, now: Micros) {
        self.banned_until = self
            .banned_until
            .max(now + Micros::from(duration_ms) * 1000);
    }

    fn strike(&mut self, policy: &BanPolicy, now: Micros) {
        if now >= self.strikes_until {
            self.strikes = 0;
            self.strikes_until = now + Micros::from(policy.within_ms()) * 1000;
        }
        self.strikes += 1;
        if self.strikes >= policy.strikes() {
            self.strikes_until = 0;
            self.extend_ban(policy.duration_ms(), now);
        }
    }

    fn report_ban(&self, request: &Request, wait_for_room: Wait, now: Micros) -> Decision {
        let ban_ms = self.ban_ms(now);
        Decision {
            allowed: false,
            limit: request.limits()[0].capacity(),
            remaining: 0,
            wait: wait_for_room.max(Wait::from_ms(ban_ms)),
            reset_ms: ban_ms,
            which: None,
        }
    }
}

/// A limit of 0 never changes its counter.
fn changeable(entries: &mut [Entry]) -> impl Iterator<Item = &mut Entry> {
    entries.iter_mut().filter(|entry| entry.limit.count() > 0)
}

/// Reports the limit with the fewest units left, then with the latest reset, then the first.
fn report_tightest(entries: &[Entry], hold_ms: u64, now: Micros) -> Decision {
    entries
        .iter()
        .enumerate()
        .map(|(index, entry)| entry.report(index, true, Wait::from_ms(hold_ms), now))
        .min_by_key(|report| (report.remaining, Reverse(report.reset_ms), report.which))
        .unwrap()
}
