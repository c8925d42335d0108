//! A hit or a peek. It judges every limit, and only then commits each, so it is all or nothing.

use arrayvec::ArrayVec;
use tollgate_core::{
    Algorithm, Decision, InvalidLimit, Limit, LimitStatus, MAX_LIMITS, MAX_RESERVATIONS, Operation,
    Request, Taken, Wait, commit, judge, status_of, sum_up,
};

use crate::cell::Cell;
use crate::key::Key;
use crate::open_key::{FoundCell, OpenKey, find_cell};
use crate::packed_state::{PackedState, StoredCounter};
use crate::record::Record;
use crate::reservation::{Charge, Reservation};
use crate::shard::{Logging, Shard};
use crate::{edit, inspect, reservations};

/// Some of a request's limits, each with its index in the request.
pub(crate) trait Limits<'a>: Iterator<Item = (usize, &'a Limit)> + Clone {}

impl<'a, T: Iterator<Item = (usize, &'a Limit)> + Clone> Limits<'a> for T {}

/// Also the status of a limit of 0, but for its wait.
pub(crate) const UNJUDGED: LimitStatus = LimitStatus {
    capacity: 0,
    remaining: 0,
    wait: Wait::NONE,
    reset_ms: 0,
};

/// The cell of each limit on one key.
type FoundCells = ArrayVec<FoundCell, MAX_LIMITS>;

/// A decision in the making.
pub(crate) struct Decider<'a> {
    request: &'a Request,
    is_hit: bool,
    /// Whether every limit that has been judged has room.
    has_room: bool,
    hold_ms: u64,
    /// The longest ban on any of the keys.
    ban_ms: u64,
    /// What is left of the longest hold on any of the keys, if the hit is a resend.
    resent_hold_ms: Option<u64>,
    has_too_many_counters: bool,
    has_too_many_reservations: bool,
    /// One for each of the request's limits.
    statuses: &'a mut [LimitStatus],
}

impl<'a> Decider<'a> {
    /// `statuses` has an [`UNJUDGED`] for each limit, and is filled in.
    #[inline(always)]
    pub(crate) fn new(
        operation: Operation,
        request: &'a Request,
        statuses: &'a mut [LimitStatus],
    ) -> Decider<'a> {
        Decider {
            request,
            is_hit: operation == Operation::Hit,
            has_room: true,
            hold_ms: 0,
            ban_ms: 0,
            resent_hold_ms: None,
            has_too_many_counters: false,
            has_too_many_reservations: false,
            statuses,
        }
    }

    /// Both steps, for a request that has only this key.
    #[inline(always)]
    pub(crate) fn decide_key(
        &mut self,
        shard: &mut Shard,
        key: Key<'a>,
        limits: impl Limits<'a>,
    ) -> Result<(), InvalidLimit> {
        let mut key = OpenKey::open(shard, key, Logging::Logged);
        let mut cells = FoundCells::new();
        let record = key.record_with_limits(shard)?;
        find_counters(record, limits.clone(), &mut cells);
        self.judge(shard, record, limits.clone(), &cells);
        self.conclude(shard, &mut key, limits, &cells)
    }

    /// The first step, for one of several keys. It changes nothing.
    pub(crate) fn judge_key(
        &mut self,
        shard: &Shard,
        key: Key,
        limits: impl Limits<'a>,
    ) -> Result<(), InvalidLimit> {
        let mut cells = FoundCells::new();
        let record = inspect::record_with_limits(shard, key)?;
        find_counters(record, limits.clone(), &mut cells);
        self.judge(shard, record, limits, &cells);
        Ok(())
    }

    /// The second step, once all the keys are judged. If it fails, it does so for the first of them.
    ///
    /// It finds the key again, since the step for another key may have moved or evicted it.
    pub(crate) fn conclude_key(
        &mut self,
        shard: &mut Shard,
        key: Key<'a>,
        limits: impl Limits<'a>,
    ) -> Result<(), InvalidLimit> {
        let mut key = OpenKey::open(shard, key, Logging::Logged);
        let mut cells = FoundCells::new();
        find_counters(key.record(shard), limits.clone(), &mut cells);
        self.conclude(shard, &mut key, limits, &cells)
    }

    #[inline(always)]
    pub(crate) fn finish(mut self) -> Decision {
        if let Some(hold_ms) = self.resent_hold_ms {
            self.hold_ms = hold_ms;
            self.ban_ms = 0;
            for status in self.statuses.iter_mut() {
                status.wait = Wait::NONE;
            }
        }
        sum_up(self.statuses, self.hold_ms, self.ban_ms)
    }

    #[inline(always)]
    fn judge(
        &mut self,
        shard: &Shard,
        record: Option<Record>,
        limits: impl Limits<'a>,
        cells: &[FoundCell],
    ) {
        let now = shard.now();
        let request = self.request;
        self.ban_ms = self.ban_ms.max(inspect::ban_ms(record, now));
        for (position, (index, limit)) in limits.clone().enumerate() {
            let found = &cells[position];
            let judgement = found.state.with_counter(
                limit,
                shard.side(),
                now,
                #[inline(always)]
                |counter| judge(request, limit, counter),
            );
            self.statuses[index].wait = judgement.wait;
            self.has_room &= judgement.wait == Wait::NONE;
            self.hold_ms = self.hold_ms.max(judgement.hold_ms);
        }
        if !self.is_hit {
            return;
        }

        let limits = limits.map(|(_, limit)| limit);
        self.has_too_many_counters |=
            inspect::check_room_for_counters(record, request, limits, now).is_err();
        if let Some(id) = request.id() {
            let ledger = reservations::ledger_of(shard, record);
            self.has_too_many_reservations |= ledger.count() >= MAX_RESERVATIONS;
            if let Some(earlier) = &ledger.get(id) {
                let hold_ms = now.ms_until(earlier.held_until());
                self.resent_hold_ms = self.resent_hold_ms.max(Some(hold_ms));
            }
        }
    }

    #[inline(always)]
    fn conclude(
        &mut self,
        shard: &mut Shard,
        key: &mut OpenKey<'a>,
        limits: impl Limits<'a>,
        cells: &[FoundCell],
    ) -> Result<(), InvalidLimit> {
        if !self.is_hit || self.resent_hold_ms.is_some() {
            self.report(shard, limits, cells);
            return Ok(());
        }
        let is_allowed = self.has_room && self.ban_ms == 0;
        if self.has_too_many_counters {
            return Err(InvalidLimit::TooManyCounters);
        }
        if self.has_too_many_reservations && is_allowed {
            return Err(InvalidLimit::TooManyReservations);
        }

        let now = shard.now();
        let mut reservation = None;
        if is_allowed && let Some(id) = self.request.id() {
            let lapses_at = now.plus_ms(self.request.reservation_ms());
            reservation = Some(Reservation::new(id, lapses_at, now.plus_ms(self.hold_ms)));
        }
        for (position, (index, limit)) in limits.enumerate() {
            let found = &cells[position];
            // A limit of 0 leaves its counter as it was, and has the status that it began with.
            if limit.count() > 0 {
                // A denied hit too sets its buckets' rates.
                let cost = if is_allowed {
                    self.request.cost_on(limit)
                } else {
                    0
                };
                let reservation = reservation.as_mut().filter(|_| cost > 0);
                let state = self.commit(shard, index, limit, found.state, cost, reservation);
                key.write(shard, *found, Cell::counter(limit, state));
            }
        }
        if let Some(reservation) = &reservation {
            reservations::record(shard, key, reservation);
        }
        key.close(shard);

        if !self.has_room
            && self.ban_ms == 0
            && let Some(policy) = self.request.ban()
        {
            self.ban_ms = edit::strike(shard, key.key(), policy);
        }
        Ok(())
    }

    /// Records `cost` on one limit, and in the reservation. Returns the counter's new state.
    #[inline(always)]
    fn commit(
        &mut self,
        shard: &Shard,
        index: usize,
        limit: &Limit,
        state: PackedState,
        cost: u64,
        reservation: Option<&mut Reservation>,
    ) -> PackedState {
        let request = self.request;
        let status = &mut self.statuses[index];
        let needs_entry_id = reservation.is_some() && limit.algorithm() == Algorithm::Log;
        let step = as_step(
            #[inline(always)]
            |counter| {
                commit(request, limit, counter, cost);
                *status = status_of(limit, counter, status.wait);
                if let Some(reservation) = reservation {
                    let cell = Cell::counter(limit, PackedState::default());
                    let taken = Taken {
                        units: cost,
                        receipt: Some(counter.receipt()),
                    };
                    reservation.push(&Charge { cell, taken });
                }
                PackedState::pack(counter)
            },
        );
        if needs_entry_id {
            step(&mut state.into_reserved_log(limit.window(), shard.side(), shard.now()))
        } else {
            state.with_counter(limit, shard.side(), shard.now(), step)
        }
    }

    /// Says how each limit stands, and changes nothing.
    #[inline(always)]
    fn report(&mut self, shard: &Shard, limits: impl Limits<'a>, cells: &[FoundCell]) {
        for ((index, limit), found) in limits.zip(cells) {
            self.statuses[index] = peek(shard, self.request, limit, found.state);
        }
    }
}

fn peek(shard: &Shard, request: &Request, limit: &Limit, state: PackedState) -> LimitStatus {
    let mut counter =
        state.to_counter(limit.algorithm(), limit.window(), shard.side(), shard.now());
    let wait = judge(request, limit, &mut counter).wait;
    status_of(limit, &counter, wait)
}

/// Only an argument may be a closure with an attribute.
fn as_step<'s, F: FnOnce(&mut StoredCounter<'s>) -> PackedState>(step: F) -> F {
    step
}

#[inline(always)]
fn find_counters<'a>(record: Option<Record>, limits: impl Limits<'a>, cells: &mut FoundCells) {
    for (_, limit) in limits {
        cells.push(find_cell(
            record,
            &Cell::counter(limit, PackedState::default()),
        ));
    }
}
