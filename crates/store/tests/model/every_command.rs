//! Every command agrees with the model, whatever sweeps, restarts and failovers come between.

use proptest::prop_assert_eq;
use proptest::test_runner::TestCaseResult;
use tollgate_core::{Algorithm, Limit, Operation, Request, Time};

use crate::action::{Action, Command, Pause, Script, Step, Upkeep};
use crate::keyspace::{ModelKeyspace, run, view};
use crate::naive::calendar::date;
use crate::naive::decide::KEY_NAMES;
use crate::naive::script::check_random_scripts;
use crate::pair::{Pair, assert_frees_all_memory};
use crate::scripts::{STARTS, calendar_windows, script};

#[test]
fn every_reply_agrees_with_the_model() {
    check_random_scripts(0..60, script(), agrees_with_the_model);
}

#[test]
fn every_edge_of_a_window_with_a_start_agrees_with_the_model() {
    for window in calendar_windows() {
        let limit = Limit::new(Algorithm::Fixed, 2, window).unwrap();
        agrees_with_the_model(walk_the_edges(limit.clone())).unwrap();
        for start in STARTS {
            let limit = limit.clone().with_start(start.parse().unwrap()).unwrap();
            agrees_with_the_model(walk_the_edges(limit)).unwrap();
        }
    }
}

/// Hits in the first and the last microsecond of each window, past a leap day and both changes of
/// the clocks.
fn walk_the_edges(limit: Limit) -> Script {
    // 150 years is as far as a clock can go.
    let windows = match limit.window().as_millis() {
        Some(ms) if ms < 48 * 3_600_000 => 370,
        _ => 150,
    };
    let hit_after = |pause| Step {
        pause,
        key: 0,
        action: Action::Command(Command::Decide(Operation::Hit, Request::new(limit.clone()))),
    };
    let mut steps = Vec::new();
    for _ in 0..windows {
        steps.push(hit_after(Pause::UntilExpiry { early_micros: 1 }));
        steps.push(hit_after(Pause::Micros(1)));
    }
    Script {
        start: Time(date(2028, 1, 31) as u64),
        shards: 1,
        steps,
    }
}

fn agrees_with_the_model(script: Script) -> TestCaseResult {
    let mut pair = Pair::new(script.shards);
    let mut model = ModelKeyspace::default();
    let mut now = script.start;
    for step in &script.steps {
        now = model.end_of(step.pause, step.key, now);
        let name = KEY_NAMES[step.key];
        match &step.action {
            Action::Command(command) => {
                let reply = run(&pair.owner, name, command, now);
                prop_assert_eq!(reply, model.run(step.key, command, now), "{:?}", step);
            }
            Action::Upkeep(upkeep) => pair.run(*upkeep, now),
        }

        let expected = model.view(step.key, now);
        prop_assert_eq!(&view(&pair.owner, name, now), &expected, "{:?}", step);
        if let Action::Upkeep(Upkeep::Replicate | Upkeep::Copy) = step.action {
            prop_assert_eq!(&view(&pair.replica, name, now), &expected, "the replica");
        }
        if let Action::Upkeep(Upkeep::Sweep) = step.action {
            prop_assert_eq!(pair.owner.stats().keys, model.live_keys(now));
        }
    }

    pair.run(Upkeep::Replicate, now);
    for (key, name) in KEY_NAMES.iter().enumerate() {
        let expected = model.view(key, now);
        prop_assert_eq!(&view(&pair.owner, name, now), &expected, "at the end");
        prop_assert_eq!(&view(&pair.replica, name, now), &expected, "the replica");
    }
    assert_frees_all_memory(&pair.owner);
    assert_frees_all_memory(&pair.replica);
    Ok(())
}
