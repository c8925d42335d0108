//! Any file is refused or loaded, and what is loaded can be hit, saved and loaded again.

#![no_main]

use tollgate_core::Operation::{Charge, Hit, Refund};
use tollgate_core::{Limit, Request, Time};
use tollgate_node::read_snapshot;
use tollgate_store::{Chunk, Clock, Load, Store};

/// A file with true checksums round `chunk`, which a fuzzer would never find by itself.
fn sealed(chunk: &[u8]) -> Vec<u8> {
    let start = [
        b"TOLLGATE\x01\0\0\0",
        &(chunk.len() as u64).to_le_bytes()[..],
        chunk,
    ]
    .concat();
    let [first, last] = [&start[..], &[&start[..], &[0; 8]].concat()]
        .map(|bytes| crc32fast::hash(bytes).to_le_bytes());
    [&start[..], &first, &[0; 8], &last].concat()
}

fn exercise(store: &Store, now: Time) {
    for key in store.keys_in_shard(0, now) {
        let key = store.key(&key);
        for counter in store.inspect(key, now).counters {
            let limit = Limit::new(counter.algorithm, 7, counter.window).unwrap();
            let request = Request::new(limit.clone().with_name(counter.name).unwrap_or(limit));
            [Hit, Refund, Charge]
                .into_iter()
                .for_each(|operation| _ = store.decide(key, operation, &request, now));
        }
    }
    let mut saved = Vec::new();
    store.save_shard(0, now, &mut saved);
    Store::new(1 << 18)
        .load(Chunk::parse(&saved).unwrap(), now, Load::Replace, |_| true)
        .unwrap();
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The second is a real file's chunk, when the input grew from one.
    for file in [bytes.to_vec(), sealed(bytes.get(20..).unwrap_or_default())] {
        let (store, clock) = (Store::new(1 << 18), Clock::manual());
        let _ = read_snapshot(&file[..], &store, &clock);
        exercise(&store, clock.now());
    }
    // A clock that is behind the chunk's.
    if let Ok(chunk) = Chunk::parse(bytes.get(20..).unwrap_or_default()) {
        let (store, now) = (Store::new(1 << 18), Time(chunk.at.min(Time::END).0 / 2));
        let _ = store.load(chunk, now, Load::Replace, |_| true);
        exercise(&store, now);
    }
});
