//! Decisions that have been parsed and wait to be made together.
//!
//! A decision's time goes mostly to two cache misses, on the index and on the record. Prefetching
//! for a whole batch lets the misses overlap.

use std::ops::Range;

use tollgate_core::{Algorithm, Decision, InvalidLimit, Operation, Request, Time};
use tollgate_protocol::{
    Args, GrammarError, Replies, RequestTemplate, TemplateMatch, parse_request,
};
use tollgate_store::{Key, KeyHash, Store};

use crate::hit_recorder::HitRecorder;
use crate::stats::WorkerStats;

const MAX_DECISIONS: usize = 64;
/// One more than a batch can use, so that parsing never overwrites a request that is in use.
const REQUEST_RING_LEN: usize = MAX_DECISIONS + 1;

/// A command without its key.
#[derive(Clone, Copy)]
struct ParsedCommand {
    operation: Operation,
    /// Where its limits and options are in `Batch::requests`.
    request_index: usize,
}

struct PendingDecision {
    command: ParsedCommand,
    /// Where its key is in `Batch::keys`.
    key: Range<usize>,
}

pub(crate) struct Batch {
    pending: Vec<PendingDecision>,
    /// The hash of each pending decision's key.
    hashes: Vec<KeyHash>,
    /// The pending decisions' keys, end to end.
    keys: Vec<u8>,
    /// A ring buffer, whose requests keep their memory when they are reused.
    requests: Vec<Request>,
    last_command: ParsedCommand,
    /// The bytes of `last_command`.
    last_template: RequestTemplate,
    pub(crate) recorder: HitRecorder,
}

impl Batch {
    pub(crate) fn new(recorder: HitRecorder) -> Batch {
        Batch {
            pending: Vec::new(),
            hashes: Vec::new(),
            keys: Vec::new(),
            requests: vec![Request::placeholder(); REQUEST_RING_LEN],
            last_command: ParsedCommand {
                operation: Operation::Peek,
                request_index: 0,
            },
            last_template: RequestTemplate::default(),
            recorder,
        }
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.pending.len() == MAX_DECISIONS
    }

    /// Parses a command, which becomes the last command. `args` starts with its name and key.
    #[inline]
    pub(crate) fn parse<'a>(
        &mut self,
        operation: Operation,
        args: Args<'a>,
    ) -> Result<&Request, GrammarError<'a>> {
        let request_index = (self.last_command.request_index + 1) % REQUEST_RING_LEN;
        let request = &mut self.requests[request_index];
        parse_request(operation, args.skip(2).iter(), request)?;
        self.last_template.clear();
        self.last_command = ParsedCommand {
            operation,
            request_index,
        };
        Ok(request)
    }

    /// Lets a request that differs from the last command only in its key skip parsing.
    #[inline]
    pub(crate) fn allow_repeats(&mut self, args: Args) {
        self.last_template.set(args);
    }

    /// Makes the next request be parsed and checked, whatever the last command was.
    pub(crate) fn forbid_repeats(&mut self) {
        self.last_template.clear();
    }

    /// The request at the start of `input`, if it differs from the last command only in its key.
    #[inline]
    pub(crate) fn match_repeat<'a>(&self, input: &'a [u8]) -> Option<TemplateMatch<'a>> {
        self.last_template.match_start(input)
    }

    /// Adds the last command, on this key.
    #[inline(always)]
    pub(crate) fn push_last_command(&mut self, store: &Store, key: &[u8]) {
        self.hashes.push(store.key(key).hash);
        let key_start = self.keys.len();
        self.pending.push(PendingDecision {
            command: self.last_command,
            key: key_start..key_start + key.len(),
        });
        self.keys.extend_from_slice(key);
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
                bytes: &self.keys[pending.key.clone()],
                hash: *hash,
            };
            let operation = pending.command.operation;
            let request = &self.requests[pending.command.request_index];
            let answer = if request.wants_all() {
                decide_all(store, key, operation, request, now, out)
            } else {
                let answer = store.decide(key, operation, request, now);
                answer.inspect(|decision| out.decision(decision))
            };
            match answer {
                Ok(decision) if operation == Operation::Hit => {
                    self.recorder
                        .record(stats, key.bytes, request, &decision, now);
                }
                Ok(_) => {}
                Err(error) => {
                    stats.error_replies.add(1);
                    out.error(&error.into());
                }
            }
        }
        self.pending.clear();
        self.hashes.clear();
        self.keys.clear();
    }

    /// A single decision has nothing to overlap with, so it is not prefetched.
    #[inline]
    fn prefetch(&self, store: &Store) {
        if let [first, _, ..] = &self.pending[..] {
            // The first limit serves as a guess for the whole batch.
            let first_limit = &self.requests[first.command.request_index].limits()[0];
            let uses_logs = first_limit.algorithm() == Algorithm::Log;
            store.prefetch(&self.hashes, uses_logs);
        }
    }
}

/// Makes a decision that has `ALL`, and writes its reply.
#[inline(never)]
fn decide_all(
    store: &Store,
    key: Key,
    operation: Operation,
    request: &Request,
    now: Time,
    out: &mut Replies,
) -> Result<Decision, InvalidLimit> {
    let full = store.decide_all(key, operation, request, now)?;
    out.full_decision(&full);
    Ok(full.decision)
}
