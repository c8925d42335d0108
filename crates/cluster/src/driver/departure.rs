//! Decides when a node that is leaving gives up.

use crate::lifecycle::ExitReason;
use crate::machine::StateMachine;

/// How long each leaver's turn may take. One turn fits in the 30 s after which Kubernetes kills a pod.
const TURN_TIMEOUT_MS: u64 = 22_000;

pub(super) struct Departure {
    etcd_timeout_ms: u64,
    turn_started_ms: u64,
    etcd_last_up_ms: u64,
    fewest_owners: usize,
    has_timed_out: bool,
}

impl Departure {
    pub(super) fn new(etcd_timeout_ms: u64, now_ms: u64) -> Departure {
        Departure {
            etcd_timeout_ms,
            turn_started_ms: now_ms,
            etcd_last_up_ms: now_ms,
            fewest_owners: usize::MAX,
            has_timed_out: false,
        }
    }

    pub(super) fn check(&mut self, machine: &StateMachine, is_etcd_up: bool, now_ms: u64) {
        if is_etcd_up {
            self.etcd_last_up_ms = now_ms;
        }
        // The timeout restarts whenever a node leaves, or all the leavers in line would give up at once.
        let owners = machine.topology().ring().count();
        if owners < self.fewest_owners {
            self.fewest_owners = owners;
            self.turn_started_ms = now_ms;
        }
        self.has_timed_out |= now_ms > self.turn_started_ms + TURN_TIMEOUT_MS
            || now_ms > self.etcd_last_up_ms + self.etcd_timeout_ms;
    }

    pub(super) fn exit_reason(&self, machine: &StateMachine) -> Option<ExitReason> {
        if machine.exit_reason().is_some() || !self.has_timed_out {
            return machine.exit_reason();
        }
        machine.outcome_of_leave().or(Some(ExitReason::TimedOut))
    }
}
