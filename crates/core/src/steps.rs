//! The steps of a decision, one limit at a time: judge each limit, commit each, and sum them up.
//!
//! A limit of 0 has no room, and no step changes its counter.

use crate::{Counter, Decision, Entries, Limit, LimitStatus, Operation, Receipt, Request, Wait};

/// What one limit says to a hit.
#[derive(Clone, Copy, Debug)]
pub struct Judgement {
    /// How long until the limit has room for it.
    pub wait: Wait,
    /// How long the limit would hold it.
    pub hold_ms: u64,
}

/// Judges a hit on one of a request's limits. It sets a bucket to the rate of the limit.
#[inline(always)]
pub fn judge<E: Entries>(request: &Request, limit: &Limit, counter: &mut Counter<E>) -> Judgement {
    if limit.count() > 0 {
        counter.set_terms(request, limit);
    }
    judge_cost(
        limit,
        counter,
        request.cost_on(limit),
        request.max_wait_ms(),
    )
}

/// Records `cost`, which is 0 for a denied hit.
#[inline(always)]
pub fn commit<E: Entries>(request: &Request, limit: &Limit, counter: &mut Counter<E>, cost: u64) {
    if limit.count() > 0 {
        counter.set_terms(request, limit);
        counter.add(limit, cost);
    }
}

/// Makes a refund, or else a charge. Then it judges as a peek with no options would.
pub fn adjust<E: Entries>(
    operation: Operation,
    request: &Request,
    limit: &Limit,
    counter: &mut Counter<E>,
) -> Judgement {
    if limit.count() > 0 {
        counter.set_terms(request, limit);
        if operation == Operation::Refund {
            counter.refund(limit, request.cost_on(limit));
        } else {
            counter.add(limit, request.cost_on(limit));
        }
    }
    judge_cost(limit, counter, 1, None)
}

#[inline(always)]
fn judge_cost<E: Entries>(
    limit: &Limit,
    counter: &Counter<E>,
    cost: u64,
    max_wait_ms: Option<u64>,
) -> Judgement {
    let mut judgement = Judgement {
        wait: Wait::NONE,
        hold_ms: 0,
    };
    if limit.capacity() > 0 {
        judgement.hold_ms = counter.hold_ms();
    }
    if cost > limit.capacity() {
        judgement.wait = Wait::NEVER;
    } else if limit.capacity() > 0 {
        // The hit must also wait until its hold has shrunk to what the caller accepts.
        let excess_hold_ms = judgement
            .hold_ms
            .saturating_sub(max_wait_ms.unwrap_or(u64::MAX));
        judgement.wait = Wait::from_ms(counter.ms_until_room(limit, cost).max(excess_hold_ms));
    }
    judgement
}

/// What a reserved hit took from one counter.
#[derive(Clone, Copy, Debug, Default)]
pub struct Taken {
    /// Its cost.
    pub units: u64,
    /// Where the cost went, or `None` if nothing can be given back.
    pub receipt: Option<Receipt>,
}

/// Gives one of a settlement's limits its true cost, by charging the rest or giving some back.
pub fn settle<E: Entries>(
    request: &Request,
    limit: &Limit,
    counter: &mut Counter<E>,
    taken: Taken,
) {
    if limit.count() == 0 {
        return;
    }
    counter.set_terms(request, limit);
    let true_cost = request.cost_on(limit);
    if true_cost >= taken.units {
        counter.add(limit, true_cost - taken.units);
    } else if let Some(receipt) = taken.receipt {
        counter.give_back(receipt, taken.units - true_cost);
    }
}

/// How a limit stands, given the wait that it was judged to have.
#[inline(always)]
pub fn status_of<E: Entries>(limit: &Limit, counter: &Counter<E>, wait: Wait) -> LimitStatus {
    let mut status = LimitStatus {
        capacity: limit.capacity(),
        remaining: 0,
        wait,
        reset_ms: 0,
    };
    if limit.capacity() > 0 {
        status.remaining = limit.capacity().saturating_sub(counter.used());
        status.reset_ms = counter.reset_ms();
    }
    status
}

/// The decision on a request whose limits stand like this. `ban_ms` is 0 if no key is banned.
///
/// It reports the first limit with the longest wait, or if none waits, the one with the least headroom.
#[inline(always)]
pub fn sum_up(statuses: &[LimitStatus], hold_ms: u64, ban_ms: u64) -> Decision {
    let mut which = 0;
    let mut reported = &statuses[0];
    for (index, status) in statuses.iter().enumerate().skip(1) {
        let neither_waits = status.wait.max(reported.wait) == Wait::NONE;
        if status.wait > reported.wait || (neither_waits && has_less_headroom(status, reported)) {
            which = index;
            reported = status;
        }
    }

    if ban_ms > 0 {
        return Decision {
            allowed: false,
            limit: statuses[0].capacity,
            remaining: 0,
            wait: reported.wait.max(Wait::from_ms(ban_ms)),
            reset_ms: ban_ms,
            which: None,
        };
    }
    let allowed = reported.wait == Wait::NONE;
    Decision {
        allowed,
        limit: reported.capacity,
        remaining: reported.remaining,
        wait: if allowed {
            Wait::from_ms(hold_ms)
        } else {
            reported.wait
        },
        reset_ms: reported.reset_ms,
        which: Some(which as u8),
    }
}

/// Fewer remaining units are less headroom. On a tie, the later reset is.
#[inline]
fn has_less_headroom(status: &LimitStatus, other: &LimitStatus) -> bool {
    status.remaining < other.remaining
        || (status.remaining == other.remaining && status.reset_ms > other.reset_ms)
}
