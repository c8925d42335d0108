//! After a change, saves a snapshot and drops the keys that the node no longer needs.

use tollgate_store::{Review, Store};

use super::host::Host;
use crate::machine::StateMachine;

/// How long the cleanup is postponed after a change, to leave the cores to hand-overs.
const CLEANUP_DELAY_MS: u64 = 1000;

#[derive(Default)]
pub(super) struct Cleanup {
    due_at_ms: Option<u64>,
    next_shard_to_purge: Option<usize>,
}

impl Cleanup {
    pub(super) fn schedule(&mut self, now_ms: u64) {
        self.due_at_ms = Some(now_ms + CLEANUP_DELAY_MS);
    }

    pub(super) fn start_if_due(&mut self, machine: &StateMachine, host: &dyn Host) {
        if self.due_at_ms.is_none_or(|due_ms| host.now_ms() < due_ms) {
            return;
        }
        self.due_at_ms = None;
        // A leaver's snapshot is empty, so its keys are on no disk until their new owner saves.
        host.request_snapshot();

        let needs_purge = |slot| host.store().keys_in_slot(slot) > 0 && !machine.keeps(slot);
        if (0..machine.slot_count()).any(needs_purge) {
            self.next_shard_to_purge = Some(0);
        }
    }

    pub(super) fn is_purging(&self) -> bool {
        self.next_shard_to_purge.is_some()
    }

    pub(super) fn continue_purge(&mut self, machine: &StateMachine, store: &Store) {
        let Some(shard) = self.next_shard_to_purge.take() else {
            return;
        };
        store.review(shard, |slot, _is_stale| {
            if machine.keeps(slot.into()) {
                Review::Keep
            } else {
                Review::Drop
            }
        });
        if shard + 1 < store.shard_count() {
            self.next_shard_to_purge = Some(shard + 1);
        }
    }
}
