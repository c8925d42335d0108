//! The steps of a decision, one limit at a time, for a caller that cannot hold all the counters at
//! once. It judges each limit, commits each, and then sums them up.

use crate::decide::{Headroom, banned, wait_for_room};
use crate::{Counter, Decision, Entries, Limit, LimitStatus, Receipt, Request, Wait};

/// What one limit says to a hit.
#[derive(Clone, Copy, Debug)]
pub struct Judgement {
    /// How the limit stands before the hit.
    pub status: LimitStatus,
    /// How long the limit would hold the hit.
    pub hold_ms: u64,
}

/// Judges a hit on one of a request's limits. The caller must not store the counter afterwards.
pub fn judge<E: Entries>(request: &Request, limit: &Limit, counter: &mut Counter<E>) -> Judgement {
    let mut hold_ms = 0;
    if limit.count() > 0 {
        counter.set_terms(request, limit);
        hold_ms = counter.hold_ms();
    }
    let cost = request.cost_on(limit);
    let wait = wait_for_room(limit, counter, cost, request.max_wait_ms());
    Judgement {
        status: status_of(limit, counter, wait),
        hold_ms,
    }
}

/// Records `cost`, which is 0 for a denied hit, and says how the limit then stands.
pub fn commit<E: Entries>(
    request: &Request,
    limit: &Limit,
    counter: &mut Counter<E>,
    cost: u64,
) -> LimitStatus {
    if limit.count() > 0 {
        counter.set_terms(request, limit);
        counter.add(limit, cost);
    }
    status_of(limit, counter, Wait::NONE)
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

/// The decision on a request whose limits stand like this. `ban_ms` is 0 if no key is banned.
pub fn sum_up(statuses: &[LimitStatus], hold_ms: u64, ban_ms: u64) -> Decision {
    let headroom = |index: usize| Headroom {
        remaining: statuses[index].remaining,
        reset_ms: statuses[index].reset_ms,
    };
    let mut slowest = 0;
    let mut tightest = 0;
    for (index, status) in statuses.iter().enumerate() {
        if status.wait > statuses[slowest].wait {
            slowest = index;
        }
        if headroom(index).is_less_than(&headroom(tightest)) {
            tightest = index;
        }
    }

    let longest_wait = statuses[slowest].wait;
    if ban_ms > 0 {
        return banned(statuses[0].capacity, longest_wait, ban_ms);
    }
    let allowed = longest_wait == Wait::NONE;
    let (which, wait) = if allowed {
        (tightest, Wait::from_ms(hold_ms))
    } else {
        (slowest, longest_wait)
    };
    Decision {
        allowed,
        limit: statuses[which].capacity,
        remaining: statuses[which].remaining,
        wait,
        reset_ms: statuses[which].reset_ms,
        which: Some(which as u8),
    }
}

fn status_of<E: Entries>(limit: &Limit, counter: &Counter<E>, wait: Wait) -> LimitStatus {
    let headroom = Headroom::of(limit, counter);
    LimitStatus {
        capacity: limit.capacity(),
        remaining: headroom.remaining,
        wait,
        reset_ms: headroom.reset_ms,
    }
}
