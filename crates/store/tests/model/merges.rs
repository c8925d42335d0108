//! Merges of keys that two owners have changed apart.

use proptest::test_runner::TestCaseResult;
use proptest::{prop_assert, prop_assert_eq};
use tollgate_core::{Operation, Request, Time};
use tollgate_store::{KeyType, LoadMode, Store};

use crate::action::{Command, Script, Upkeep};
use crate::keyspace::{run, view};
use crate::naive::decide::KEY_NAMES;
use crate::naive::script::check_random_scripts;
use crate::pair::{Pair, assert_frees_all_memory, load, new_store, save};
use crate::replay::replay;
use crate::scripts::{IDS, script};

#[test]
fn a_merge_loses_no_usage_and_strands_no_place() {
    check_random_scripts(400..420, script(), check_merge);
}

#[test]
fn a_merge_keeps_the_places_of_both_owners_and_counts_a_shared_one_once() {
    const KEY: &[u8] = b"k";
    let now = Time(0);
    let stores = [new_store(1), new_store(1)];
    for (store, id, cost) in [(0, "both", 1), (1, "both", 1), (0, "a", 2), (1, "b", 4)] {
        let mut request = Request::new("9 concurrent".parse().unwrap());
        request.set_id(id.as_bytes()).unwrap();
        request.set_cost(cost).unwrap();
        let hit = Command::Decide(Operation::Hit, request);
        run(&stores[store], KEY, &hit, now).unwrap();
    }
    load(&stores[0], &save(&stores[1], now), LoadMode::Merge, now);
    for (id, used_before) in [("b", 7), ("both", 3), ("a", 2)] {
        assert_eq!(view(&stores[0], KEY, now).counters[0].used, used_before);
        run(&stores[0], KEY, &Command::Cancel(id), now).unwrap();
    }
    assert_eq!(stores[0].ttl_ms(stores[0].key(KEY), now), None);
}

fn check_merge(script: Script) -> TestCaseResult {
    let mut pair = Pair::new(script.shards);
    let other = new_store(script.shards);
    let (shared, apart) = script.steps.split_at(script.steps.len() * 2 / 3);
    let mut now = script.start;
    for step in shared {
        now = replay(&pair.owner, step, now);
    }
    load(&other, &save(&pair.owner, now), LoadMode::Replace, now);
    for (step, store) in apart.iter().zip([&pair.owner, &other].into_iter().cycle()) {
        now = replay(store, step, now);
    }
    pair.run(Upkeep::Replicate, now);
    let before = new_store(1);
    load(&before, &save(&pair.owner, now), LoadMode::Replace, now);

    let offer = save(&other, now);
    load(&pair.owner, &offer, LoadMode::Merge, now);
    let merged = KEY_NAMES.map(|name| view(&pair.owner, name, now));
    load(&pair.owner, &offer, LoadMode::Merge, now);
    pair.run(Upkeep::Replicate, now);

    for (name, merged) in KEY_NAMES.into_iter().zip(merged) {
        prop_assert_eq!(&view(&pair.owner, name, now), &merged, "after a retry");
        prop_assert_eq!(&view(&pair.replica, name, now), &merged, "the replica");
        if pair.owner.key_type(pair.owner.key(name), now) == Some(KeyType::Limits) {
            check_keeps_usage(&pair.owner, &before, name, now)?;
            check_keeps_usage(&pair.owner, &other, name, now)?;
            check_places_come_free(&pair.owner, name, now)?;
            check_places_come_free(&pair.replica, name, now)?;
        }
    }
    assert_frees_all_memory(&pair.owner);
    assert_frees_all_memory(&pair.replica);
    Ok(())
}

fn check_keeps_usage(merged: &Store, source: &Store, name: &[u8], now: Time) -> TestCaseResult {
    let merged = view(merged, name, now);
    let source = view(source, name, now);
    prop_assert!(merged.reservations >= source.reservations);
    for counter in &source.counters {
        // Of two reservations with one id only one can be kept, and places go with it.
        if counter.algorithm == "concurrent" {
            continue;
        }
        let is_kept = merged.counters.iter().any(|kept| {
            kept.name == counter.name
                && kept.algorithm == counter.algorithm
                && kept.window_ms == counter.window_ms
                && kept.used >= counter.used
        });
        prop_assert!(is_kept, "{:?} is not in {:?}", counter, merged);
    }
    Ok(())
}

fn check_places_come_free(store: &Store, name: &[u8], now: Time) -> TestCaseResult {
    for id in IDS {
        run(store, name, &Command::Cancel(id), now).unwrap();
    }
    let left = view(store, name, now);
    prop_assert_eq!(left.reservations, 0);
    for counter in &left.counters {
        prop_assert!(counter.algorithm != "concurrent", "{:?}", counter);
    }
    Ok(())
}
