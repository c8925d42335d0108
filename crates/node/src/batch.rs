//! Decisions that have been parsed and wait to be made together.
//!
//! A decision's time goes mostly to two cache misses, on the index and on the record. Asking for a
//! whole batch's memory first lets the misses overlap.

use std::ops::Range;

use tollgate_core::{Algorithm, Limit, Operation, Request, Time, Window};
use tollgate_protocol::{Args, GrammarError, Replies, parse_request};
use tollgate_store::{Key, KeyHash, Store};

const BATCH_LEN: usize = 32;

struct Pending {
    operation: Operation,
    key: Range<usize>,
    request: usize,
}

pub(crate) struct Batch {
    pending: Vec<Pending>,
    hashes: Vec<KeyHash>,
    keys: Vec<u8>,
    /// Reused from batch to batch, with their memory.
    requests: Vec<Request>,
}

impl Default for Batch {
    fn default() -> Batch {
        let blank = Request::new(Limit::new(Algorithm::Fixed, 0, Window::MONTH).expect("a valid limit"));
        Batch { pending: Vec::new(), hashes: Vec::new(), keys: Vec::new(), requests: vec![blank; BATCH_LEN] }
    }
}

impl Batch {
    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.pending.len() == BATCH_LEN
    }

    /// Adds a command, given its key and the arguments after that.
    #[inline]
    pub(crate) fn push<'a>(
        &mut self,
        store: &Store,
        operation: Operation,
        args: Args<'a>,
    ) -> Result<(), GrammarError<'a>> {
        let request = self.pending.len();
        parse_request(operation, args.from(1).iter(), &mut self.requests[request])?;
        let key = &args[0];
        self.hashes.push(store.key(key).hash);
        self.pending.push(Pending { operation, key: self.keys.len()..self.keys.len() + key.len(), request });
        self.keys.extend_from_slice(key);
        Ok(())
    }

    /// Makes the decisions, and writes their replies.
    pub(crate) fn run(&mut self, store: &Store, now: Time, out: &mut Replies) {
        if self.hashes.len() > 1 {
            store.prefetch(&self.hashes);
        }
        for (pending, hash) in self.pending.drain(..).zip(self.hashes.drain(..)) {
            let key = Key { bytes: &self.keys[pending.key], hash };
            match store.decide(key, pending.operation, &self.requests[pending.request], now) {
                Ok(decision) => out.decision(&decision),
                Err(error) => out.error(format_args!("ERR {error}")),
            }
        }
        self.keys.clear();
    }
}
