//! The memory of a store in a cluster, as keys are loaded and dropped.

use tollgate_core::Time;
use tollgate_store::{Review, Store};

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
        assert_eq!(
            first.keys_in_shard(shard, NOW),
            second.keys_in_shard(shard, NOW)
        );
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
