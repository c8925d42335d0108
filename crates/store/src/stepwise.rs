//! A hit or a peek that may have an id or several keys, and that reports every limit.
//!
//! Its keys may be in different shards. So it first judges each key and then commits each, while it
//! holds all of their shards.

use arrayvec::ArrayVec;
use smallvec::SmallVec;
use tollgate_core::{
    Algorithm, FullDecision, InvalidLimit, Limit, LimitStatus, MAX_LIMITS, MAX_RESERVATIONS,
    Operation, Request, Time, Wait, commit, judge, sum_up,
};

use crate::cell::Cell;
use crate::edit_cell::edit_cell;
use crate::key::Key;
use crate::packed_state::PackedState;
use crate::reservation::{Charge, Head, Reservation};
use crate::shard::{Logging, Shard};
use crate::{edit, inspect, reservations};

/// One of a request's keys.
pub(crate) struct KeyLimits<'a> {
    pub(crate) key: Key<'a>,
    /// The indexes of its limits in the request.
    indexes: ArrayVec<u8, MAX_LIMITS>,
}

impl KeyLimits<'_> {
    fn limits<'r>(&self, request: &'r Request) -> impl Iterator<Item = (usize, &'r Limit)> + Clone {
        let indexes = self.indexes.iter().map(|index| usize::from(*index));
        indexes.map(|index| (index, &request.limits()[index]))
    }
}

/// Each distinct key of a request, with its limits.
pub(crate) fn group_by_key<'a>(
    first_key: Key<'a>,
    request: &'a Request,
    hash: impl Fn(&'a [u8]) -> Key<'a>,
) -> SmallVec<[KeyLimits<'a>; 2]> {
    let mut groups = SmallVec::<[KeyLimits; 2]>::new();
    for index in 0..request.limits().len() {
        let key = request.other_key_of(index).map_or(first_key, &hash);
        let position = groups.iter().position(|group| group.key.bytes == key.bytes);
        let position = position.unwrap_or_else(|| {
            let indexes = ArrayVec::new();
            groups.push(KeyLimits { key, indexes });
            groups.len() - 1
        });
        groups[position].indexes.push(index as u8);
    }
    groups
}

/// A decision in the making.
pub(crate) struct Stepwise<'a> {
    request: &'a Request,
    is_hit: bool,
    statuses: ArrayVec<LimitStatus, MAX_LIMITS>,
    hold_ms: u64,
    /// The longest ban on any of the keys.
    ban_ms: u64,
    /// What is left of the longest hold on any of the keys, if the hit is a resend.
    resent_hold_ms: Option<u64>,
    has_too_many_counters: bool,
    has_too_many_reservations: bool,
}

impl<'a> Stepwise<'a> {
    pub(crate) fn new(operation: Operation, request: &'a Request) -> Stepwise<'a> {
        let unjudged = LimitStatus {
            capacity: 0,
            remaining: 0,
            wait: Wait::NONE,
            reset_ms: 0,
        };
        Stepwise {
            request,
            is_hit: operation == Operation::Hit,
            statuses: request.limits().iter().map(|_| unjudged).collect(),
            hold_ms: 0,
            ban_ms: 0,
            resent_hold_ms: None,
            has_too_many_counters: false,
            has_too_many_reservations: false,
        }
    }

    /// The first step, for each key. It changes nothing.
    pub(crate) fn judge(&mut self, shard: &Shard, group: &KeyLimits) -> Result<(), InvalidLimit> {
        let now = shard.now();
        let request = self.request;
        let record = inspect::record_with_limits(shard, group.key)?;
        let penalty = inspect::penalty_of(record, now);
        self.ban_ms = self.ban_ms.max(now.ms_until(penalty.banned_until));

        for (index, limit) in group.limits(request) {
            let mut cell = Cell::counter(limit, PackedState::default());
            if let Some((_, own)) = record.and_then(|record| record.find_cell(&cell)) {
                cell.state = own.state;
            }
            let mut counter = cell.to_counter(limit.algorithm(), shard.side(), now);
            let judgement = judge(request, limit, &mut counter);
            self.statuses[index] = judgement.status;
            self.hold_ms = self.hold_ms.max(judgement.hold_ms);
        }
        if !self.is_hit {
            return Ok(());
        }

        let limits = group.limits(request).map(|(_, limit)| limit);
        self.has_too_many_counters |=
            inspect::check_room_for_counters(record, request, limits, now).is_err();
        if let Some(id) = request.id() {
            let ledger = reservations::ledger_of(shard, record);
            self.has_too_many_reservations |= ledger.count() >= MAX_RESERVATIONS;
            if let Some(bytes) = ledger.get(id) {
                let held_until = Time(Reservation::of(&bytes).held_until);
                self.resent_hold_ms = self.resent_hold_ms.max(Some(now.ms_until(held_until)));
            }
        }
        Ok(())
    }

    /// Whether there is anything to commit, once every key has been judged.
    pub(crate) fn must_commit(&self) -> Result<bool, InvalidLimit> {
        if !self.is_hit || self.resent_hold_ms.is_some() {
            Ok(false)
        } else if self.has_too_many_counters {
            Err(InvalidLimit::TooManyCounters)
        } else if self.has_too_many_reservations && self.is_allowed() {
            Err(InvalidLimit::TooManyReservations)
        } else {
            Ok(true)
        }
    }

    /// The second step, for each key. A denied hit too sets its buckets' rates, and may be a strike.
    pub(crate) fn commit(&mut self, shard: &mut Shard, group: &KeyLimits) {
        let now = shard.now();
        let request = self.request;
        let is_allowed = self.is_allowed();
        let mut charges = SmallVec::new();
        for (index, limit) in group.limits(request).filter(|(_, limit)| limit.count() > 0) {
            let cost = if is_allowed {
                request.cost_on(limit)
            } else {
                0
            };
            let status = commit_limit(shard, group.key, request, limit, cost, &mut charges);
            self.statuses[index] = LimitStatus {
                wait: self.statuses[index].wait,
                ..status
            };
        }

        if is_allowed && let Some(id) = request.id() {
            let lapses_at = now.plus_ms(request.reservation_ms()).0;
            let reservation = Reservation {
                head: Head { id, lapses_at },
                held_until: now.plus_ms(self.hold_ms).0,
                charges,
            };
            reservations::record(shard, group.key, &reservation, Logging::Logged);
        } else if !is_allowed
            && self.ban_ms == 0
            && let Some(policy) = request.ban()
        {
            self.ban_ms = edit::strike(shard, group.key, policy);
        }
    }

    pub(crate) fn finish(mut self) -> FullDecision {
        if let Some(hold_ms) = self.resent_hold_ms {
            self.hold_ms = hold_ms;
            self.ban_ms = 0;
            for status in &mut self.statuses {
                status.wait = Wait::NONE;
            }
        }
        FullDecision {
            decision: sum_up(&self.statuses, self.hold_ms, self.ban_ms),
            limits: self.statuses,
        }
    }

    fn is_allowed(&self) -> bool {
        self.ban_ms == 0 && self.statuses.iter().all(|status| status.wait == Wait::NONE)
    }
}

/// Records `cost` on one limit. If the hit has an id, what it took is added to `charges`.
fn commit_limit<'a>(
    shard: &mut Shard,
    key: Key,
    request: &Request,
    limit: &'a Limit,
    cost: u64,
    charges: &mut SmallVec<[Charge<'a>; 4]>,
) -> LimitStatus {
    let now = shard.now();
    let is_reserved = cost > 0 && request.id().is_some();
    let unused = Cell::counter(limit, PackedState::default());
    edit_cell(shard, key, unused, Logging::Logged, |side, cell| {
        let mut counter = if is_reserved && limit.algorithm() == Algorithm::Log {
            cell.state.into_reserved_log(limit.window(), side, now)
        } else {
            cell.to_counter(limit.algorithm(), side, now)
        };
        let status = commit(request, limit, &mut counter, cost);
        if is_reserved {
            charges.push(Charge::new(limit, cost, counter.receipt()));
        }
        *cell = Cell::counter(limit, PackedState::pack(&counter));
        status
    })
}
