//! Decides one request on one key: several limits, all or nothing, under a possible ban.

use crate::{Counter, Decision, Entries, Limit, Operation, Penalty, Request, Time, Wait};

/// Applies `request` to its `counters`, which are in the order of its limits and built for `now`.
///
/// Every operation sets a bucket to the rate of its limit, even a peek. So after a peek, the caller
/// must keep the states that it had before.
#[inline(always)]
pub fn decide<E: Entries>(
    operation: Operation,
    request: &Request,
    counters: &mut [Counter<E>],
    penalty: &mut Penalty,
    now: Time,
) -> Decision {
    let limits = &request.limits()[..counters.len()];
    for (limit, counter) in limits.iter().zip(&mut *counters) {
        // A limit of 0 never changes its counter.
        if limit.count() == 0 {
            continue;
        }
        counter.set_terms(request, limit);
        match operation {
            Operation::Charge => counter.add(limit, request.cost_on(limit)),
            Operation::Refund => counter.refund(limit, request.cost_on(limit)),
            Operation::Hit | Operation::Peek => {}
        }
    }

    let delay = longest_delay(operation, request, limits, counters);
    let has_room = delay.wait == Wait::NONE;
    if operation == Operation::Hit && !penalty.is_banned(now) {
        if has_room {
            record_hit(request, limits, counters);
        } else if let Some(policy) = request.ban() {
            penalty.strike(policy, now);
        }
    }

    if penalty.is_banned(now) {
        banned(
            limits[0].capacity(),
            delay.wait,
            now.ms_until(penalty.banned_until),
        )
    } else if has_room {
        allowed(limits, counters, delay.hold_ms)
    } else {
        denied(limits, counters, &delay)
    }
}

/// How long a request is delayed by all of its limits together.
struct Delay {
    /// How long until every limit has room.
    wait: Wait,
    /// The index of the first limit with that wait.
    slowest: usize,
    /// How long the request is held if it passes now.
    hold_ms: u64,
}

#[inline(always)]
fn longest_delay<E: Entries>(
    operation: Operation,
    request: &Request,
    limits: &[Limit],
    counters: &[Counter<E>],
) -> Delay {
    let mut delay = Delay {
        wait: Wait::NONE,
        slowest: 0,
        hold_ms: 0,
    };
    for (index, (limit, counter)) in limits.iter().zip(counters).enumerate() {
        let (cost, max_wait_ms) = match operation {
            Operation::Hit | Operation::Peek => (request.cost_on(limit), request.max_wait_ms()),
            // These have been applied already. They answer as a peek with no options would.
            Operation::Charge | Operation::Refund => (1, None),
        };
        let wait = wait_for_room(limit, counter, cost, max_wait_ms);
        if limit.capacity() > 0 {
            delay.hold_ms = delay.hold_ms.max(counter.hold_ms());
        }
        if wait > delay.wait {
            delay.wait = wait;
            delay.slowest = index;
        }
    }
    delay
}

/// How long until one limit has room for `cost`.
#[inline(always)]
pub(crate) fn wait_for_room<E: Entries>(
    limit: &Limit,
    counter: &Counter<E>,
    cost: u64,
    max_wait_ms: Option<u64>,
) -> Wait {
    if cost > limit.capacity() {
        return Wait::NEVER;
    }
    if limit.capacity() == 0 {
        return Wait::NONE;
    }
    let mut wait_ms = counter.ms_until_room(limit, cost);
    if let Some(max_wait_ms) = max_wait_ms {
        // The hit must also wait until its hold has shrunk to what the caller accepts.
        wait_ms = wait_ms.max(counter.hold_ms().saturating_sub(max_wait_ms));
    }
    Wait::from_ms(wait_ms)
}

#[inline(always)]
fn record_hit<E: Entries>(request: &Request, limits: &[Limit], counters: &mut [Counter<E>]) {
    for (limit, counter) in limits.iter().zip(counters) {
        if limit.count() > 0 {
            counter.add(limit, request.cost_on(limit));
        }
    }
}

#[inline]
pub(crate) fn banned(first_capacity: u64, wait_for_room: Wait, ban_ms: u64) -> Decision {
    Decision {
        allowed: false,
        limit: first_capacity,
        remaining: 0,
        wait: wait_for_room.max(Wait::from_ms(ban_ms)),
        reset_ms: ban_ms,
        which: None,
    }
}

/// Reports the limit with the longest wait.
#[inline(always)]
fn denied<E: Entries>(limits: &[Limit], counters: &[Counter<E>], delay: &Delay) -> Decision {
    let limit = &limits[delay.slowest];
    let headroom = Headroom::of(limit, &counters[delay.slowest]);
    Decision {
        allowed: false,
        limit: limit.capacity(),
        remaining: headroom.remaining,
        wait: delay.wait,
        reset_ms: headroom.reset_ms,
        which: Some(delay.slowest as u8),
    }
}

/// Reports the limit with the least headroom.
#[inline(always)]
fn allowed<E: Entries>(limits: &[Limit], counters: &[Counter<E>], hold_ms: u64) -> Decision {
    let mut tightest = 0;
    let mut least = Headroom::of(&limits[0], &counters[0]);
    for index in 1..limits.len() {
        let headroom = Headroom::of(&limits[index], &counters[index]);
        if headroom.is_less_than(&least) {
            tightest = index;
            least = headroom;
        }
    }
    Decision {
        allowed: true,
        limit: limits[tightest].capacity(),
        remaining: least.remaining,
        wait: Wait::from_ms(hold_ms),
        reset_ms: least.reset_ms,
        which: Some(tightest as u8),
    }
}

/// What is left of one limit.
#[derive(Default)]
pub(crate) struct Headroom {
    pub(crate) remaining: u64,
    pub(crate) reset_ms: u64,
}

impl Headroom {
    #[inline(always)]
    pub(crate) fn of<E: Entries>(limit: &Limit, counter: &Counter<E>) -> Headroom {
        if limit.capacity() == 0 {
            return Headroom::default();
        }
        Headroom {
            remaining: limit.capacity().saturating_sub(counter.used()),
            reset_ms: counter.reset_ms(),
        }
    }

    /// Fewer remaining units are less headroom. On a tie, the later reset is.
    #[inline]
    pub(crate) fn is_less_than(&self, other: &Headroom) -> bool {
        self.remaining < other.remaining
            || (self.remaining == other.remaining && self.reset_ms > other.reset_ms)
    }
}
