//! Scripts of commands on several keys: random ones, and one for each year of the calendar.

use std::fmt::Debug;
use std::ops::Range;

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{RngSeed, TestCaseResult, TestRunner};
use tollgate_core::Operation::{Charge, Hit, Peek, Refund};
use tollgate_core::{
    ALGORITHMS, Algorithm, BanPolicy, Limit, MAX_AMOUNT, MAX_DURATION_MS, Operation, Request, Time,
    Window,
};

use super::calendar::{month_at, month_start, year_start};
use super::decide::KEY_NAMES;

/// The number of keys that a script uses.
pub(crate) const KEYS: usize = KEY_NAMES.len();
const SCRIPTS_PER_SEED: u32 = 25;
const MAX_STEPS: usize = 120;
const DAY_MICROS: u64 = 86_400_000_000;

#[derive(Clone, Debug)]
pub(crate) struct Script {
    pub(crate) start: Time,
    pub(crate) steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub(crate) struct Step {
    /// The time that passes before the action.
    pub(crate) pause: Pause,
    /// Less than [`KEYS`].
    pub(crate) key: usize,
    pub(crate) action: Action,
}

#[derive(Clone, Debug)]
pub(crate) enum Action {
    Decide(Operation, Request),
    Ban {
        duration_ms: u64,
    },
    Unban,
    Reset,
    /// Reclaims what has expired, on every key. It must change no later reply.
    Sweep,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Pause {
    Micros(u64),
    /// Until this many microseconds before the end of the month, unless that time has passed.
    UntilMonthEnd {
        early_micros: u64,
    },
}

impl Pause {
    /// When the pause ends, if it starts at `now`.
    pub(crate) fn end(self, now: Time) -> Time {
        match self {
            Pause::Micros(micros) => Time(now.0 + micros),
            Pause::UntilMonthEnd { early_micros } => {
                let month_end = month_start(month_at(now.0.into()) + 1) as u64;
                now.max(Time(month_end - early_micros))
            }
        }
    }
}

/// Runs `check` on the random scripts of each seed. A script that fails is shrunk and printed.
pub(crate) fn check_random_scripts<S: Debug>(
    seeds: Range<u64>,
    scripts: impl Strategy<Value = S>,
    check: impl Fn(S) -> TestCaseResult,
) {
    for seed in seeds {
        let mut runner = TestRunner::new(ProptestConfig {
            cases: SCRIPTS_PER_SEED,
            rng_seed: RngSeed::Fixed(seed),
            failure_persistence: None,
            max_shrink_iters: 5000,
            ..ProptestConfig::default()
        });
        if let Err(error) = runner.run(&scripts, &check) {
            panic!("seed {seed}: {error}");
        }
    }
}

/// A script for each year that a clock can show. It fills a monthly limit in each month, and is
/// denied in the month's last microsecond.
pub(crate) fn calendar_scripts() -> impl Iterator<Item = Script> {
    let limit = Limit::new(Algorithm::Fixed, 2, Window::MONTH).unwrap();
    let hit_after = |pause| Step {
        pause,
        key: 0,
        action: Action::Decide(Hit, Request::new(limit.clone())),
    };
    let mut steps = vec![hit_after(Pause::Micros(0))];
    for _month in 0..12 {
        steps.push(hit_after(Pause::Micros(27 * DAY_MICROS)));
        steps.push(hit_after(Pause::UntilMonthEnd { early_micros: 1 }));
        steps.push(hit_after(Pause::Micros(1)));
    }
    (1970..2200).map(move |year| Script {
        start: Time(year_start(year) as u64),
        steps: steps.clone(),
    })
}

pub(crate) fn script() -> impl Strategy<Value = Script> {
    let short_windows = (start(), steps(limit().boxed(), short_pause().boxed()));
    let monthly_limit = prop_oneof![2 => limit_of(Just(Algorithm::Fixed), Just(Window::MONTH), amount()), 1 => limit()];
    let months = (
        start_of_any_year(),
        steps(monthly_limit.boxed(), long_pause().boxed()),
    );
    prop_oneof![5 => short_windows, 1 => months].prop_map(|(start, steps)| Script { start, steps })
}

fn start() -> impl Strategy<Value = Time> {
    let epoch = Time(0);
    let december_2026 = Time(1_798_000_000_000_000);
    let before_48_bits_wrap = Time((1 << 48) * 6 - 2_000_000);
    let near_the_end = Time(Time::END.0 - 80 * MAX_DURATION_MS * 1000);
    select(vec![
        epoch,
        december_2026,
        before_48_bits_wrap,
        near_the_end,
    ])
}

fn start_of_any_year() -> impl Strategy<Value = Time> {
    (1970..2150_usize).prop_map(|year| Time(year_start(year) as u64))
}

fn short_pause() -> impl Strategy<Value = Pause> {
    let micros = prop_oneof![
        20 => Just(0),
        20 => 0..3000_u64,
        20 => (0..8_u64).prop_map(|tenths| tenths * 100_000),
        1 => 0..MAX_DURATION_MS * 1000,
    ];
    micros.prop_map(Pause::Micros)
}

fn long_pause() -> impl Strategy<Value = Pause> {
    let early_micros = select(vec![0, 1, 1000, 1001, DAY_MICROS]);
    prop_oneof![
        6 => short_pause(),
        2 => (0..4 * DAY_MICROS).prop_map(Pause::Micros),
        1 => early_micros.prop_map(|early_micros| Pause::UntilMonthEnd { early_micros }),
    ]
}

/// A script keeps coming back to a few favourite limits, or its counters would seldom fill.
fn steps(
    favourite: BoxedStrategy<Limit>,
    pause: BoxedStrategy<Pause>,
) -> impl Strategy<Value = Vec<Step>> {
    vec(favourite, 1..4).prop_flat_map(move |favourites| {
        let key = prop_oneof![2 => Just(0), 1 => 1..KEYS];
        let step = (pause.clone(), key, action(favourites)).prop_map(|(pause, key, action)| Step {
            pause,
            key,
            action,
        });
        vec(step, 1..MAX_STEPS)
    })
}

fn action(favourites: Vec<Limit>) -> impl Strategy<Value = Action> {
    let operation = select(vec![Hit, Hit, Hit, Hit, Hit, Peek, Charge, Refund]);
    let decide = (operation, request(favourites))
        .prop_map(|(operation, request)| Action::Decide(operation, request));
    prop_oneof![
        60 => decide,
        1 => (1..500_u64).prop_map(|duration_ms| Action::Ban { duration_ms }),
        1 => Just(Action::Unban),
        1 => Just(Action::Reset),
        3 => Just(Action::Sweep),
    ]
}

fn request(favourites: Vec<Limit>) -> impl Strategy<Value = Request> {
    let limits = vec(prop_oneof![5 => select(favourites), 1 => limit()], 1..4);
    let cost = prop_oneof![3 => Just(1), 2 => amount()];
    let max_wait_ms = option::of(0..1000_u64);
    let ban = option::weighted(0.15, ban_policy());
    (limits, cost, max_wait_ms, ban).prop_map(|(limits, cost, max_wait_ms, ban)| {
        let mut request = Request::new(limits[0].clone());
        for limit in &limits[1..] {
            // A repeated counter is refused, and so left out.
            let _ = request.push(limit.clone());
        }
        request.set_cost(cost).unwrap();
        if let Some(ms) = max_wait_ms {
            // So is a MAXWAIT with no leaky limit.
            let _ = request.set_max_wait_ms(ms);
        }
        if let Some(ban) = ban {
            request.set_ban(ban);
        }
        request
    })
}

pub(crate) fn ban_policy() -> impl Strategy<Value = BanPolicy> {
    (1..4_u64, 1..2000_u64, 1..500_u64).prop_map(|(strikes, within_ms, duration_ms)| {
        BanPolicy::new(strikes, within_ms, duration_ms).unwrap()
    })
}

fn limit() -> impl Strategy<Value = Limit> {
    let window_ms = select(&[1, 7, 1000, 1000, 1000, 1000, MAX_DURATION_MS]);
    let window = window_ms.prop_map(|ms| Window::from_millis(ms).unwrap());
    // A hit on a `concurrent` limit needs a reservation, which only a store can keep.
    let algorithm = select(&ALGORITHMS).prop_filter("it is concurrent", |algorithm| {
        *algorithm != Algorithm::Concurrent
    });
    limit_of(algorithm, window, amount())
}

pub(crate) fn limit_of(
    algorithm: impl Strategy<Value = Algorithm>,
    window: impl Strategy<Value = Window>,
    count: impl Strategy<Value = u64>,
) -> impl Strategy<Value = Limit> {
    let burst = option::weighted(0.3, amount());
    let units = option::weighted(0.1, amount());
    let name = option::weighted(0.25, select(&["first", "other"]));
    let fields = (algorithm, count, window, burst, units, name);
    fields.prop_map(|(algorithm, count, window, burst, units, name)| {
        let mut limit = Limit::new(algorithm, count, window).unwrap();
        if let Some(burst) = burst
            && let Ok(with_burst) = limit.clone().with_burst(burst)
        {
            limit = with_burst;
        }
        if let Some(units) = units {
            limit = limit.with_units(units).unwrap();
        }
        if let Some(name) = name {
            limit = limit.with_name(name).unwrap();
        }
        limit
    })
}

/// Usually small, and sometimes at the edge of 32 bits or of what is allowed.
pub(crate) fn amount() -> impl Strategy<Value = u64> {
    let large = select(&[1500, u32::MAX as u64, 1 << 32, MAX_AMOUNT - 1, MAX_AMOUNT]);
    prop_oneof![12 => 0..12_u64, 1 => large]
}
