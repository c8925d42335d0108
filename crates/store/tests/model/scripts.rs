//! Random scripts of every command, with sweeps, restarts and failovers between them.

use std::collections::HashSet;

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use tollgate_core::Operation::{Charge, Hit, Peek, Refund};
use tollgate_core::{
    ALGORITHMS, Algorithm, Limit, MAX_DURATION_MS, Operation, Request, Time, Window,
};

use crate::action::{Action, Command, Pause, Script, Step, Upkeep};
use crate::naive::calendar::date;
use crate::naive::decide::{KEY_NAMES, keys_of_limits};
use crate::naive::entry::CounterId;
use crate::naive::script::{KEYS, amount, ban_policy, limit_of};

const MAX_STEPS: usize = 120;
const HOUR_MS: u64 = 3_600_000;
const DAY_MS: u64 = 24 * HOUR_MS;
const LONGEST_ID: &str = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";
pub(crate) const IDS: [&str; 6] = ["a", "b", "c", "d", "aa", LONGEST_ID];

pub(crate) const STARTS: [&str; 11] = [
    "first",
    "2026-01-14",
    "2026-01-31",
    "2024-02-29",
    "2190-08-30T09:30Z",
    "2026-03-01T00:00+02:00",
    "2026-01-30T23:00-09:30",
    "2026-01-01T00:00[America/New_York]",
    "2026-07-31T22:00[America/New_York]",
    // On one day a year, the clocks skip the first of these and repeat the second.
    "2026-01-14T02:30[America/New_York]",
    "2026-01-07T01:30[America/New_York]",
];

pub(crate) fn calendar_windows() -> Vec<Window> {
    let mut windows = vec![Window::MONTH, Window::YEAR];
    for ms in [5 * HOUR_MS, DAY_MS, 36 * HOUR_MS, 7 * DAY_MS, 400 * DAY_MS] {
        windows.push(Window::from_millis(ms).unwrap());
    }
    windows
}

/// A script keeps coming back to a few favourite counters, or they would seldom fill.
pub(crate) fn script() -> impl Strategy<Value = Script> {
    let favourite = prop_oneof![8 => short_limit(), 1 => calendar_limit()];
    let favourites = prop_oneof![5 => vec(favourite.clone(), 1..4), 1 => vec(favourite, 10..16)];
    let steps = favourites.prop_ind_flat_map(|favourites| vec(step(favourites), 1..MAX_STEPS));
    (start(), select(&[1, 4]), steps).prop_map(|(start, shards, steps)| Script {
        start,
        shards,
        steps,
    })
}

fn start() -> impl Strategy<Value = Time> {
    let before_48_bits_wrap = (1 << 48) * 6 - 2_000_000;
    let starts = [
        before_48_bits_wrap,
        date(2027, 1, 31),
        date(2027, 3, 13),
        date(2027, 11, 6),
        date(2028, 2, 29),
    ];
    select(starts.map(|micros| Time(micros as u64)).to_vec())
}

fn step(favourites: Vec<Limit>) -> impl Strategy<Value = Step> {
    let key = prop_oneof![4 => Just(0), 1 => 1..KEYS];
    let action = prop_oneof![
        5 => command(favourites).prop_map(Action::Command),
        1 => upkeep().prop_map(Action::Upkeep),
    ];
    let step = (pause(), key, action).prop_map(|(pause, key, action)| Step { pause, key, action });
    step.prop_filter("it names a counter twice", |step| !repeats_a_counter(step))
}

/// A request cannot tell by itself that another of its keys is its first.
fn repeats_a_counter(step: &Step) -> bool {
    let Action::Command(Command::Decide(_, request)) = &step.action else {
        return false;
    };
    let keys = keys_of_limits(step.key, request);
    let counters = request.limits().iter().map(CounterId::of);
    let distinct: HashSet<_> = keys.iter().zip(counters).collect();
    distinct.len() < keys.len()
}

fn pause() -> impl Strategy<Value = Pause> {
    prop_oneof![
        50 => Just(Pause::Micros(0)),
        10 => (0..3000_u64).prop_map(Pause::Micros),
        25 => (1..4_u64).prop_map(|tenths| Pause::Micros(tenths * 100_000)),
        1 => (0..2 * DAY_MS * 1000).prop_map(Pause::Micros),
        3 => select(&[0, 1, 1000]).prop_map(|early_micros| Pause::UntilExpiry { early_micros }),
    ]
}

fn upkeep() -> impl Strategy<Value = Upkeep> {
    prop_oneof![
        3 => Just(Upkeep::Sweep),
        3 => Just(Upkeep::SweepReplica),
        3 => Just(Upkeep::Split),
        2 => Just(Upkeep::SplitReplica),
        10 => Just(Upkeep::Replicate),
        3 => Just(Upkeep::ReplicateSlowly),
        1 => Just(Upkeep::Copy),
        2 => Just(Upkeep::Failover),
        1 => Just(Upkeep::Restart),
        1 => Just(Upkeep::RestartByMerge),
        1 => Just(Upkeep::MergeOwnKeys),
    ]
}

fn command(favourites: Vec<Limit>) -> impl Strategy<Value = Command> {
    let limit = prop_oneof![
        10 => select(favourites.clone()),
        3 => select(favourites).prop_flat_map(limit_on_same_counter),
        1 => short_limit(),
    ];
    let limit = limit.boxed();
    let true_costs = option::weighted(0.8, request_on_one_key(limit.clone()));
    let increment = select(&[1, 1, -3, i64::MAX, i64::MIN]);
    prop_oneof![
        70 => hit(limit.clone()).prop_map(|request| Command::Decide(Hit, request)),
        6 => request(limit.clone()).prop_map(|request| Command::Decide(Peek, request)),
        4 => adjustment(Charge, limit.clone()),
        8 => adjustment(Refund, limit),
        16 => (select(&IDS), true_costs).prop_map(|(id, costs)| Command::Settle(id, costs)),
        16 => select(&IDS).prop_map(Command::Cancel),
        10 => (select(&IDS), duration_ms()).prop_map(|(id, ms)| Command::Renew(id, ms)),
        1 => (1..500_u64).prop_map(Command::Ban),
        1 => Just(Command::Unban),
        3 => option::of(select(&["first", "other"])).prop_map(Command::Reset),
        2 => Just(Command::Delete),
        2 => increment.prop_map(Command::Increment),
        3 => option::weighted(0.8, 0..300_u64).prop_map(Command::Expire),
    ]
}

fn hit(limit: BoxedStrategy<Limit>) -> impl Strategy<Value = Request> {
    let keep_ms = option::of(duration_ms());
    let ban = option::weighted(0.05, ban_policy());
    let fields = (
        request(limit),
        select(&IDS),
        prop::bool::weighted(0.6),
        keep_ms,
        ban,
    );
    fields.prop_map(|(mut request, id, wants_id, keep_ms, ban)| {
        if wants_id || request.limits().iter().any(is_concurrent) {
            request.set_id(id.as_bytes()).unwrap();
            if let Some(ms) = keep_ms {
                request.set_keep_ms(ms).unwrap();
            }
        }
        if let Some(ban) = ban
            && request.other_keys().len() == 0
        {
            request.set_ban(ban);
        }
        request
    })
}

fn adjustment(operation: Operation, limit: BoxedStrategy<Limit>) -> impl Strategy<Value = Command> {
    request_on_one_key(limit).prop_map(move |request| {
        if request.limits().iter().any(is_concurrent) {
            Command::Decide(Peek, request)
        } else {
            Command::Decide(operation, request)
        }
    })
}

fn request(limit: BoxedStrategy<Limit>) -> impl Strategy<Value = Request> {
    let other_limits = option::weighted(0.25, vec((0..KEYS, limit.clone()), 1..4));
    let max_wait_ms = option::weighted(0.3, 0..1000_u64);
    let fields = (
        request_on_one_key(limit),
        other_limits,
        max_wait_ms,
        any::<bool>(),
    );
    fields.prop_map(|(mut request, other_limits, max_wait_ms, wants_all)| {
        // What the request refuses is left out.
        for (key, limit) in other_limits.unwrap_or_default() {
            let _ = request.push_on_key(KEY_NAMES[key], limit);
        }
        if let Some(ms) = max_wait_ms {
            let _ = request.set_max_wait_ms(ms);
        }
        if wants_all {
            request.set_wants_all();
        }
        request
    })
}

fn request_on_one_key(limit: BoxedStrategy<Limit>) -> impl Strategy<Value = Request> {
    let cost = prop_oneof![4 => Just(1), 3 => 0..5_u64, 1 => amount()];
    (vec(limit, 1..4), cost).prop_map(|(limits, cost)| {
        let mut request = Request::new(limits[0].clone());
        for limit in &limits[1..] {
            // A repeated counter is refused, and so left out.
            let _ = request.push(limit.clone());
        }
        request.set_cost(cost).unwrap();
        request
    })
}

fn duration_ms() -> impl Strategy<Value = u64> + Clone {
    select(&[1, 7, 300, 500, 1000, 5000, 5000, 100_000, MAX_DURATION_MS])
}

fn short_limit() -> BoxedStrategy<Limit> {
    let window = duration_ms().prop_map(|ms| Window::from_millis(ms).unwrap());
    let limit = limit_of(select(&ALGORITHMS), window, count());
    (limit, option::of(select(&STARTS)))
        .prop_map(with_any_start)
        .boxed()
}

fn calendar_limit() -> BoxedStrategy<Limit> {
    let limit = limit_of(Just(Algorithm::Fixed), select(calendar_windows()), count());
    (limit, option::weighted(0.8, select(&STARTS)))
        .prop_map(with_any_start)
        .boxed()
}

/// A limit with another count, and another lease or start if it takes one.
fn limit_on_same_counter(limit: Limit) -> impl Strategy<Value = Limit> {
    let fields = (count(), duration_ms(), option::of(select(&STARTS)));
    fields.prop_map(move |(count, lease_ms, start)| {
        let mut window = limit.window();
        if is_concurrent(&limit) {
            window = Window::from_millis(lease_ms).unwrap();
        }
        let mut other = Limit::new(limit.algorithm(), count, window).unwrap();
        if !limit.name().is_empty() {
            other = other.with_name(limit.name()).unwrap();
        }
        with_any_start((other, start))
    })
}

fn with_any_start((limit, start): (Limit, Option<&str>)) -> Limit {
    match start {
        Some(start) if limit.algorithm() == Algorithm::Fixed => {
            limit.with_start(start.parse().unwrap()).unwrap()
        }
        _ => limit,
    }
}

/// Usually large enough for several reservations at once.
fn count() -> impl Strategy<Value = u64> {
    prop_oneof![2 => 5..40_u64, 1 => amount()]
}

fn is_concurrent(limit: &Limit) -> bool {
    limit.algorithm() == Algorithm::Concurrent
}
