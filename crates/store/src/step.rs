//! A decision on one key: load the counters that it names, decide, and store them.

use arrayvec::ArrayVec;
use tollgate_core::{
    Counter, Decision, InvalidLimit, Limit, MAX_COUNTERS, MAX_LIMITS, Operation, Parts, Penalty,
    Request, decide,
};

use crate::cell::{Cell, CellId};
use crate::key::Key;
use crate::shard::{Shard, note_penalty, penalty_cells};
use crate::table::Place;

/// A limit's cell, as it was found.
#[derive(Clone, Copy, Default)]
struct Found {
    /// Where it starts, or 0 if the key has no such cell.
    at: usize,
    capacity: f32,
    parts: Parts,
    history: u64,
}

impl Shard {
    #[inline(always)]
    pub(crate) fn decide(
        &mut self,
        key: Key,
        operation: Operation,
        request: &Request,
    ) -> Result<Decision, InvalidLimit> {
        let place = self.table.find(key);
        if let (Operation::Hit, Some(record), [limit]) = (operation, place.record, request.limits())
            && let Some(decision) = self.hit_lone(record, request, limit)
        {
            return Ok(decision);
        }
        self.decide_any(place, key, operation, request)
    }

    /// The copies for one limit and for two have short loops and small arrays.
    #[inline(never)]
    fn decide_any(
        &mut self,
        place: Place,
        key: Key,
        operation: Operation,
        request: &Request,
    ) -> Result<Decision, InvalidLimit> {
        match request.limits() {
            limits @ [_] => self.step::<1>(place, key, operation, request, limits),
            limits @ [_, _] => self.step::<2>(place, key, operation, request, limits),
            limits => self.step::<MAX_LIMITS>(place, key, operation, request, limits),
        }
    }

    #[inline(always)]
    fn step<const N: usize>(
        &mut self,
        place: Place,
        key: Key,
        operation: Operation,
        request: &Request,
        limits: &[Limit],
    ) -> Result<Decision, InvalidLimit> {
        let now = self.now;
        let mut found = [Found::default(); N];
        let mut penalty = Penalty::default();
        let mut live_counters = 0;
        if let Some(record) = place.record {
            for (at, cell) in self.table.record(record).cells() {
                if cell.id.algorithm().is_none() {
                    note_penalty(&mut penalty, cell.id, cell.parts);
                    continue;
                }
                live_counters += usize::from(cell.is_live(now));
                for (found, limit) in found.iter_mut().zip(limits) {
                    if cell.id == CellId::of(limit)
                        && (cell.name.is_empty() || cell.name == limit.name())
                    {
                        *found = Found {
                            at,
                            capacity: cell.capacity,
                            parts: cell.parts,
                            history: cell.history(),
                        };
                    }
                }
            }
        }
        if live_counters + limits.len() > MAX_COUNTERS
            && matches!(operation, Operation::Hit | Operation::Charge)
        {
            let creates = |(found, limit): &(&Found, &Limit)| {
                found.parts.expires_at <= now && limit.count() > 0 && request.cost_on(limit) > 0
            };
            if live_counters + found.iter().zip(limits).filter(creates).count() > MAX_COUNTERS {
                return Err(InvalidLimit::TooManyCounters);
            }
        }

        let mut counters = ArrayVec::<Counter, N>::new();
        for (found, limit) in found.iter().zip(limits) {
            let history = self.histories.take(found.history);
            counters.push(Counter::restore(
                limit.algorithm(),
                limit.window(),
                found.parts,
                history,
                now,
            ));
        }
        let old_penalty = penalty;
        let decision = decide(operation, request, &mut counters, &mut penalty, now);

        let mut added = ArrayVec::<Cell, N>::new();
        let mut emptied = false;
        for ((found, limit), counter) in found.iter().zip(limits).zip(&mut counters) {
            let (parts, capacity) = match operation == Operation::Peek || limit.count() == 0 {
                true => (found.parts, found.capacity),
                false => (counter.parts(), limit.capacity() as i64 as f32),
            };
            let mut cell = Cell {
                id: CellId::of(limit),
                name: limit.name(),
                capacity,
                parts,
            };
            if let Some(history) = counter.history_mut() {
                cell.parts.second = self.histories.keep(std::mem::take(history));
            }
            if found.at != 0 && cell.overwrite(self.table.bytes_mut(found.at)) {
                self.next_expiry = self.next_expiry.min(parts.expires_at);
                emptied |= !cell.is_live(now);
            } else if cell.is_live(now) || found.at != 0 {
                if found.at != 0 {
                    Cell::erase(self.table.bytes_mut(found.at));
                }
                added.push(cell);
            }
        }
        if emptied || !added.is_empty() || penalty != old_penalty {
            self.reshape(place, key, &added, &penalty);
        } else if let Some(at) = place
            .record
            .filter(|_| self.tracking.is_some() && operation != Operation::Peek)
        {
            self.table.mark_changed(at);
        }
        Ok(decision)
    }

    /// Stores what did not fit in place.
    #[inline(never)]
    fn reshape(&mut self, place: Place, key: Key, added: &[Cell], penalty: &Penalty) {
        let added = added.iter().copied().chain(penalty_cells(penalty));
        self.rewrite(place, key, |cell| cell.id.algorithm().is_some(), added);
    }
}
