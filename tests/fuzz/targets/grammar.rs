//! Any arguments are refused in one line, or decided without overflow.
//!
//! Each line of the input is one command. The low two bits of its first byte choose the operation,
//! and the other six how far the clock moves first. The rest is the words after the key.
//! If they start with `SETTLE id`, `CANCEL id` or `RENEW id`, the line is that command instead.

#![no_main]

use tollgate_core::{Algorithm, Limit, Operation, Request, Time, Window, parse_duration_ms};
use tollgate_protocol::{other_keys, parse_request};
use tollgate_store::{Chunk, KeyReport, LoadMode, Store};

/// Small enough for the store to have one shard.
const STORE_BYTES: usize = 1 << 17;
const KEY: &[u8] = b"key";
const OPERATIONS: [Operation; 4] = [
    Operation::Hit,
    Operation::Peek,
    Operation::Charge,
    Operation::Refund,
];

/// Moves on by a power of two. The ten smallest exponents leave the time as it is.
fn advance(now: Time, exponent: u8) -> Time {
    let step = (1 << exponent) >> 10;
    Time((now.0 + step).min(Time::END.0 - 1))
}

/// Returns whether the words are valid.
fn parse(operation: Operation, words: &[&[u8]], request: &mut Request) -> bool {
    // Access checks and routing find the keys this way, before any words are parsed.
    let keys: Vec<_> = other_keys(words.iter().copied()).collect();
    if let Err(error) = parse_request(operation, words.iter().copied(), request) {
        assert!(!error.to_string().contains(['\r', '\n']));
        return false;
    }
    assert!(request.other_keys().eq(keys));
    true
}

fn decide(store: &Store, operation: Operation, request: &Request, now: Time) {
    let key = store.key(KEY);
    if !request.wants_all() {
        if let Ok(decision) = store.decide(key, operation, request, now) {
            assert!(decision.remaining <= decision.limit);
        }
    } else if let Ok(full) = store.decide_all(key, operation, request, now) {
        assert_eq!(full.limits.len(), request.limits().len());
        for status in full.limits {
            assert!(status.remaining <= status.capacity);
        }
    }
}

/// All that a key holds, in an order that does not depend on its history.
fn contents(store: &Store, key: &[u8], now: Time) -> KeyReport {
    let mut report = store.inspect(store.key(key), now);
    report
        .counters
        .sort_by_cached_key(|counter| format!("{counter:?}"));
    report
}

/// Whatever state commands can reach must load again.
fn check_saves_and_loads(store: &Store, now: Time) {
    let mut saved = Vec::new();
    assert_eq!(store.shard_count(), 1);
    store.save_shard(0, now, &mut saved);
    let chunk = Chunk::parse(&saved).unwrap();
    let copy = Store::new(STORE_BYTES);
    copy.load(chunk, now, LoadMode::Replace, |_| true).unwrap();
    if store.stats().evicted == 0 && copy.stats().evicted == 0 {
        for key in store.scan_all(now).flatten() {
            assert_eq!(contents(&copy, &key, now), contents(store, &key, now));
        }
    }
}

libfuzzer_sys::fuzz_target!(|script: &[u8]| {
    let store = Store::new(STORE_BYTES);
    let mut now = Time(0);
    let mut request = Request::new(Limit::new(Algorithm::Fixed, 1, Window::MONTH).unwrap());
    for line in script.split(|byte| *byte == b'\n') {
        let [choice, words @ ..] = line else { continue };
        let operation = OPERATIONS[usize::from(choice & 0b11)];
        now = advance(now, choice >> 2);
        let words: Vec<_> = words.split(|byte| *byte == b' ').collect();
        let key = store.key(KEY);
        match words[..] {
            [b"SETTLE", id, ref limits @ ..] => {
                let has_costs = parse(Operation::Charge, limits, &mut request);
                let _ = store.settle(key, id, has_costs.then_some(&request), now);
            }
            [b"CANCEL", id] => drop(store.cancel(key, id, now)),
            [b"RENEW", id, duration] => {
                let duration_ms = parse_duration_ms(duration).unwrap_or(0);
                let _ = store.renew(key, id, duration_ms, now);
            }
            _ => {
                if parse(operation, &words, &mut request) {
                    decide(&store, operation, &request, now);
                }
            }
        }
    }
    check_saves_and_loads(&store, now);
});
