//! Many keys, long logs and the edges of the numbers.

use tollgate_core::Operation::{Charge, Hit, Peek, Refund};
use tollgate_core::{
    Algorithm, Decision, InvalidLimit, Limit, MAX_AMOUNT, MAX_DRAIN_MS, MAX_USAGE, Operation,
    Request, Time, Window,
};
use tollgate_store::{Chunk, LoadMode, Store};

const RATE_ALGORITHMS: [Algorithm; 5] = [
    Algorithm::Fixed,
    Algorithm::Log,
    Algorithm::Sliding,
    Algorithm::Token,
    Algorithm::Leaky,
];
const MIB: usize = 1 << 20;
const DAY_MS: u64 = 86_400_000;

fn limit(algorithm: Algorithm, count: u64, window_ms: u64) -> Limit {
    Limit::new(algorithm, count, Window::from_millis(window_ms).unwrap()).unwrap()
}

/// One limit on one key of a store.
struct Client<'a> {
    store: &'a Store,
    key: String,
    limit: Limit,
}

impl Client<'_> {
    fn new<'a>(store: &'a Store, key: &str, limit: Limit) -> Client<'a> {
        let key = key.to_owned();
        Client { store, key, limit }
    }

    fn decide(&self, operation: Operation, cost: u64, now_ms: u64) -> Decision {
        let key = self.store.key(self.key.as_bytes());
        let request = Request::new(self.limit.clone().with_units(cost).unwrap());
        let now = Time::from_ms(now_ms);
        self.store.decide(key, operation, &request, now).unwrap()
    }

    fn hit_at(&self, now_ms: u64) -> Decision {
        self.decide(Hit, 1, now_ms)
    }

    fn remaining_at(&self, now_ms: u64) -> u64 {
        self.decide(Peek, 1, now_ms).remaining
    }
}

#[test]
fn keys_keep_their_usage_through_growth_deletion_and_expiry() {
    const KEYS: usize = 60_000;
    let store = Store::new(16 * MIB);
    let expires_soon = |n: usize| n.is_multiple_of(3);
    let is_deleted = |n: usize| n.is_multiple_of(4);
    let cost = |n: usize| 1 + n as u64 % 7;
    let client = |n: usize| {
        let key = format!("{n:0width$}", width = n % 40);
        let window_ms = if expires_soon(n) { 10 } else { DAY_MS };
        Client::new(&store, &key, limit(RATE_ALGORITHMS[n % 5], 1000, window_ms))
    };

    for now_ms in [0, 1] {
        for n in 0..KEYS {
            client(n).decide(Hit, cost(n), now_ms);
        }
    }
    for n in (0..KEYS).filter(|n| is_deleted(*n)) {
        assert!(store.delete(store.key(client(n).key.as_bytes()), Time(0)));
    }
    let bytes_before_sweep = store.bytes();
    store.sweep(Time::from_ms(20));

    assert_eq!(store.stats().keys, 30_000);
    assert_eq!(store.stats().expired, 15_000);
    assert!(store.bytes() < bytes_before_sweep * 3 / 4);
    for n in 0..KEYS {
        let is_gone = expires_soon(n) || is_deleted(n);
        let used = if is_gone { 0 } else { 2 * cost(n) };
        assert_eq!(client(n).remaining_at(20), 1000 - used, "key {n}");
    }
}

#[test]
fn a_key_with_one_counter_takes_under_50_bytes() {
    for algorithm in RATE_ALGORITHMS {
        let store = Store::new(16 * MIB);
        for keys in 1..=200_000 {
            let key = format!("key:{keys:012}");
            Client::new(&store, &key, limit(algorithm, 100, DAY_MS)).hit_at(0);
            if keys >= 50_000 {
                assert!(store.bytes() < 50 * keys, "{algorithm} at {keys} keys");
            }
        }
    }
}

#[test]
fn a_rate_that_does_not_divide_refills_exactly() {
    let store = Store::new(MIB);
    let three_a_second = limit(Algorithm::Token, 3, 1000).with_burst(5).unwrap();
    let client = Client::new(&store, "k", three_a_second);
    client.decide(Hit, 5, 0);
    let mut passed = 0;
    for now_ms in (10..=1_000_000).step_by(10) {
        if client.hit_at(now_ms).allowed {
            passed += 1;
        }
    }
    assert_eq!(passed, 3000);
}

#[test]
fn a_full_log_moves_its_newest_entry_to_now() {
    let store = Store::new(16 * MIB);
    let client = Client::new(&store, "k", limit(Algorithm::Log, 100_000, 1000));
    for _ in 0..65_536 {
        client.hit_at(0);
    }
    client.hit_at(400);
    client.hit_at(500);
    assert_eq!(client.remaining_at(999), 100_000 - 65_538);
    assert_eq!(client.remaining_at(1499), 100_000 - 3);
    assert_eq!(client.remaining_at(1500), 100_000);
}

#[test]
fn debt_stops_at_its_ceiling_and_nothing_wraps() {
    for algorithm in RATE_ALGORITHMS {
        let store = Store::new(MIB);
        let client = Client::new(&store, "k", limit(algorithm, MAX_AMOUNT, 1000));
        for _ in 0..20_000 {
            client.decide(Charge, MAX_AMOUNT, 0);
        }
        let report = store.inspect(store.key(b"k"), Time(0));
        assert_eq!(report.counters[0].used, MAX_USAGE, "{algorithm}");
        for _ in 0..999 {
            assert!(!client.decide(Refund, MAX_AMOUNT, 0).allowed);
        }
        assert_eq!(client.decide(Refund, 7, 0).remaining, 7, "{algorithm}");
    }

    let store = Store::new(MIB);
    let slow = Client::new(&store, "k", limit(Algorithm::Token, 1, 1000));
    assert_eq!(slow.decide(Charge, MAX_AMOUNT, 0).reset_ms, MAX_DRAIN_MS);
}

#[test]
fn a_key_holds_1024_live_counters_and_no_more() {
    let store = Store::new(16 * MIB);
    let nth_limit = |n: u64| {
        limit(Algorithm::Log, 5, 1000 + n)
            .with_name([b'x'; 64])
            .unwrap()
    };
    let nth_client = |n: u64| Client::new(&store, "k", nth_limit(n));
    for n in 0..1024 {
        assert!(nth_client(n).hit_at(0).allowed);
    }

    let mut request = Request::new(nth_limit(5));
    request.push(nth_limit(1024)).unwrap();
    assert_eq!(
        store.decide(store.key(b"k"), Hit, &request, Time(0)),
        Err(InvalidLimit::TooManyCounters)
    );
    assert_eq!(
        nth_client(5).hit_at(0).remaining,
        3,
        "the refusal charged nothing"
    );
    assert!(
        nth_client(1024).hit_at(1000).allowed,
        "an expired counter makes room"
    );
}

#[test]
fn a_thread_that_read_the_clock_earlier_does_not_turn_time_back() {
    let store = Store::new(MIB);
    for algorithm in RATE_ALGORITHMS {
        let client = Client::new(&store, "k", limit(algorithm, 2, 1000));
        client.hit_at(1000);
        assert_eq!(client.hit_at(999).remaining, 0);
        assert!(!client.hit_at(1001).allowed);
    }
}

#[test]
fn a_ban_that_is_alone_in_its_shard_outlasts_large_keys_in_the_others() {
    // Each store has its own seed, and so puts the keys in different shards.
    for _ in 0..10 {
        let store = Store::new(MIB);
        store.ban(store.key(b"banned"), 1000, Time(0)).unwrap();
        for key in 0..10 {
            let client = Client::new(
                &store,
                &key.to_string(),
                limit(Algorithm::Log, 99_999, 1000),
            );
            for _ in 0..20_000 {
                client.decide(Hit, 2, 0);
            }
        }
        assert!(store.stats().evicted > 0);
        assert!(store.bytes() <= MIB);
        assert!(store.ttl_ms(store.key(b"banned"), Time(0)).is_some());
    }
}

fn store_with_one_shard() -> Store {
    Store::repeatable(MIB, 1, 1, |_| 0)
}

fn copy_only_shard(from: &Store, to: &Store, mode: LoadMode) {
    let mut bytes = Vec::new();
    from.save_shard(0, Time(0), &mut bytes);
    let chunk = Chunk::parse(&bytes).unwrap();
    to.load(chunk, Time(0), mode, |_| true).unwrap();
}

#[test]
fn a_merge_leaves_a_full_key_room_for_its_ban() {
    let owner = store_with_one_shard();
    let other = store_with_one_shard();
    let replica = store_with_one_shard();
    let nth_limit = |n: u64| limit(Algorithm::Fixed, 5, 1000 + n);
    for n in 0..1024 {
        Client::new(&owner, "k", nth_limit(n)).hit_at(0);
    }
    for n in 1024..1026 {
        Client::new(&other, "k", nth_limit(n)).hit_at(0);
    }
    other.ban(other.key(b"k"), 500, Time(0)).unwrap();

    copy_only_shard(&other, &owner, LoadMode::Merge);
    copy_only_shard(&owner, &replica, LoadMode::Replace);

    let report = replica.inspect(replica.key(b"k"), Time(0));
    assert_eq!(report.counters.len(), 1024);
    assert_eq!(report.penalty.banned_until, Time::from_ms(500));
}
