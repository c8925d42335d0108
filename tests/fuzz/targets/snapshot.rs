//! Any file is refused or loaded, and what is loaded can be hit, saved and loaded again.

#![no_main]

use tollgate_core::{Limit, Operation, Request, Time, Window};
use tollgate_node::read_snapshot;
use tollgate_store::{Chunk, Clock, CounterReport, LoadMode, Store};

/// Small enough for the store to have one shard.
const STORE_BYTES: usize = 1 << 17;
const FILE_HEADER: &[u8] = b"TOLLGATE\x02\0\0\0";
/// A file's first chunk follows the header and the chunk's length.
const FIRST_CHUNK_OFFSET: usize = FILE_HEADER.len() + size_of::<u64>();
/// The ids in `tests/data/v2.snapshot`, which the corpus starts from.
const IDS: [&[u8]; 5] = [b"one", b"late", b"early", b"two", b"left"];

/// A file that holds `chunk` and has correct checksums, which a fuzzer would never find by itself.
fn file_with_checksums(chunk: &[u8]) -> Vec<u8> {
    let mut file = FILE_HEADER.to_vec();
    let mut crc = crc32fast::Hasher::new();
    crc.update(FILE_HEADER);
    // An empty chunk ends the file.
    for chunk in [chunk, &[]] {
        let len = (chunk.len() as u64).to_le_bytes();
        crc.update(&len);
        crc.update(chunk);
        file.extend_from_slice(&len);
        file.extend_from_slice(chunk);
        file.extend_from_slice(&crc.clone().finalize().to_le_bytes());
    }
    file
}

/// The limits that may name a counter. A report does not say if its window follows the calendar.
fn limits_on(counter: &CounterReport) -> Vec<Limit> {
    let length = Window::from_millis(counter.window_ms.max(1)).unwrap();
    let mut limits = Vec::new();
    for window in [length, Window::MONTH, Window::YEAR] {
        if let Ok(unnamed) = Limit::new(counter.algorithm, 7, window) {
            limits.push(unnamed.clone().with_name(&counter.name).unwrap_or(unnamed));
        }
    }
    limits
}

fn use_every_counter(store: &Store, now: Time) {
    for key in store.scan_all(now).flatten() {
        let key = store.key(&key);
        let _ = store.update_plain(key, now, |_| ());
        let [renewed, settled, cancelled @ ..] = IDS;
        let _ = store.renew(key, renewed, 1000, now);
        for limit in store.inspect(key, now).counters.iter().flat_map(limits_on) {
            let mut request = Request::new(limit);
            let _ = store.settle(key, settled, Some(&request), now);
            for operation in [Operation::Hit, Operation::Refund, Operation::Charge] {
                let _ = store.decide(key, operation, &request, now);
            }
            request.set_id(settled).unwrap();
            let _ = store.decide(key, Operation::Hit, &request, now);
        }
        for id in cancelled {
            let _ = store.cancel(key, id, now);
        }
    }
}

fn check_is_usable(store: &Store, now: Time) {
    use_every_counter(store, now);
    let mut saved = Vec::new();
    assert_eq!(store.shard_count(), 1);
    store.save_shard(0, now, &mut saved);
    let chunk = Chunk::parse(&saved).unwrap();
    let copy = Store::new(STORE_BYTES);
    copy.load(chunk, now, LoadMode::Replace, |_| true).unwrap();
}

fn check_file(file: &[u8]) {
    let store = Store::new(STORE_BYTES);
    let clock = Clock::manual();
    let _ = read_snapshot(file, &store, &clock);
    check_is_usable(&store, clock.now());
}

/// Loads a chunk on a node whose clock is behind the chunk's.
fn check_chunk_from_the_future(chunk: Chunk) {
    let store = Store::new(STORE_BYTES);
    let now = Time(chunk.at.min(Time::END).0 / 2);
    let _ = store.load(chunk, now, LoadMode::Replace, |_| true);
    check_is_usable(&store, now);
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    check_file(input);
    // This is a real chunk, when the input grew from a real file.
    let chunk = input.get(FIRST_CHUNK_OFFSET..).unwrap_or_default();
    check_file(&file_with_checksums(chunk));
    if let Ok(chunk) = Chunk::parse(chunk) {
        check_chunk_from_the_future(chunk);
    }
});
