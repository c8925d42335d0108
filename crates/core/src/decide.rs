//! One atomic step on a key: several limits, all or nothing, under a possible ban.

use std::cmp::Reverse;

use crate::{Counter, Decision, Limit, Operation, Penalty, Request, Time, Wait};

/// Applies `request` to its `counters`, which come in the order of its limits and stand at `now`.
///
/// Every operation moves a bucket to the rate of its limit. After a peek, the caller keeps the
/// counters that it had before.
#[inline(always)]
pub fn decide(
    operation: Operation,
    request: &Request,
    counters: &mut [Counter],
    penalty: &mut Penalty,
    now: Time,
) -> Decision {
    let limits = &request.limits()[..counters.len()];
    change(
        limits,
        counters,
        #[inline(always)]
        |counter, limit| counter.follow(limit),
    );
    match operation {
        Operation::Charge => change(limits, counters, |counter, limit| {
            counter.add(limit, request.cost_on(limit))
        }),
        Operation::Refund => change(limits, counters, |counter, limit| {
            counter.refund(limit, request.cost_on(limit))
        }),
        Operation::Hit | Operation::Peek => {}
    }

    // A charge or a refund answers as a plain peek would.
    let asks = matches!(operation, Operation::Hit | Operation::Peek);
    let max_wait_ms = request.max_wait_ms().filter(|_| asks);
    let (mut wait, mut slowest, mut hold_ms) = (Wait::NONE, 0, 0);
    for (index, (limit, counter)) in limits.iter().zip(&*counters).enumerate() {
        let cost = if asks { request.cost_on(limit) } else { 1 };
        let (its_wait, its_hold_ms) = match limit.capacity() {
            capacity if cost > capacity => (Wait::NEVER, 0),
            0 => (Wait::NONE, 0),
            _ => counter.wait_and_hold(limit, cost, max_wait_ms),
        };
        if its_wait > wait {
            (wait, slowest) = (its_wait, index);
        }
        hold_ms = hold_ms.max(its_hold_ms);
    }

    let allowed = wait == Wait::NONE;
    if operation == Operation::Hit && !penalty.is_banned(now) {
        if allowed {
            change(
                limits,
                counters,
                #[inline(always)]
                |counter, limit| counter.add(limit, request.cost_on(limit)),
            );
        } else if let Some(policy) = request.ban() {
            penalty.strike(policy, now);
        }
    }
    if penalty.is_banned(now) {
        let reset_ms = now.ms_until(penalty.banned_until);
        let wait = wait.max(Wait::from_ms(reset_ms));
        return Decision {
            allowed: false,
            limit: limits[0].capacity(),
            remaining: 0,
            wait,
            reset_ms,
            which: None,
        };
    }
    if !allowed {
        return report(limits, counters, slowest, false, wait);
    }
    let tightness = |decision: &Decision| (Reverse(decision.remaining), decision.reset_ms);
    let mut tightest = report(limits, counters, 0, true, Wait::from_ms(hold_ms));
    for index in 1..limits.len() {
        let other = report(limits, counters, index, true, tightest.wait);
        if tightness(&other) > tightness(&tightest) {
            tightest = other;
        }
    }
    tightest
}

/// Changes each counter, except that a limit of 0 never changes its own.
#[inline(always)]
fn change(limits: &[Limit], counters: &mut [Counter], apply: impl Fn(&mut Counter, &Limit)) {
    for (limit, counter) in limits.iter().zip(counters) {
        if limit.count() > 0 {
            apply(counter, limit);
        }
    }
}

#[inline(always)]
fn report(
    limits: &[Limit],
    counters: &[Counter],
    index: usize,
    allowed: bool,
    wait: Wait,
) -> Decision {
    let (limit, counter) = (limits[index].capacity(), &counters[index]);
    let (remaining, reset_ms) = match limit {
        0 => (0, 0),
        _ => (limit.saturating_sub(counter.used()), counter.reset_ms()),
    };
    Decision {
        allowed,
        limit,
        remaining,
        wait,
        reset_ms,
        which: Some(index as u8),
    }
}
