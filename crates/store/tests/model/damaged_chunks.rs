//! A damaged chunk is refused or loaded. Either way no command panics, and the store can be saved.

use fastrand::Rng;
use proptest::prelude::any;
use tollgate_core::Time;
use tollgate_store::{ChangeFormat, Chunk, LoadMode, Store};

use crate::action::{Command, Script, Step};
use crate::keyspace::{run, view};
use crate::naive::script::check_random_scripts;
use crate::pair::{assert_frees_all_memory, copy, drain, load, new_store, save};
use crate::replay::replay_all;
use crate::scripts::{IDS, script};

const COPIES_PER_SCRIPT: usize = 40;
/// How many steps a change holds, and how many run after it.
const STEPS: usize = 12;

#[test]
fn no_damaged_snapshot_or_change_panics_a_store() {
    check_random_scripts(500..512, (script(), any::<u64>()), |(script, seed)| {
        load_damaged_copies(&script, &mut Rng::with_seed(seed));
        Ok(())
    });
}

fn load_damaged_copies(script: &Script, rng: &mut Rng) {
    let (early, late) = script
        .steps
        .split_at(script.steps.len().saturating_sub(STEPS));
    let owner = new_store(1);
    let copied_at = replay_all(&owner, early, script.start);
    drain(&owner, ChangeFormat::V2, copied_at);
    let earlier_keys = save(&owner, copied_at);
    let now = replay_all(&owner, late, copied_at);
    let chunks = [drain(&owner, ChangeFormat::V2, now), save(&owner, now)].concat();

    for _ in 0..COPIES_PER_SCRIPT {
        let store = new_store(1);
        if rng.u8(..4) > 0 {
            load(&store, &earlier_keys, LoadMode::Replace, copied_at);
        }
        let mut bytes = rng.choice(&chunks).unwrap().clone();
        for _ in 0..rng.u8(1..3) {
            damage(&mut bytes, rng);
        }
        if let Ok(chunk) = Chunk::parse(&bytes) {
            let mode = rng.choice([LoadMode::Replace, LoadMode::Merge]).unwrap();
            let _ = store.load(chunk, now, mode, |_| true);
        }
        check_is_usable(&store, late, now);
    }
}

fn damage(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let index = rng.usize(..bytes.len());
    match rng.u8(..6) {
        0 => bytes[index] = rng.u8(..),
        1 => bytes[index] = rng.u8(..10),
        2 => bytes[index] ^= 1 << rng.u8(..8),
        3 => {
            // It may repeat a whole entry, reservation or cell.
            let end = bytes.len().min(index + rng.usize(1..40));
            let repeated = bytes[index..end].to_vec();
            bytes.splice(index..index, repeated);
        }
        _ => replace_number(bytes, index, rng),
    }
}

/// Puts an extreme in place of the number that ends at or after `index`. What follows stays valid.
fn replace_number(bytes: &mut Vec<u8>, index: usize, rng: &mut Rng) {
    let is_last_byte = |byte: &u8| *byte < 0x80;
    let start = bytes[..index].iter().rposition(is_last_byte);
    let start = start.map_or(0, |last| last + 1);
    let end = bytes[index..].iter().position(is_last_byte);
    let end = end.map_or(bytes.len(), |last| index + last + 1);
    let power = 1_u64 << rng.u8(..64);
    let extremes = [0, 1, power, power - 1, 10_u64.pow(18), u64::MAX];
    let number = postcard::to_io(&rng.choice(extremes).unwrap(), Vec::new()).unwrap();
    bytes.splice(start..end, number);
}

fn check_is_usable(store: &Store, steps: &[Step], now: Time) {
    check_can_be_copied(store, now);
    let now = replay_all(store, steps, now);
    for name in store.scan_all(now).flatten() {
        for id in IDS {
            let _ = run(store, &name, &Command::Renew(id, 1000), now);
            let _ = run(store, &name, &Command::Cancel(id), now);
        }
    }
    check_can_be_copied(store, now);
    assert_frees_all_memory(store);
}

fn check_can_be_copied(store: &Store, now: Time) {
    let replica = new_store(1);
    let chunks = copy(store, ChangeFormat::V2, now);
    load(&replica, &chunks, LoadMode::Replace, now);
    for name in store.scan_all(now).flatten() {
        let keys = [store, &replica].map(|store| view(store, &name, now));
        assert_eq!(keys[0].reservations, keys[1].reservations);
        assert_eq!(keys[0].counters.len(), keys[1].counters.len());
    }
}
