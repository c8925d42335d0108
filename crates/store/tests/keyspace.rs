//! Many keys, long logs and the edges of the numbers.

use tollgate_core::Operation::{Charge, Hit, Peek, Refund};
use tollgate_core::{
    Algorithm, Decision, InvalidLimit, Limit, MAX_AMOUNT, MAX_DRAIN_MS, MAX_USAGE, Operation,
    Request, Time, Window,
};
use tollgate_store::{Chunk, Load, Store};

fn limit(algorithm: Algorithm, count: u64, window_ms: u64) -> Limit {
    Limit::new(algorithm, count, Window::from_millis(window_ms).unwrap()).unwrap()
}

fn run(
    store: &Store,
    operation: Operation,
    key: &str,
    limit: &Limit,
    cost: u64,
    ms: u64,
) -> Decision {
    let request = Request::new(limit.clone().with_units(cost).unwrap());
    store
        .decide(
            store.key(key.as_bytes()),
            operation,
            &request,
            Time::from_ms(ms),
        )
        .unwrap()
}

#[test]
fn keys_keep_their_usage_through_growth_deletion_and_expiry() {
    let store = Store::new(64 << 20);
    let limit_of = |n: u64| {
        limit(
            Algorithm::ALL[n as usize % 5],
            1000,
            if n.is_multiple_of(3) { 10 } else { 86_400_000 },
        )
    };
    let name = |n: u64| format!("{n:0width$}", width = n as usize % 40);
    for round in 0..2 {
        (0..60_000).for_each(|n| _ = run(&store, Hit, &name(n), &limit_of(n), 1 + n % 7, round));
    }
    (0..60_000)
        .step_by(4)
        .for_each(|n| assert!(store.delete(store.key(name(n).as_bytes()), Time(0))));
    let full = store.bytes();
    store.sweep(Time::from_ms(20));
    assert_eq!(
        (store.stats().keys, store.stats().expired),
        (30_000, 15_000)
    );
    assert!(store.bytes() < full * 3 / 4);
    for n in 0..60_000 {
        let used = if n % 3 == 0 || n % 4 == 0 {
            0
        } else {
            2 * (1 + n % 7)
        };
        assert_eq!(
            run(&store, Peek, &name(n), &limit_of(n), 1, 20).remaining,
            1000 - used,
            "key {n}"
        );
    }
}

#[test]
fn a_key_with_one_counter_takes_under_58_bytes() {
    for algorithm in Algorithm::ALL {
        let store = Store::new(16 << 20);
        for n in 1..=200_000 {
            run(
                &store,
                Hit,
                &format!("key:{n:012}"),
                &limit(algorithm, 100, 86_400_000),
                1,
                0,
            );
            assert!(
                n < 50_000 || store.bytes() < 58 * n,
                "{algorithm} at {n} keys"
            );
        }
    }
}

#[test]
fn a_rate_that_does_not_divide_refills_exactly() {
    let store = Store::new(1 << 20);
    let three_a_second = limit(Algorithm::Token, 3, 1000).with_burst(5).unwrap();
    run(&store, Hit, "k", &three_a_second, 5, 0);
    let passed = (1..=100_000)
        .filter(|step| run(&store, Hit, "k", &three_a_second, 1, step * 10).allowed)
        .count();
    assert_eq!(passed, 3000);
}

#[test]
fn a_full_log_moves_its_newest_entry_to_now() {
    let store = Store::new(16 << 20);
    let log = limit(Algorithm::Log, 100_000, 1000);
    (0..65_536).for_each(|_| _ = run(&store, Hit, "k", &log, 1, 0));
    run(&store, Hit, "k", &log, 1, 400);
    run(&store, Hit, "k", &log, 1, 500);
    assert_eq!(
        run(&store, Peek, "k", &log, 1, 999).remaining,
        100_000 - 65_538
    );
    assert_eq!(run(&store, Peek, "k", &log, 1, 1499).remaining, 100_000 - 3);
    assert_eq!(run(&store, Peek, "k", &log, 1, 1500).remaining, 100_000);
}

#[test]
fn debt_stops_at_its_ceiling_and_nothing_wraps() {
    for algorithm in Algorithm::ALL {
        let store = Store::new(1 << 20);
        let large = limit(algorithm, MAX_AMOUNT, 1000);
        (0..20_000).for_each(|_| _ = run(&store, Charge, "k", &large, MAX_AMOUNT, 0));
        assert_eq!(
            store.inspect(store.key(b"k"), Time(0)).counters[0].used,
            MAX_USAGE,
            "{algorithm}"
        );
        (0..999).for_each(|_| assert!(!run(&store, Refund, "k", &large, MAX_AMOUNT, 0).allowed));
        assert_eq!(
            run(&store, Refund, "k", &large, 7, 0).remaining,
            7,
            "{algorithm}"
        );
    }
    let slow = limit(Algorithm::Token, 1, 1000);
    assert_eq!(
        run(&Store::new(1 << 20), Charge, "k", &slow, MAX_AMOUNT, 0).reset_ms,
        MAX_DRAIN_MS
    );
}

#[test]
fn a_key_holds_1024_live_counters_and_no_more() {
    let store = Store::new(16 << 20);
    let nth = |n: u64| {
        limit(Algorithm::Log, 5, 1000 + n)
            .with_name([b'x'; 64])
            .unwrap()
    };
    (0..1024).for_each(|n| assert!(run(&store, Hit, "k", &nth(n), 1, 0).allowed));
    let mut request = Request::new(nth(5));
    request.push(nth(1024)).unwrap();
    assert_eq!(
        store.decide(store.key(b"k"), Hit, &request, Time(0)),
        Err(InvalidLimit::TooManyCounters)
    );
    assert_eq!(
        run(&store, Hit, "k", &nth(5), 1, 0).remaining,
        3,
        "the refusal charged nothing"
    );
    assert!(
        run(&store, Hit, "k", &nth(1024), 1, 1000).allowed,
        "an expired counter makes room"
    );
}

#[test]
fn a_thread_that_read_the_clock_earlier_does_not_turn_time_back() {
    let store = Store::new(1 << 20);
    for algorithm in Algorithm::ALL {
        run(&store, Hit, "k", &limit(algorithm, 2, 1000), 1, 1000);
        assert_eq!(
            run(&store, Hit, "k", &limit(algorithm, 2, 1000), 1, 999).remaining,
            0
        );
        assert!(!run(&store, Hit, "k", &limit(algorithm, 2, 1000), 1, 1001).allowed);
    }
}

#[test]
fn a_ban_that_is_alone_in_its_shard_outlasts_large_keys_in_the_others() {
    let log = limit(Algorithm::Log, 99_999, 1000);
    // Each store has its own seed, and so its own placement.
    for _ in 0..10 {
        let store = Store::new(1 << 20);
        store.ban(store.key(b"banned"), 1000, Time(0)).unwrap();
        (0..200_000).for_each(|n| _ = run(&store, Hit, &(n / 20_000).to_string(), &log, 2, 0));
        assert!(store.stats().evicted > 0 && store.bytes() <= 1 << 20);
        assert!(store.ttl_ms(store.key(b"banned"), Time(0)).is_some());
    }
}

#[test]
fn a_merge_leaves_a_full_key_room_for_its_ban() {
    let [store, other, follower] = [(); 3].map(|()| Store::new(1 << 18));
    let copy = |from: &Store, to: &Store, load| {
        let mut chunk = Vec::new();
        from.save_shard(0, Time(0), &mut chunk);
        to.load(Chunk::parse(&chunk).unwrap(), Time(0), load, |_| true)
            .unwrap();
    };
    let nth = |n: u64| limit(Algorithm::Fixed, 5, 1000 + n);
    (0..1026).for_each(|n| {
        _ = run(
            if n < 1024 { &store } else { &other },
            Hit,
            "k",
            &nth(n),
            1,
            0,
        )
    });
    other.ban(other.key(b"k"), 500, Time(0)).unwrap();
    copy(&other, &store, Load::Merge);
    copy(&store, &follower, Load::Replace);
    let report = follower.inspect(follower.key(b"k"), Time(0));
    assert_eq!(
        (report.counters.len(), report.penalty.banned_until),
        (1024, Time::from_ms(500))
    );
}
