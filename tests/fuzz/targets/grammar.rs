//! Any arguments are refused in one line, or decided without overflow.
//!
//! Each line of the input is one command. The low two bits of its first byte choose the operation,
//! and the other six how far the clock moves first. The rest is the words after the key.

#![no_main]

use tollgate_core::{Algorithm, Limit, Operation, Request, Time, Window};
use tollgate_protocol::parse_request;
use tollgate_store::{Chunk, LoadMode, Store};

/// Small enough for the store to have one shard.
const STORE_BYTES: usize = 1 << 18;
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

/// Whatever state commands can reach must load again.
fn check_saves_and_loads(store: &Store, now: Time) {
    let mut saved = Vec::new();
    store.save_shard(0, now, &mut saved);
    let chunk = Chunk::parse(&saved).unwrap();
    let copy = Store::new(STORE_BYTES);
    copy.load(chunk, now, LoadMode::Replace, |_| true).unwrap();
    if store.stats().evicted == 0 && copy.stats().evicted == 0 {
        assert_eq!(
            copy.inspect(copy.key(KEY), now),
            store.inspect(store.key(KEY), now)
        );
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
        let words = words.split(|byte| *byte == b' ');
        if let Err(error) = parse_request(operation, words, &mut request) {
            assert!(!error.to_string().contains(['\r', '\n']));
        } else if let Ok(decision) = store.decide(store.key(KEY), operation, &request, now) {
            assert!(decision.remaining <= decision.limit);
        }
    }
    check_saves_and_loads(&store, now);
});
