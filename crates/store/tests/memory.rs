//! The memory of a store in a cluster, as keys are loaded and dropped.

use tollgate_core::{Algorithm, Limit, Operation, Request, Time, Window};
use tollgate_store::{Chunk, LoadMode, Review, Store};

const MIB: usize = 1 << 20;
const NOW: Time = Time(0);

/// Ten slots, by the last digit of the key.
fn slot_of(key: &[u8]) -> u16 {
    u16::from(key[key.len() - 1] % 10)
}

fn store_with_bans(count: usize) -> Store {
    let store = Store::repeatable(8 * MIB, 4, 10, slot_of);
    for n in 0..count {
        let key = format!("key:{n:012}");
        store.ban(store.key(key.as_bytes()), 1000, NOW).unwrap();
    }
    store
}

fn drop_slots(store: &Store, is_dropped: impl Fn(u16) -> bool) {
    for shard in 0..store.shard_count() {
        store.review(shard, |slot, _| {
            if is_dropped(slot) {
                Review::Drop
            } else {
                Review::Keep
            }
        });
    }
}

#[test]
fn repeatable_stores_put_keys_in_the_same_shards() {
    let first = store_with_bans(1000);
    let second = store_with_bans(1000);
    assert_eq!(first.shard_count(), 4);
    for shard in 0..4 {
        assert_eq!(first.scan(shard, NOW).keys, second.scan(shard, NOW).keys);
    }
}

#[test]
fn a_review_releases_the_memory_of_the_keys_that_it_drops() {
    let store = store_with_bans(50_000);
    let full = store.bytes();
    drop_slots(&store, |slot| slot == 0);
    assert!(store.bytes() < full * 93 / 100);
    drop_slots(&store, |_| true);
    assert_eq!(store.bytes(), 0);
}

/// Chunks of the same keys for every `round`. A different tenth of them has a ban in each.
fn chunks_of_round(keys: usize, round: usize) -> Vec<Vec<u8>> {
    let source = Store::repeatable(64 * MIB, 4, 10, slot_of);
    let window = Window::from_millis(1000).unwrap();
    let request = Request::new(Limit::new(Algorithm::Fixed, 5, window).unwrap());
    for n in 0..keys {
        let name = format!("key:{n:012}");
        let key = source.key(name.as_bytes());
        source.decide(key, Operation::Hit, &request, NOW).unwrap();
        if n % 10 == round {
            source.ban(key, 1000, NOW).unwrap();
        }
    }
    let mut chunks = vec![Vec::new(); 4];
    for (shard, chunk) in chunks.iter_mut().enumerate() {
        source.save_shard(shard, NOW, chunk);
    }
    chunks
}

#[test]
fn a_nearly_full_store_evicts_nothing_when_its_keys_are_loaded_again() {
    const KEYS: usize = 78_000;
    let store = Store::repeatable(4 * MIB, 16, 10, slot_of);
    for round in 0..8 {
        let mode = [LoadMode::Replace, LoadMode::Merge][round % 2];
        for bytes in chunks_of_round(KEYS, round) {
            store
                .load(Chunk::parse(&bytes).unwrap(), NOW, mode, |_| true)
                .unwrap();
        }
        assert!(store.bytes() > store.max_bytes() * 8 / 10);
        assert_eq!(store.stats().evicted, 0, "in round {round}");
    }
    assert_eq!(store.stats().keys, KEYS as u64);
}
