//! The algorithms and `decide`, against a naive model of the documented commands.

#[expect(dead_code, reason = "only the store can run reservations")]
mod naive;
mod plain_key;

use proptest::prop_assert_eq;
use proptest::test_runner::TestCaseResult;
use tollgate_core::Penalty;

use crate::naive::decide::decide;
use crate::naive::key::ModelKey;
use crate::naive::script::{Action, KEYS, Script, calendar_scripts, check_random_scripts, script};
use crate::plain_key::PlainKey;

#[test]
fn every_reply_agrees_with_the_model() {
    check_random_scripts(0..40, script(), agrees_with_the_model);
}

#[test]
fn every_calendar_month_agrees_with_the_model() {
    for script in calendar_scripts() {
        agrees_with_the_model(script).unwrap();
    }
}

fn agrees_with_the_model(script: Script) -> TestCaseResult {
    let mut keys: [PlainKey; KEYS] = Default::default();
    let mut models: [ModelKey; KEYS] = Default::default();
    let mut now = script.start;
    for step in &script.steps {
        now = step.pause.end(now);
        let key = &mut keys[step.key];
        let model = &mut models[step.key];
        match &step.action {
            Action::Decide(operation, request) => {
                let decision = key.decide(*operation, request, now);
                let expected = decide(&mut models, step.key, *operation, request, now);
                prop_assert_eq!(decision, expected.decision, "{:?} at {:?}", step, now);
            }
            Action::Ban { duration_ms } => {
                key.penalty.ban(*duration_ms, now);
                let ban_ms = now.ms_until(key.penalty.banned_until);
                prop_assert_eq!(ban_ms, model.ban(*duration_ms, now));
            }
            Action::Unban => {
                prop_assert_eq!(key.penalty.is_banned(now), model.unban(now));
                key.penalty = Penalty::default();
            }
            Action::Reset => prop_assert_eq!(key.reset(now), model.reset(None, now)),
            Action::Sweep => {
                for key in &mut keys {
                    key.sweep(now);
                }
            }
        }
        let ttl_ms = keys[step.key].ttl_ms(now);
        let expected = models[step.key].ttl_ms(now);
        prop_assert_eq!(ttl_ms, expected, "after {:?} at {:?}", step, now);
    }
    Ok(())
}
