//! Decisions that have been parsed and wait to be made together.
//!
//! A decision's time goes mostly to two cache misses, on the index and on the record. Asking for a
//! whole batch's memory first lets the misses overlap.

use std::ops::Range;

use tollgate_core::{Algorithm, Limit, Operation, Request, Time, Window};
use tollgate_protocol::{Args, GrammarError, Replies, RequestTemplate, parse_request};
use tollgate_store::{Key, KeyHash, Store};

use crate::clients::Seat;
use crate::tally::Observer;

const BATCH_LEN: usize = 64;

struct Pending {
    operation: Operation,
    key: Range<usize>,
    request: usize,
}

pub(crate) struct Batch {
    pending: Vec<Pending>,
    hashes: Vec<KeyHash>,
    keys: Vec<u8>,
    /// A ring, reused with its memory. It is longer than a batch, so none in use is overwritten.
    requests: Vec<Request>,
    /// The last command that was parsed: its bytes, what it does, and its place in the ring.
    last: (RequestTemplate, Operation, usize),
    pub(crate) observer: Observer,
}

impl Default for Batch {
    fn default() -> Batch {
        let blank =
            Request::new(Limit::new(Algorithm::Fixed, 0, Window::MONTH).expect("a valid limit"));
        let (requests, last) = (
            vec![blank; BATCH_LEN + 1],
            (RequestTemplate::default(), Operation::Peek, 0),
        );
        Batch {
            pending: Vec::new(),
            hashes: Vec::new(),
            keys: Vec::new(),
            requests,
            last,
            observer: Observer::default(),
        }
    }
}

impl Batch {
    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.pending.len() == BATCH_LEN
    }

    /// Parses a command, which becomes the last.
    #[inline]
    pub(crate) fn parse<'a>(
        &mut self,
        operation: Operation,
        args: Args<'a>,
    ) -> Result<(), GrammarError<'a>> {
        let request = (self.last.2 + 1) % (BATCH_LEN + 1);
        parse_request(operation, args.from(2).iter(), &mut self.requests[request])?;
        self.last.0.set(args);
        (self.last.1, self.last.2) = (operation, request);
        Ok(())
    }

    /// The key and length of the command at the start of `input`, if it is the last one but for its key.
    #[inline]
    pub(crate) fn find_repeat<'a>(&self, input: &'a [u8]) -> Option<(&'a [u8], usize)> {
        self.last
            .0
            .match_start(input)
            .map(|found| (found.key, found.len))
    }

    /// Adds the last command, on this key.
    #[inline(always)]
    pub(crate) fn push(&mut self, store: &Store, key: &[u8]) {
        self.hashes.push(store.key(key).hash);
        let (_, operation, request) = self.last;
        self.pending.push(Pending {
            operation,
            key: self.keys.len()..self.keys.len() + key.len(),
            request,
        });
        self.keys.extend_from_slice(key);
    }

    /// Makes the decisions, and writes their replies.
    #[inline(never)]
    pub(crate) fn run(&mut self, seat: &Seat, now: Time, out: &mut Replies) {
        let store = &*seat.node.store;
        if self.hashes.len() > 1 {
            let logs =
                self.requests[self.pending[0].request].limits()[0].algorithm() == Algorithm::Log;
            store.prefetch(&self.hashes, logs);
        }
        for (pending, hash) in self.pending.iter().zip(&self.hashes) {
            let key = Key {
                bytes: &self.keys[pending.key.clone()],
                hash: *hash,
            };
            let request = &self.requests[pending.request];
            match store.decide(key, pending.operation, request, now) {
                Ok(decision) => {
                    if pending.operation == Operation::Hit {
                        self.observer.note(seat, key.bytes, request, &decision, now);
                    }
                    out.decision(&decision);
                }
                Err(error) => {
                    seat.tally().errors.add(1);
                    out.error(format_args!("ERR {error}"));
                }
            }
        }
        self.pending.clear();
        self.hashes.clear();
        self.keys.clear();
    }
}
