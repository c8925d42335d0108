//! What is meant for a released node holds nothing that it cannot read.

#![expect(dead_code, reason = "most fields are only decoded")]

use proptest::prop_assert_eq;
use serde::Deserialize;
use tollgate_core::{MAX_DURATION_MS, MAX_LOG_ENTRIES};
use tollgate_store::ChangeFormat;

use crate::action::{Action, Command};
use crate::naive::script::check_random_scripts;
use crate::pair::{copy, drain, new_store};
use crate::replay::replay;
use crate::scripts::script;

/// The five algorithms, and then a log that is appended to.
const LAST_CODE: u8 = 5;

// These types are those of the release. They never change.

#[derive(Deserialize)]
struct ReleasedKey {
    key: Vec<u8>,
    cells: Vec<ReleasedCell>,
}

#[derive(Deserialize)]
enum ReleasedCell {
    Counter(ReleasedCounter),
    Ban { ttl_micros: u64 },
    Strikes { ttl_micros: u64, count: u64 },
}

#[derive(Deserialize)]
struct ReleasedCounter {
    algorithm_code: u8,
    window_ms: u64,
    name: Vec<u8>,
    capacity: u64,
    ttl_micros: u64,
    first: u64,
    second: u64,
    older: Vec<(u64, u64)>,
}

fn check_readable(chunk: &[u8]) -> Result<(), &'static str> {
    let (_, mut keys) = postcard::take_from_bytes::<u64>(chunk).unwrap();
    while !keys.is_empty() {
        let (key, rest) =
            postcard::take_from_bytes::<ReleasedKey>(keys).map_err(|_| "an unknown cell")?;
        keys = rest;
        if key.key.is_empty() {
            return Err("a tag");
        }
        for cell in key.cells {
            if let ReleasedCell::Counter(counter) = cell {
                check_counter(&counter)?;
            }
        }
    }
    Ok(())
}

fn check_counter(counter: &ReleasedCounter) -> Result<(), &'static str> {
    if counter.algorithm_code > LAST_CODE {
        return Err("an unknown algorithm");
    }
    if counter.window_ms > MAX_DURATION_MS {
        return Err("an unknown window");
    }
    if counter.older.len() >= MAX_LOG_ENTRIES {
        return Err("a log that is too long");
    }
    Ok(())
}

#[test]
fn changes_and_copies_in_the_first_format_have_no_new_state() {
    check_random_scripts(300..306, script(), |script| {
        let store = new_store(script.shards);
        let mut now = script.start;
        for step in &script.steps {
            now = replay(&store, step, now);
            let chunks = match step.action {
                Action::Command(_) => drain(&store, ChangeFormat::V1, now),
                Action::Upkeep(_) => copy(&store, ChangeFormat::V1, now),
            };
            for chunk in chunks {
                prop_assert_eq!(check_readable(&chunk), Ok(()), "{:?}", step);
            }
        }
        Ok(())
    });
}

#[test]
fn a_shard_is_saved_in_the_first_format_exactly_when_the_release_can_read_it() {
    check_random_scripts(310..316, script(), |script| {
        let store = new_store(1);
        let mut now = script.start;
        for step in &script.steps {
            now = replay(&store, step, now);
            let mut chunk = Vec::new();
            let is_first_format = store.save_shard(0, now, &mut chunk) == ChangeFormat::V1;
            prop_assert_eq!(
                check_readable(&chunk).is_ok(),
                is_first_format,
                "{:?}",
                step
            );
        }
        Ok(())
    });
}

#[test]
fn released_commands_are_saved_in_the_first_format() {
    check_random_scripts(320..326, script(), |script| {
        let store = new_store(1);
        let mut now = script.start;
        for step in &script.steps {
            match &step.action {
                Action::Command(Command::Decide(_, request)) if request.needs_format_2() => {}
                Action::Command(Command::Increment(_)) => {}
                _ => now = replay(&store, step, now),
            }
            prop_assert_eq!(store.save_shard(0, now, &mut Vec::new()), ChangeFormat::V1);
        }
        Ok(())
    });
}
