//! A store adds shards as it grows, while it is in use.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tollgate_core::{Operation, Request, Time};
use tollgate_store::{Clock, Store, Sweeper};

const NOW: Time = Time::from_ms(1);
const LIMIT: u64 = 1_000_000;

fn one_shard(max_bytes: usize) -> Store {
    Store::repeatable(max_bytes, 1, 1, |_| 0)
}

fn request() -> Request {
    Request::new(format!("{LIMIT}/day fixed").parse().unwrap())
}

/// Gives the units in use afterwards.
fn decide(store: &Store, operation: Operation, request: &Request, number: usize) -> u64 {
    let name = format!("key:{number:012}");
    let decision = store.decide(store.key(name.as_bytes()), operation, request, NOW);
    LIMIT - decision.unwrap().remaining
}

fn fill(store: &Store, keys: usize) {
    let request = request();
    for number in 0..keys {
        decide(store, Operation::Hit, &request, number);
    }
}

#[test]
fn no_hit_is_lost_and_no_key_is_miscounted_while_shards_split() {
    const KEYS: usize = 500;
    let store = one_shard(64 << 20);
    fill(&store, KEYS);
    let hit_until_split = |request: Request| {
        let mut rounds = 0;
        while store.shard_count() < 1000 {
            for number in 0..KEYS {
                decide(&store, Operation::Hit, &request, number);
            }
            rounds += 1;
        }
        rounds
    };
    // A request with another key holds its shards in another way.
    let mut two_keys = request();
    let limit = "1000000000/day fixed".parse().unwrap();
    two_keys.push_on_key(b"other", limit).unwrap();
    decide(&store, Operation::Hit, &two_keys, KEYS);

    let rounds: u64 = std::thread::scope(|scope| {
        let plain = scope.spawn(|| hit_until_split(request()));
        let holding = scope.spawn(|| hit_until_split(two_keys));
        scope.spawn(|| {
            while store.shard_count() < 1000 {
                store.add_shard();
                std::thread::sleep(Duration::from_micros(50));
            }
        });
        while store.shard_count() < 1000 {
            assert_eq!(store.stats().keys, KEYS as u64 + 2);
        }
        plain.join().unwrap() + holding.join().unwrap()
    });
    for number in 0..KEYS {
        let used = decide(&store, Operation::Peek, &request(), number);
        assert_eq!(used, 1 + rounds);
    }
}

#[test]
fn a_scan_gives_each_key_once_while_shards_split() {
    let store = Store::repeatable(64 << 20, 8, 1, |_| 0);
    fill(&store, 2000);
    let mut seen = BTreeSet::new();
    for keys in store.scan_all(NOW) {
        for key in keys {
            assert!(seen.insert(key));
        }
        store.add_shard();
    }
    assert_eq!(seen.len(), 2000);
    assert!(store.shard_count() > 16);
}

#[test]
fn the_sweeper_doubles_the_shards_until_they_are_small() {
    let store = Arc::new(one_shard(64 << 20));
    // These take about 1.3 MB.
    fill(&store, 30_000);
    let _sweeper = Sweeper::start(store.clone(), Arc::new(Clock::manual())).unwrap();
    let deadline = Instant::now() + Duration::from_secs(60);
    while store.needs_more_shards() {
        assert!(Instant::now() < deadline);
        std::thread::sleep(Duration::from_millis(10));
    }
    assert_eq!(store.shard_count(), 16);
    assert_eq!(store.scan_all(NOW).flatten().count(), 30_000);
}
