//! Runs a script without checking its replies, for tests that need a store with any state in it.

use tollgate_core::Time;
use tollgate_store::Store;

use crate::action::{Action, Pause, Step};
use crate::keyspace::run;
use crate::naive::decide::KEY_NAMES;

/// Runs a step if it is a command, and returns the time after its pause.
pub(crate) fn replay(store: &Store, step: &Step, mut now: Time) -> Time {
    if let Pause::Micros(micros) = step.pause {
        now.0 += micros;
    }
    if let Action::Command(command) = &step.action {
        let _ = run(store, KEY_NAMES[step.key], command, now);
    }
    now
}

pub(crate) fn replay_all(store: &Store, steps: &[Step], mut now: Time) -> Time {
    for step in steps {
        now = replay(store, step, now);
    }
    now
}
