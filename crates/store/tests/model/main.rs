//! The store and the algorithms, against a naive model of the manual.

mod naive;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use tollgate_core::{
    Algorithm, BanPolicy, Limit, MAX_AMOUNT, MAX_DURATION_MS, Operation, Request, Time, Window,
};
use tollgate_store::Store;

use crate::naive::Model;

#[derive(Clone, Debug)]
enum Step {
    Decide(Operation, Request),
    Ban(u64),
    Unban,
    Reset,
    Sweep,
}

fn amount() -> impl Strategy<Value = u64> {
    prop_oneof![12 => 0..12_u64, 1 => select(vec![1500, u32::MAX.into(), 1 << 32, MAX_AMOUNT - 1, MAX_AMOUNT])]
}

fn limit() -> impl Strategy<Value = Limit> {
    let window = select(vec![1, 7, 1000, 1000, 1000, 1000, MAX_DURATION_MS]);
    let options = (
        prop::option::weighted(0.3, amount()),
        prop::option::weighted(0.1, amount()),
        0..8_u8,
    );
    (select(&Algorithm::ALL[..]), amount(), window, options).prop_map(
        |(algorithm, count, window, (burst, units, name))| {
            let mut limit =
                Limit::new(algorithm, count, Window::from_millis(window).unwrap()).unwrap();
            limit = burst
                .and_then(|burst| limit.clone().with_burst(burst).ok())
                .unwrap_or(limit);
            limit = units
                .map(|units| limit.clone().with_units(units).unwrap())
                .unwrap_or(limit);
            if name < 2 {
                limit.with_name([name; 5]).unwrap()
            } else {
                limit
            }
        },
    )
}

/// A few limits that a case keeps coming back to, or its counters would seldom fill.
fn request(favourites: Vec<Limit>) -> impl Strategy<Value = Request> {
    let limits = prop::collection::vec(prop_oneof![5 => select(favourites), 1 => limit()], 1..4);
    let cost = prop_oneof![3 => Just(1), 2 => amount()];
    let ban = prop::option::weighted(0.15, (1..4_u64, 1..2000_u64, 1..500_u64));
    (limits, cost, prop::option::of(0..1000_u64), ban).prop_map(|(limits, cost, max_wait, ban)| {
        let mut request = Request::new(limits[0].clone());
        // A repeated counter and a MAXWAIT without a queue are refused, and so left out.
        limits.into_iter().for_each(|limit| _ = request.push(limit));
        max_wait
            .into_iter()
            .for_each(|ms| _ = request.set_max_wait_ms(ms));
        request.set_cost(cost).unwrap();
        ban.into_iter().for_each(|(strikes, within, ms)| {
            request.set_ban(BanPolicy::new(strikes, within, ms).unwrap())
        });
        request
    })
}

/// Steps, each after a pause in microseconds.
fn script() -> impl Strategy<Value = Vec<(u64, Step)>> {
    use Operation::{Charge, Hit, Peek, Refund};
    prop::collection::vec(limit(), 1..4).prop_flat_map(|favourites| {
        let operation = select(vec![Hit, Hit, Hit, Hit, Hit, Peek, Charge, Refund]);
        let step = prop_oneof![
            60 => (operation, request(favourites)).prop_map(|(operation, request)| Step::Decide(operation, request)),
            1 => (1..500_u64).prop_map(Step::Ban),
            1 => Just(Step::Unban),
            1 => Just(Step::Reset),
            3 => Just(Step::Sweep),
        ];
        let pause = prop_oneof![
            20 => Just(0),
            20 => 0..3000_u64,
            20 => (0..8_u64).prop_map(|tenths| tenths * 100_000),
            1 => 0..MAX_DURATION_MS * 1000,
        ];
        prop::collection::vec((pause, step), 1..80)
    })
}

fn start() -> impl Strategy<Value = u64> {
    select(vec![
        0,
        1_798_000_000_000_000,
        (1 << 48) * 6 - 2_000_000,
        Time::END.0 - 80 * MAX_DURATION_MS * 1000,
    ])
}

fn config() -> ProptestConfig {
    ProptestConfig {
        cases: 1500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn every_reply_agrees_with_the_model(mut t in start(), script in script()) {
        let (store, mut model) = (Store::new(1 << 18), Model::default());
        let key = store.key(b"key");
        for (pause, step) in script {
            t += pause;
            let (now, t) = (Time(t), u128::from(t));
            match &step {
                Step::Decide(operation, request) => {
                    let decision = store.decide(key, *operation, request, now).unwrap();
                    prop_assert_eq!(decision, model.decide(*operation, request, t), "{:?}", step);
                }
                Step::Ban(ms) => prop_assert_eq!(store.ban(key, *ms, now).unwrap(), model.ban(*ms, t)),
                Step::Unban => prop_assert_eq!(store.unban(key, now), model.unban(t)),
                Step::Reset => prop_assert_eq!(store.reset(key, None, now), model.reset(t)),
                Step::Sweep => {
                    store.sweep(now);
                    prop_assert_eq!(store.stats().keys, u64::from(model.ttl_ms(t).is_some()));
                }
            }
            prop_assert_eq!(store.ttl_ms(key, now), model.ttl_ms(t), "after {:?}", step);
        }
        store.sweep(Time(u64::MAX / 2));
        prop_assert_eq!(store.bytes(), 0, "all memory comes back");
    }

    #[test]
    fn a_denied_hit_passes_after_exactly_its_wait(start in start(), script in script()) {
        let store = Store::new(1 << 18);
        let (key, mut now) = (store.key(b"key"), Time(start));
        for (pause, step) in script {
            let Step::Decide(operation, request) = step else { continue };
            now.0 += pause;
            let decision = store.decide(key, operation, &request, now).unwrap();
            let denied = operation == Operation::Hit && !decision.allowed;
            if let Some(wait_ms) = decision.wait.as_ms().filter(|ms| denied && *ms < 2 * MAX_DURATION_MS) {
                prop_assert!(!store.decide(key, Operation::Peek, &request, now.plus_ms(wait_ms - 1)).unwrap().allowed);
                now = now.plus_ms(wait_ms);
                prop_assert!(store.decide(key, Operation::Hit, &request, now).unwrap().allowed);
            }
        }
    }
}
