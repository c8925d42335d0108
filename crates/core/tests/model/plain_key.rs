//! The least storage that `decide` needs: one key's states in a map, and its logs in vectors.

use std::collections::HashMap;

use tollgate_core::{Counter, Decision, Entries, Operation, Penalty, Request, State, Time, decide};

use crate::naive::entry::CounterId;

#[derive(Default)]
pub(crate) struct PlainKey {
    states: HashMap<CounterId, State<PlainEntries>>,
    pub(crate) penalty: Penalty,
}

impl PlainKey {
    pub(crate) fn decide(
        &mut self,
        operation: Operation,
        request: &Request,
        now: Time,
    ) -> Decision {
        let ids: Vec<_> = request.limits().iter().map(CounterId::of).collect();
        let mut counters: Vec<_> = ids.iter().map(|id| self.counter(id, now)).collect();
        let decision = decide(operation, request, &mut counters, &mut self.penalty, now);
        if operation != Operation::Peek {
            for (id, counter) in ids.into_iter().zip(counters) {
                self.states.insert(id, counter.state().clone());
            }
        }
        decision
    }

    /// Forgets the counters that have expired.
    pub(crate) fn sweep(&mut self, now: Time) {
        self.states.retain(|id, state| {
            Counter::new(state.clone(), id.window.unwrap(), now).reset_ms() > 0
        });
    }

    /// Forgets all counters, and returns how many were in use.
    pub(crate) fn reset(&mut self, now: Time) -> usize {
        self.sweep(now);
        std::mem::take(&mut self.states).len()
    }

    pub(crate) fn ttl_ms(&self, now: Time) -> Option<u64> {
        let mut ttl_ms = now.ms_until(self.penalty.expires_at());
        for id in self.states.keys() {
            ttl_ms = ttl_ms.max(self.counter(id, now).reset_ms());
        }
        if ttl_ms == 0 { None } else { Some(ttl_ms) }
    }

    fn counter(&self, id: &CounterId, now: Time) -> Counter<PlainEntries> {
        let state = match self.states.get(id) {
            Some(state) => state.clone(),
            None => State::unused(id.algorithm),
        };
        Counter::new(state, id.window.unwrap(), now)
    }
}

#[derive(Clone, Default)]
struct PlainEntries {
    /// In the order in which they expire.
    entries: Vec<Entry>,
}

#[derive(Clone)]
struct Entry {
    expires_at: Time,
    units: u64,
}

impl Entries for PlainEntries {
    fn units(&self) -> u64 {
        self.entries.iter().map(|entry| entry.units).sum()
    }

    fn drop_expired(&mut self, now: Time) {
        self.entries.retain(|entry| now < entry.expires_at);
    }

    fn expiry_of_unit(&self, nth: u64) -> Time {
        let mut units = 0;
        for entry in &self.entries {
            units += entry.units;
            if units >= nth {
                return entry.expires_at;
            }
        }
        panic!("there is no unit {nth}");
    }

    fn last_expiry(&self) -> Time {
        self.entries
            .last()
            .map_or(Time(0), |entry| entry.expires_at)
    }

    fn add(&mut self, expires_at: Time, units: u64) {
        self.entries.push(Entry { expires_at, units });
    }

    fn remove_newest(&mut self, mut units: u64) {
        for entry in self.entries.iter_mut().rev() {
            let removed = units.min(entry.units);
            entry.units -= removed;
            units -= removed;
        }
        self.entries.retain(|entry| entry.units > 0);
    }

    fn newest_id(&self) -> u64 {
        unreachable!("reservations are tested with the store");
    }

    fn remove(&mut self, _: u64, _: u64) {
        unreachable!("reservations are tested with the store");
    }
}
