//! An owner's changes, loaded by a replica, in each format.

use fastrand::Rng;
use tollgate_core::Operation::{Charge, Hit, Peek, Refund};
use tollgate_core::{
    ALGORITHMS, Algorithm, BanPolicy, Limit, MAX_COUNTERS, Operation, Request, Time, Window,
};
use tollgate_store::ChangeFormat::{V1, V2};
use tollgate_store::{ChangeFormat, Chunk, InvalidChunk, KeyReport, LoadMode, Review, Store};

use crate::chunks::Chunks;

const HOUR_MS: u64 = 3_600_000;
const KEY: &[u8] = b"k";
const KEYS: [&[u8]; 3] = [KEY, b"second", b"third"];

fn new_store() -> Store {
    Store::repeatable(64 << 20, 1, 1, |_| 0)
}

fn limit(algorithm: Algorithm, window_ms: u64) -> Limit {
    Limit::new(algorithm, 100_000, Window::from_millis(window_ms).unwrap()).unwrap()
}

fn log() -> Limit {
    limit(Algorithm::Log, HOUR_MS)
}

fn counter(n: usize) -> Limit {
    limit(Algorithm::Fixed, HOUR_MS)
        .with_name(n.to_string())
        .unwrap()
}

/// All that a key holds, in an order that does not depend on its history.
fn contents(store: &Store, key: &[u8], now: Time) -> KeyReport {
    let mut report = store.inspect(store.key(key), now);
    report
        .counters
        .sort_by_cached_key(|counter| format!("{counter:?}"));
    report
}

struct Pair {
    owner: Store,
    replica: Store,
    now: Time,
}

impl Pair {
    fn new() -> Pair {
        Pair {
            owner: new_store(),
            replica: new_store(),
            now: Time(0),
        }
    }

    /// `KEY` has a log and some counters, and the replica is up to date.
    fn with_key(log_entries: usize, counters: usize) -> Pair {
        let pair = Pair::new();
        for _ in 0..log_entries {
            pair.decide(Hit, log());
        }
        for n in 0..counters {
            pair.decide(Hit, counter(n));
        }
        pair.replicate(V2);
        pair
    }

    fn decide(&self, operation: Operation, limit: Limit) {
        let request = Request::new(limit);
        self.owner
            .decide(self.owner.key(KEY), operation, &request, self.now)
            .unwrap();
    }

    fn drain(&self, format: ChangeFormat) -> Vec<Vec<u8>> {
        let mut sink = Chunks::new(format);
        self.owner.drain_changes(self.now, &mut sink);
        sink.chunks
    }

    fn load(&self, chunk: &[u8], mode: LoadMode) -> Result<(), InvalidChunk> {
        self.replica
            .load(Chunk::parse(chunk)?, self.now, mode, |_| true)
    }

    /// Returns the number of bytes sent.
    fn replicate(&self, format: ChangeFormat) -> usize {
        let chunks = self.drain(format);
        for chunk in &chunks {
            self.load(chunk, LoadMode::Replace).unwrap();
        }
        chunks.concat().len()
    }

    fn copy(&self) {
        let mut changes = Chunks::new(V2);
        let mut copy = Chunks::new(V2);
        self.owner.copy_shard(0, self.now, &mut changes, &mut copy);
        for chunk in changes.chunks.iter().chain(&copy.chunks) {
            self.load(chunk, LoadMode::Replace).unwrap();
        }
    }

    fn review_replica(&self, review: Review) {
        self.replica.review(0, |_, _| review);
    }

    fn drop_stale_keys(&self) {
        self.replica.review(
            0,
            |_, is_stale| if is_stale { Review::Drop } else { Review::Keep },
        );
    }

    fn is_equal(&self) -> bool {
        KEYS.iter().all(|key| {
            contents(&self.owner, key, self.now) == contents(&self.replica, key, self.now)
        })
    }

    fn run_random_commands(&mut self, rng: &mut Rng) {
        for _ in 0..rng.choice([1, 1, 2, 5, 40]).unwrap() {
            self.now.0 += rng.choice([0, 1, 900, 30_000]).unwrap();
            let key = self.owner.key(KEYS[rng.usize(..5).saturating_sub(2)]);
            let name = rng.u8(..4).to_string();
            match rng.u8(..200) {
                0 => drop(self.owner.delete(key, self.now)),
                1 => drop(self.owner.reset(key, None, self.now)),
                2..6 => drop(self.owner.reset(key, Some(name.as_bytes()), self.now)),
                6..9 => drop(self.owner.ban(key, rng.u64(1..40), self.now)),
                9..12 => drop(self.owner.unban(key, self.now)),
                12..15 => self.owner.sweep(self.now),
                15..18 => self.replica.sweep(self.now),
                _ => {
                    let operation = rng.choice([Hit, Hit, Hit, Charge, Refund, Peek]).unwrap();
                    self.owner
                        .decide(key, operation, &random_request(rng), self.now)
                        .unwrap();
                }
            }
        }
    }

    /// Compares the two as time passes, which shows when each entry of a log expires.
    fn assert_equal_to_the_end(&mut self, seed: u64) {
        for _ in 0..100 {
            assert!(self.is_equal(), "seed {seed}");
            self.now = self.now.plus_ms(41);
        }
        self.replica
            .sweep(self.now.plus_ms(1000 * 24 * 365 * HOUR_MS));
        assert_eq!(self.replica.bytes(), 0, "seed {seed} leaks");
    }
}

fn random_request(rng: &mut Rng) -> Request {
    let mut request = Request::new(random_limit(rng));
    if rng.u8(..4) == 0 {
        // A repeated counter is refused, and so left out.
        let _ = request.push(random_limit(rng));
    }
    request
        .set_cost(rng.choice([0, 1, 1, 1, 1, 1, 2, 3, 7, 1 << 33]).unwrap())
        .unwrap();
    if rng.u8(..10) == 0 {
        request.set_ban(BanPolicy::new(2, 500, 20).unwrap());
    }
    request
}

fn random_limit(rng: &mut Rng) -> Limit {
    if rng.bool() {
        return limit(Algorithm::Log, 2000);
    }
    let limit = limit(
        *rng.choice(&ALGORITHMS[..5]).unwrap(),
        rng.choice([50, 2000]).unwrap(),
    );
    limit.with_name(rng.u8(..4).to_string()).unwrap()
}

#[test]
fn a_replica_equals_its_owner_in_either_format_and_as_the_format_changes() {
    for seed in 0..90 {
        let mut rng = Rng::with_seed(seed);
        let formats = [[V1, V1], [V2, V2], [V1, V2]][seed as usize % 3];
        let mut pair = Pair::new();
        for _ in 0..100 {
            pair.run_random_commands(&mut rng);
            pair.replicate(rng.choice(formats).unwrap());
            assert!(pair.is_equal(), "seed {seed}");
        }
        pair.assert_equal_to_the_end(seed);
    }
}

#[test]
fn a_full_copy_mends_a_replica_that_has_missed_changes() {
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let mut pair = Pair::new();
        for _ in 0..100 {
            pair.run_random_commands(&mut rng);
            match rng.u8(..20) {
                0 => pair.review_replica(Review::Drop),
                1..5 => drop(pair.drain(V2)),
                _ => drop(pair.replicate(V2)),
            }
        }
        pair.review_replica(Review::MarkStale);
        pair.run_random_commands(&mut rng);
        pair.copy();
        pair.run_random_commands(&mut rng);
        pair.replicate(V2);
        pair.drop_stale_keys();
        pair.assert_equal_to_the_end(seed);
    }
}

#[test]
fn a_change_to_a_large_key_takes_few_bytes() {
    let changes: [fn(&Pair); 7] = [
        |pair| pair.decide(Refund, log()),
        |pair| pair.decide(Hit, log()),
        |pair| pair.decide(Hit, counter(0)),
        |pair| pair.decide(Hit, counter(5000)),
        |pair| assert!(pair.owner.ban(pair.owner.key(KEY), 9, pair.now).is_ok()),
        |pair| assert!(pair.owner.unban(pair.owner.key(KEY), pair.now)),
        |pair| {
            assert_eq!(
                pair.owner.reset(pair.owner.key(KEY), Some(b"0"), pair.now),
                1
            )
        },
    ];
    for counters in [1, 1000] {
        let pair = Pair::with_key(50_000, counters);
        for change in changes {
            change(&pair);
            assert!(pair.replicate(V2) < 100);
            assert!(pair.is_equal());
        }
        pair.decide(Refund, log());
        assert!(pair.replicate(V1) > 100_000);
    }
}

#[test]
fn a_promoted_replica_does_not_send_its_logs_again() {
    let promoted = Pair::with_key(50_000, 0).replica;
    let pair = Pair {
        owner: promoted,
        ..Pair::new()
    };
    pair.copy();
    pair.decide(Refund, log());
    assert!(pair.replicate(V2) < 100);
    assert!(pair.is_equal());
}

#[test]
fn a_key_that_the_replica_has_evicted_heals_as_it_changes() {
    let pair = Pair::with_key(200, 100);
    pair.review_replica(Review::Drop);
    let mut bytes = 0;
    for _ in 0..3000 {
        pair.decide(Hit, counter(0));
        bytes += pair.replicate(V2);
    }
    assert!(pair.is_equal());
    assert!(bytes < 3000 * 50);
}

#[test]
fn a_delta_leaves_a_key_stale() {
    let pair = Pair::with_key(0, 100);
    pair.review_replica(Review::MarkStale);
    pair.decide(Hit, counter(0));
    pair.decide(Hit, counter(100));
    pair.replicate(V2);
    pair.drop_stale_keys();
    assert_eq!(pair.replica.stats().keys, 0);
}

#[test]
fn deltas_never_give_a_replica_too_many_counters() {
    let pair = Pair::with_key(0, MAX_COUNTERS);
    pair.decide(Refund, counter(0));
    pair.drain(V2);
    pair.decide(Hit, log());
    pair.replicate(V2);
    let counters = contents(&pair.replica, KEY, pair.now).counters;
    assert_eq!(counters.len(), MAX_COUNTERS);
    assert!(
        counters
            .iter()
            .any(|counter| counter.algorithm == Algorithm::Log)
    );
}

/// A delta with a refunded log, a counter, a removed counter and a ban.
#[rustfmt::skip]
const DELTA: &[u8] = &[
    0,                  // the chunk's time
    0, 0, 1, b'k', 4,   // the marker, the tag, the key, and the number of cells
    // A refunded log: 1 removed, the code, the window, no name, and the capacity.
    3, 1, 5, 128, 221, 219, 1, 0, 128, 140, 6,
    128, 200, 206, 180, 13, 1, 0, 0,    // its TTL, its two numbers, and no entries
    0, 0, 128, 221, 219, 1, 1, b'0', 128, 140, 6,
    128, 200, 206, 180, 13, 2, 0, 0,
    4, 0, 0, 128, 221, 219, 1, 1, b'1',
    1, 232, 7,
];

#[test]
fn the_bytes_of_version_2_stay_the_same() {
    let pair = Pair::with_key(5, 100);
    pair.decide(Refund, log());
    pair.decide(Hit, counter(0));
    pair.decide(Refund, counter(1));
    pair.owner.ban(pair.owner.key(KEY), 1, pair.now).unwrap();
    assert_eq!(pair.drain(V2), [DELTA]);
    pair.load(DELTA, LoadMode::Replace).unwrap();
    assert!(pair.is_equal());
}

#[test]
fn a_snapshot_or_a_merge_refuses_what_is_not_a_whole_key() {
    let pair = Pair::with_key(5, 0);
    pair.decide(Refund, log());
    for bytes in [DELTA, &pair.drain(V2)[0]] {
        assert_eq!(pair.load(bytes, LoadMode::Merge), Err(InvalidChunk));
        let chunk = Chunk::parse(bytes).unwrap().whole_keys_only();
        let loaded = pair
            .replica
            .load(chunk, pair.now, LoadMode::Replace, |_| true);
        assert_eq!(loaded, Err(InvalidChunk));
    }
}

#[test]
fn a_damaged_delta_is_refused_or_leaves_a_key_that_can_be_copied() {
    for index in 0..DELTA.len() {
        for byte in [0, 1, 2, 3, 4, 5, 127, 255] {
            let mut pair = Pair::with_key(5, 10);
            let mut damaged = DELTA.to_vec();
            damaged[index] = byte;
            let _ = pair.load(&damaged, LoadMode::Replace);
            pair.owner = std::mem::replace(&mut pair.replica, new_store());
            pair.copy();
            assert!(pair.is_equal(), "{byte} at {index}");
            pair.owner.sweep(Time(u64::MAX / 2));
            assert_eq!(pair.owner.bytes(), 0);
        }
    }
}
