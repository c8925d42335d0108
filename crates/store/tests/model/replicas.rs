//! Reservations on a replica: with another clock, and in great numbers.

use fastrand::Rng;
use tollgate_core::{
    ALGORITHMS, InvalidLimit, Limit, MAX_RESERVATIONS, Operation, Request, Time, Window,
};
use tollgate_store::ChangeFormat::V2;
use tollgate_store::{LoadMode, Store};

use crate::action::{Command, Upkeep};
use crate::keyspace::{run, view};
use crate::pair::{Pair, assert_frees_all_memory, copy, drain, load};

const KEY: &[u8] = b"k";
/// So long that no bucket drains a whole unit during a test.
const WINDOW_MS: u64 = 400 * 86_400_000;
/// The middle of a window.
const START: Time = Time(WINDOW_MS * 1000 * 101 / 2);

/// A request on a counter of each algorithm.
fn on_every_algorithm(cost: u64) -> Request {
    let window = Window::from_millis(WINDOW_MS).unwrap();
    let [first, others @ ..] =
        ALGORITHMS.map(|algorithm| Limit::new(algorithm, 200_000, window).unwrap());
    let mut request = Request::new(first);
    for limit in others {
        request.push(limit).unwrap();
    }
    request.set_cost(cost).unwrap();
    request
}

fn id(number: u64) -> Vec<u8> {
    format!("{number:06}").into_bytes()
}

fn try_reserve(store: &Store, number: u64, cost: u64, now: Time) -> Result<bool, InvalidLimit> {
    let mut request = on_every_algorithm(cost);
    request.set_id(&id(number)).unwrap();
    let decision = store.decide(store.key(KEY), Operation::Hit, &request, now)?;
    Ok(decision.allowed)
}

fn reserve(store: &Store, number: u64, cost: u64, now: Time) {
    assert_eq!(try_reserve(store, number, cost, now), Ok(true));
}

fn cancel(store: &Store, number: u64, now: Time) {
    assert_eq!(store.cancel(store.key(KEY), &id(number), now), Ok(true));
}

fn usage(store: &Store, now: Time) -> Vec<u64> {
    let counters = view(store, KEY, now).counters;
    counters.iter().map(|counter| counter.used).collect()
}

#[test]
fn a_replica_whose_clock_differs_gives_back_and_frees_places() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let pair = Pair::new(1);
        let mut now = START;
        let mut replica_now = Time(0);
        let skew_micros = rng.i64(-5000..=5000);
        // It is never cancelled, so no counter is ever unused.
        reserve(&pair.owner, 0, 50, now);
        let mut live = Vec::new();
        for number in 1..40 {
            now.0 += rng.choice([0, 0, 1, 700, 3000]).unwrap();
            let cost = rng.u64(1..5);
            reserve(&pair.owner, number, cost, now);
            live.push((number, cost));
            if rng.u8(..4) == 0 {
                cancel(
                    &pair.owner,
                    live.swap_remove(rng.usize(..live.len())).0,
                    now,
                );
            }
            let chunks = match rng.u8(..10) {
                0 => copy(&pair.owner, V2, now),
                1..4 if number < 39 => continue,
                _ => drain(&pair.owner, V2, now),
            };
            // Each change takes its own time to arrive.
            let arrival = now.0.strict_add_signed(skew_micros) + rng.u64(..2000);
            replica_now = replica_now.max(Time(arrival));
            load(&pair.replica, &chunks, LoadMode::Replace, replica_now);
        }

        rng.shuffle(&mut live);
        while let Some((number, _)) = live.pop() {
            cancel(&pair.replica, number, replica_now);
            let held: u64 = live.iter().map(|(_, cost)| cost).sum();
            assert_eq!(
                usage(&pair.replica, replica_now),
                [50 + held; 6],
                "seed {seed}"
            );
        }
        assert_frees_all_memory(&pair.replica);
    }
}

#[test]
fn a_key_that_is_swept_before_its_earlier_expiry_is_sent_leaves_the_replica_too() {
    let mut pair = Pair::new(1);
    run(&pair.owner, KEY, &Command::Increment(1), START).unwrap();
    pair.run(Upkeep::Replicate, START);
    run(&pair.owner, KEY, &Command::Expire(Some(1)), START).unwrap();
    let now = START.plus_ms(1);
    pair.run(Upkeep::Sweep, now);
    pair.run(Upkeep::Replicate, now);
    assert_eq!(pair.replica.ttl_ms(pair.replica.key(KEY), now), None);
}

/// Makes each kind of change many times, and returns the median of the bytes sent for each.
///
/// Now and then a key is sent whole, to heal a replica that has evicted it.
fn bytes_of_changes(reservations: u64) -> [usize; 4] {
    let mut pair = Pair::new(1);
    let mut now = START;
    for number in 0..reservations {
        now.0 += 1;
        reserve(&pair.owner, number, 2, now);
    }
    pair.run(Upkeep::Replicate, now);

    let key = pair.owner.key(KEY);
    let mut sizes: [Vec<usize>; 4] = Default::default();
    for number in 0..21 {
        now.0 += 1;
        for (kind, sizes) in sizes.iter_mut().enumerate() {
            match kind {
                0 => reserve(&pair.owner, reservations + number, 2, now),
                1 => assert!(pair.owner.renew(key, &id(number), 1000, now).unwrap()),
                2 => cancel(&pair.owner, number, now),
                _ => {
                    let true_costs = on_every_algorithm(1);
                    let id = id(reservations / 2 + number);
                    assert!(pair.owner.settle(key, &id, Some(&true_costs), now).unwrap());
                }
            }
            let chunks = drain(&pair.owner, V2, now);
            sizes.push(chunks.concat().len());
            load(&pair.replica, &chunks, LoadMode::Replace, now);
        }
    }
    assert_eq!(view(&pair.replica, KEY, now), view(&pair.owner, KEY, now));
    sizes.map(|mut sizes| {
        sizes.sort_unstable();
        sizes[sizes.len() / 2]
    })
}

#[test]
fn the_bytes_of_a_change_do_not_grow_with_a_keys_reservations() {
    let with_few = bytes_of_changes(50);
    let with_many = bytes_of_changes(20_000);
    for (few, many) in with_few.into_iter().zip(with_many) {
        // Larger numbers take a few more bytes.
        assert!(many < few + 50 && many < 600, "{with_few:?} {with_many:?}");
    }
}

#[test]
fn a_full_key_refuses_one_more_reservation_on_its_replica_too() {
    let mut pair = Pair::new(1);
    for number in 0..MAX_RESERVATIONS {
        reserve(&pair.owner, number, 1, Time(START.0 + number));
    }
    let now = Time(START.0 + MAX_RESERVATIONS);
    pair.run(Upkeep::Replicate, now);
    for store in [&pair.owner, &pair.replica] {
        let one_more = try_reserve(store, MAX_RESERVATIONS, 1, now);
        assert_eq!(one_more, Err(InvalidLimit::TooManyReservations));
        assert_eq!(
            try_reserve(store, MAX_RESERVATIONS, 150_000, now),
            Ok(false)
        );
        // A resend needs no room.
        reserve(store, 7, 1, now);
        assert_eq!(usage(store, now), [MAX_RESERVATIONS; 6]);

        // This hit came after as many as a plain log keeps apart.
        cancel(store, 80_000, now);
        assert_eq!(usage(store, now), [MAX_RESERVATIONS - 1; 6]);
        reserve(store, MAX_RESERVATIONS, 1, now);
        assert_frees_all_memory(store);
    }
}
