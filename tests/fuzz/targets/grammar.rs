//! Any arguments are refused in one line, or decided without overflow. Each line is one command.

#![no_main]

use tollgate_core::Operation::{Charge, Hit, Peek, Refund};
use tollgate_core::{Algorithm, Limit, Request, Time, Window};
use tollgate_protocol::parse_request;
use tollgate_store::{Chunk, Load, Store};

libfuzzer_sys::fuzz_target!(|script: &[u8]| {
    let (store, mut now) = (Store::new(1 << 18), Time(0));
    let mut request = Request::new(Limit::new(Algorithm::Fixed, 1, Window::MONTH).unwrap());
    for line in script.split(|byte| *byte == b'\n') {
        let [choice, words @ ..] = line else { continue };
        let operation = [Hit, Peek, Charge, Refund][usize::from(choice & 3)];
        now = Time((now.0 + (1 << (choice >> 2) >> 10)).min(Time::END.0 - 1));
        match parse_request(operation, words.split(|byte| *byte == b' '), &mut request) {
            Ok(()) => {
                if let Ok(decision) = store.decide(store.key(b"key"), operation, &request, now) {
                    assert!(decision.remaining <= decision.limit);
                }
            }
            Err(error) => assert!(!error.to_string().contains(['\r', '\n'])),
        }
    }
    // Whatever state commands can reach must load again.
    let mut saved = Vec::new();
    store.save_shard(0, now, &mut saved);
    let copy = Store::new(1 << 18);
    copy.load(Chunk::parse(&saved).unwrap(), now, Load::Replace, |_| true)
        .unwrap();
    if store.stats().evicted + copy.stats().evicted == 0 {
        assert_eq!(
            copy.inspect(copy.key(b"key"), now),
            store.inspect(store.key(b"key"), now)
        );
    }
});
