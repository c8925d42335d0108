//! Decides one request on one key: several limits, all or nothing, under a possible ban.

use arrayvec::ArrayVec;

use crate::steps::{adjust, commit, judge, status_of, sum_up};
use crate::{Counter, Decision, Entries, MAX_LIMITS, Operation, Penalty, Request, Time, Wait};

/// Applies `request` to its `counters`, which are in the order of its limits and built for `now`.
///
/// Every operation sets a bucket to the rate of its limit, even a peek. So after a peek, the caller
/// must keep the states that it had before.
pub fn decide<E: Entries>(
    operation: Operation,
    request: &Request,
    counters: &mut [Counter<E>],
    penalty: &mut Penalty,
    now: Time,
) -> Decision {
    let limits = request.limits();
    let mut waits = ArrayVec::<Wait, MAX_LIMITS>::new();
    let mut hold_ms = 0;
    for (limit, counter) in limits.iter().zip(&mut *counters) {
        let judgement = match operation {
            Operation::Hit | Operation::Peek => judge(request, limit, counter),
            Operation::Charge | Operation::Refund => adjust(operation, request, limit, counter),
        };
        waits.push(judgement.wait);
        hold_ms = hold_ms.max(judgement.hold_ms);
    }

    if operation == Operation::Hit && !penalty.is_banned(now) {
        if waits.iter().all(|wait| *wait == Wait::NONE) {
            for (limit, counter) in limits.iter().zip(&mut *counters) {
                commit(request, limit, counter, request.cost_on(limit));
            }
        } else if let Some(policy) = request.ban() {
            penalty.strike(policy, now);
        }
    }

    let mut statuses = ArrayVec::<_, MAX_LIMITS>::new();
    for ((limit, counter), wait) in limits.iter().zip(&*counters).zip(waits) {
        statuses.push(status_of(limit, counter, wait));
    }
    sum_up(&statuses, hold_ms, now.ms_until(penalty.banned_until))
}
