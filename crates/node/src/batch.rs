//! Decisions and settlements that have been parsed and wait to be made together.
//!
//! A decision's time goes mostly to two cache misses, on the index and on the record. Prefetching
//! for a whole batch lets the misses overlap.

use std::ops::Range;

use tollgate_core::{Algorithm, Decision, InvalidLimit, Operation, Request, Time};
use tollgate_protocol::Replies;
use tollgate_store::{Key, KeyHash, Store};

use crate::hit_recorder::HitRecorder;
use crate::parsed_commands::{Action, CommandId, ParsedCommand, ParsedCommands};
use crate::stats::WorkerStats;

const MAX_DECISIONS: usize = 64;

struct PendingDecision {
    command: CommandId,
    /// Where its key is in `Batch::names`.
    key: Range<usize>,
    /// If it repeats a remembered command that has an id, its own follows its key.
    id_len: usize,
}

pub(crate) struct Batch {
    pending: Vec<PendingDecision>,
    /// The hash of each pending decision's key.
    hashes: Vec<KeyHash>,
    /// The pending decisions' keys and ids, end to end.
    names: Vec<u8>,
    pub(crate) commands: ParsedCommands,
    pub(crate) recorder: HitRecorder,
}

impl Batch {
    pub(crate) fn new(recorder: HitRecorder) -> Batch {
        Batch {
            pending: Vec::new(),
            hashes: Vec::new(),
            names: Vec::new(),
            commands: ParsedCommands::new(MAX_DECISIONS),
            recorder,
        }
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.pending.len() == MAX_DECISIONS
    }

    /// The next decision's command, to be parsed into.
    #[inline]
    pub(crate) fn next_command(&mut self) -> (CommandId, &mut ParsedCommand) {
        self.commands.at_position(self.pending.len())
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, store: &Store, command: CommandId, key: &[u8], id: &[u8]) {
        self.hashes.push(store.key(key).hash);
        let key_start = self.names.len();
        self.pending.push(PendingDecision {
            command,
            key: key_start..key_start + key.len(),
            id_len: id.len(),
        });
        self.names.extend_from_slice(key);
        if !id.is_empty() {
            self.names.extend_from_slice(id);
        }
    }

    /// Makes the pending decisions, and writes their replies.
    #[inline(never)]
    pub(crate) fn flush(
        &mut self,
        store: &Store,
        stats: &WorkerStats,
        now: Time,
        out: &mut Replies,
    ) {
        self.prefetch(store);
        for (pending, hash) in self.pending.iter().zip(&self.hashes) {
            let key = Key {
                bytes: &self.names[pending.key.clone()],
                hash: *hash,
            };
            let id = &self.names[pending.key.end..][..pending.id_len];
            let ParsedCommand {
                action,
                ref request,
            } = *self.commands.get_with_id(pending.command, id);
            let result = match action {
                Action::Decide(operation) => decide(
                    store,
                    key,
                    operation,
                    request,
                    now,
                    out,
                    #[inline(always)]
                    |decision| {
                        if operation == Operation::Hit {
                            self.recorder
                                .record(stats, key.bytes, request, decision, now);
                        }
                    },
                ),
                Action::Settle { has_true_costs } => {
                    let true_costs = has_true_costs.then_some(request);
                    let was_live = store.settle(key, id_of(request), true_costs, now);
                    was_live.map(|was_live| out.integer(u8::from(was_live)))
                }
                Action::Cancel => {
                    let was_live = store.cancel(key, id_of(request), now);
                    was_live.map(|was_live| out.integer(u8::from(was_live)))
                }
            };
            if let Err(error) = result {
                stats.error_replies.add(1);
                out.error(&error.into());
            }
        }
        self.pending.clear();
        self.hashes.clear();
        self.names.clear();
        self.commands.end_batch();
    }

    /// A single decision has nothing to overlap with, so it is not prefetched.
    #[inline]
    fn prefetch(&self, store: &Store) {
        if let [first, _, ..] = &self.pending[..] {
            // The first limit serves as a guess for the whole batch.
            let first_limit = &self.commands.get(first.command).request.limits()[0];
            let uses_logs = first_limit.algorithm() == Algorithm::Log;
            store.prefetch(&self.hashes, uses_logs);
        }
    }
}

fn id_of(request: &Request) -> &[u8] {
    request.id().unwrap_or_default()
}

/// Makes a decision, writes its reply, and shows it to `record`.
#[inline(always)]
fn decide(
    store: &Store,
    key: Key,
    operation: Operation,
    request: &Request,
    now: Time,
    out: &mut Replies,
    mut record: impl FnMut(&Decision),
) -> Result<(), InvalidLimit> {
    // The decision is borrowed where it is, since a copy of its small fields is slow.
    if request.wants_all() {
        let full = store.decide_all(key, operation, request, now);
        let full = full.as_ref().map_err(|error| *error)?;
        out.full_decision(full);
        record(&full.decision);
    } else {
        let decision = store.decide(key, operation, request, now);
        let decision = decision.as_ref().map_err(|error| *error)?;
        out.decision(decision);
        record(decision);
    }
    Ok(())
}
