//! The commonest decision, kept in registers: a hit on one limit, on a key that has that counter and nothing else.

use tollgate_core::{
    Algorithm, Counter, Decision, History, Limit, Operation, Penalty, Request, decide,
};

use crate::cell::{Cell, CellId};
use crate::shard::Shard;

/// Below this, no count that a hit stores outgrows its cell, and nor does a bucket's rate.
const NARROW: u64 = 1 << 31;

impl Shard {
    /// Decides, unless the general step is needed, in which case nothing has changed.
    #[inline(always)]
    pub(crate) fn hit_lone(
        &mut self,
        record: usize,
        request: &Request,
        limit: &Limit,
    ) -> Option<Decision> {
        let (at, cell) = self.table.record(record).lone_cell()?;
        let is_its_counter =
            cell.id == CellId::of(limit) && (cell.name.is_empty() || cell.name == limit.name());
        // With such a cost the counter is in use afterwards, whether the hit passes or not.
        let is_usual =
            (1..=limit.capacity()).contains(&request.cost_on(limit)) && request.ban().is_none();
        if !is_its_counter || !is_usual || (limit.count() | limit.capacity()) >= NARROW {
            return None;
        }
        let cell = Cell {
            name: &[],
            capacity: limit.capacity() as i64 as f32,
            ..cell
        };
        if self.tracking.is_some() {
            self.table.mark_changed(record);
        }
        // One copy for each algorithm, so that each is compiled with its own state alone.
        Some(match limit.algorithm() {
            Algorithm::Fixed => self.hit_cell(Algorithm::Fixed, at, cell, request, limit),
            Algorithm::Sliding => self.hit_cell(Algorithm::Sliding, at, cell, request, limit),
            Algorithm::Log => self.hit_cell(Algorithm::Log, at, cell, request, limit),
            _ => self.hit_cell(Algorithm::Token, at, cell, request, limit),
        })
    }

    #[inline(always)]
    fn hit_cell(
        &mut self,
        state: Algorithm,
        at: usize,
        mut cell: Cell,
        request: &Request,
        limit: &Limit,
    ) -> Decision {
        let history = if state == Algorithm::Log {
            self.histories.take(cell.parts.second)
        } else {
            History::default()
        };
        let mut counter = Counter::restore(state, limit.window(), cell.parts, history, self.now);
        let counters = std::slice::from_mut(&mut counter);
        let decision = decide(
            Operation::Hit,
            request,
            counters,
            &mut Penalty::default(),
            self.now,
        );
        cell.parts = counter.parts();
        if let Some(history) = counter.into_history() {
            cell.parts.second = self.histories.keep(history);
        }
        let fits = cell.overwrite(self.table.bytes_mut(at));
        debug_assert!(fits && cell.is_live(self.now));
        self.next_expiry = self.next_expiry.min(cell.parts.expires_at);
        decision
    }
}
