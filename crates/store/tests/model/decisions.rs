//! The store, on the scripts that the core crate tests the algorithms with.

use proptest::test_runner::TestCaseResult;
use proptest::{prop_assert, prop_assert_eq};
use tollgate_core::{MAX_DURATION_MS, Operation, Time};
use tollgate_store::Store;

use crate::naive::decide::{KEY_NAMES, decide};
use crate::naive::key::ModelKey;
use crate::naive::script::{Action, KEYS, Script, calendar_scripts, check_random_scripts, script};

/// A store this small has one shard, so the keys share a table.
const STORE_BYTES: usize = 1 << 17;

#[test]
fn every_reply_agrees_with_the_model() {
    check_random_scripts(100..160, script(), agrees_with_the_model);
}

#[test]
fn every_calendar_month_agrees_with_the_model() {
    for script in calendar_scripts() {
        agrees_with_the_model(script).unwrap();
    }
}

#[test]
fn a_denied_hit_passes_after_exactly_its_wait() {
    check_random_scripts(200..260, script(), waits_are_exact);
}

fn agrees_with_the_model(script: Script) -> TestCaseResult {
    let store = Store::new(STORE_BYTES);
    let mut models: [ModelKey; KEYS] = Default::default();
    let mut now = script.start;
    for step in &script.steps {
        now = step.pause.end(now);
        let key = store.key(KEY_NAMES[step.key]);
        let model = &mut models[step.key];
        match &step.action {
            Action::Decide(operation, request) => {
                let decision = store.decide(key, *operation, request, now).unwrap();
                let expected = decide(&mut models, step.key, *operation, request, now).decision;
                prop_assert_eq!(decision, expected, "{:?} at {:?}", step, now);
            }
            Action::Ban { duration_ms } => {
                let ban_ms = store.ban(key, *duration_ms, now).unwrap();
                prop_assert_eq!(ban_ms, model.ban(*duration_ms, now));
            }
            Action::Unban => prop_assert_eq!(store.unban(key, now), model.unban(now)),
            Action::Reset => prop_assert_eq!(store.reset(key, None, now), model.reset(None, now)),
            Action::Sweep => {
                store.sweep(now);
                let live = models.iter().filter(|model| model.ttl_ms(now).is_some());
                prop_assert_eq!(store.stats().keys, live.count() as u64);
            }
        }
        let expected = models[step.key].ttl_ms(now);
        prop_assert_eq!(
            store.ttl_ms(key, now),
            expected,
            "after {:?} at {:?}",
            step,
            now
        );
    }
    store.sweep(Time(u64::MAX / 2));
    prop_assert_eq!(store.bytes(), 0, "all memory comes back");
    Ok(())
}

fn waits_are_exact(script: Script) -> TestCaseResult {
    let store = Store::new(STORE_BYTES);
    let mut now = script.start;
    for step in &script.steps {
        let Action::Decide(operation, request) = &step.action else {
            continue;
        };
        now = step.pause.end(now);
        let key = store.key(KEY_NAMES[step.key]);
        let decide = |operation, now| store.decide(key, operation, request, now).unwrap();

        let decision = decide(*operation, now);
        if *operation == Operation::Hit
            && !decision.allowed
            && let Some(wait_ms) = decision.wait.as_ms()
            && wait_ms < 2 * MAX_DURATION_MS
        {
            prop_assert!(!decide(Operation::Peek, now.plus_ms(wait_ms - 1)).allowed);
            now = now.plus_ms(wait_ms);
            prop_assert!(decide(Operation::Hit, now).allowed);
        }
    }
    Ok(())
}
