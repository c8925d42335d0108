//! The least storage that `decide` needs: one key's states in a map, and its logs in vectors.

use std::collections::HashMap;

use tollgate_core::{
    Counter, Decision, History, LogEntry, Operation, Penalty, Request, State, Time, Window, decide,
    window_millis_at,
};

use crate::naive::CounterId;

#[derive(Default)]
pub(crate) struct PlainKey {
    states: HashMap<CounterId, State<PlainHistory>>,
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
        self.states
            .retain(|id, state| Counter::new(state.clone(), id.window, now).reset_ms() > 0);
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

    fn counter(&self, id: &CounterId, now: Time) -> Counter<PlainHistory> {
        let state = match self.states.get(id) {
            Some(state) => state.clone(),
            None => State::unused(id.algorithm),
        };
        Counter::new(state, id.window, now)
    }
}

#[derive(Clone, Default)]
struct PlainHistory {
    entries: Vec<LogEntry>,
}

impl History for PlainHistory {
    fn entry_count(&self) -> usize {
        self.entries.len()
    }

    fn units(&self) -> u64 {
        self.entries.iter().map(|entry| entry.units).sum()
    }

    fn push(&mut self, entry: LogEntry) {
        self.entries.push(entry);
    }

    fn drop_expired(&mut self, window: Window, now: Time) {
        let window_ms = window_millis_at(window, now);
        self.entries
            .retain(|entry| now < entry.at.plus_ms(window_ms));
    }

    fn time_of_unit(&self, nth: u64, _: Time) -> Option<Time> {
        let mut units = 0;
        for entry in &self.entries {
            units += entry.units;
            if units >= nth {
                return Some(entry.at);
            }
        }
        None
    }

    fn truncate_and_pop(&mut self, units: u64, _: Time) -> Option<LogEntry> {
        while let Some(entry) = self.entries.pop() {
            let units_before = self.units();
            if units_before < units {
                return Some(LogEntry {
                    at: entry.at,
                    units: units - units_before,
                });
            }
        }
        None
    }
}
