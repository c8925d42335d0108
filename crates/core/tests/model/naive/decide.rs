//! The model of `RL.HIT`, `RL.PEEK`, `RL.CHARGE` and `RL.REFUND`, on one key or several.

use std::cmp::Reverse;

use tollgate_core::{Decision, FullDecision, LimitStatus, Operation, Request, Time, Wait};

use super::entry::Entry;
use super::key::ModelKey;
use super::search::Micros;

/// The names of a script's keys. Their models are kept in the same order.
pub(crate) const KEY_NAMES: [&[u8]; 3] = [b"key", b"another key", b"key:000000000042"];

/// The index of the key that each of a request's limits is on.
pub(crate) fn keys_of_limits(first_key: usize, request: &Request) -> Vec<usize> {
    let key_of = |index| match request.other_key_of(index) {
        Some(other) => KEY_NAMES.iter().position(|name| *name == other).unwrap(),
        None => first_key,
    };
    (0..request.limits().len()).map(key_of).collect()
}

pub(crate) fn decide(
    models: &mut [ModelKey],
    first_key: usize,
    operation: Operation,
    request: &Request,
    now: Time,
) -> FullDecision {
    let now = Micros::from(now.0);
    let keys = keys_of_limits(first_key, request);
    let mut entries = Vec::new();
    for (&key, limit) in keys.iter().zip(request.limits()) {
        let mut entry = models[key].copy_entry(limit);
        prepare(&mut entry, operation, request.cost_on(limit), now);
        entries.push(entry);
    }

    if operation == Operation::Hit
        && let Some(id) = request.id()
        && let Some(hold_ms) = keys
            .iter()
            .filter_map(|&key| models[key].hold_left_ms(id, now))
            .max()
    {
        let statuses = entries.iter().map(|entry| entry.status(Wait::NONE, now));
        return report(statuses.collect(), hold_ms, 0);
    }

    let mut waits = Vec::new();
    let mut hold_ms = 0;
    for Entry { limit, counter } in &entries {
        waits.push(match operation {
            Operation::Hit | Operation::Peek => {
                counter.wait(limit, request.cost_on(limit), request.max_wait_ms(), now)
            }
            Operation::Charge | Operation::Refund => counter.wait(limit, 1, None, now),
        });
        hold_ms = hold_ms.max(counter.hold_ms(limit, now));
    }

    if operation == Operation::Hit && longest_ban_ms(models, &keys, now) == 0 {
        if waits.iter().all(|wait| *wait == Wait::NONE) {
            for (&key, Entry { limit, counter }) in keys.iter().zip(&mut entries) {
                let holder = models[key].reserve(request, limit, hold_ms, now);
                counter.add(limit, request.cost_on(limit).into(), holder, now);
            }
        } else if let Some(policy) = request.ban() {
            models[first_key].strike(policy, now);
        }
    }

    let mut statuses = Vec::new();
    for (index, entry) in entries.into_iter().enumerate() {
        statuses.push(entry.status(waits[index], now));
        if operation != Operation::Peek {
            models[keys[index]].put_entry(entry);
        }
    }
    report(statuses, hold_ms, longest_ban_ms(models, &keys, now))
}

/// Does what needs no room: sets a bucket's rate, and charges or refunds.
fn prepare(entry: &mut Entry, operation: Operation, cost: u64, now: Micros) {
    if !entry.is_changeable() {
        return;
    }
    let Entry { limit, counter } = entry;
    counter.set_rate(limit, now);
    match operation {
        Operation::Charge => counter.add(limit, cost.into(), None, now),
        Operation::Refund => counter.refund(limit, cost.into(), now),
        Operation::Hit | Operation::Peek => {}
    }
}

fn longest_ban_ms(models: &[ModelKey], keys: &[usize], now: Micros) -> u64 {
    let bans = keys.iter().map(|&key| models[key].ban_ms(now));
    bans.max().unwrap()
}

fn report(statuses: Vec<LimitStatus>, hold_ms: u64, ban_ms: u64) -> FullDecision {
    let indexes = 0..statuses.len();
    let wait = statuses.iter().map(|status| status.wait).max().unwrap();
    let about = |index: usize, allowed, wait| Decision {
        allowed,
        limit: statuses[index].capacity,
        remaining: statuses[index].remaining,
        wait,
        reset_ms: statuses[index].reset_ms,
        which: Some(index as u8),
    };
    let decision = if ban_ms > 0 {
        Decision {
            allowed: false,
            limit: statuses[0].capacity,
            remaining: 0,
            wait: wait.max(Wait::from_ms(ban_ms)),
            reset_ms: ban_ms,
            which: None,
        }
    } else if wait == Wait::NONE {
        let tightest = indexes
            .min_by_key(|&index| (statuses[index].remaining, Reverse(statuses[index].reset_ms)));
        about(tightest.unwrap(), true, Wait::from_ms(hold_ms))
    } else {
        let slowest = indexes.min_by_key(|&index| Reverse(statuses[index].wait));
        about(slowest.unwrap(), false, wait)
    };
    FullDecision {
        decision,
        limits: statuses.into_iter().collect(),
    }
}
