//! What each worker has done, counted without contention.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tollgate_core::{Algorithm, Decision, Request, Time};
use tollgate_store::Sampler;

use crate::clients::Seat;

/// A count that one thread adds to and any thread reads.
#[derive(Default)]
pub(crate) struct Count(AtomicU64);

impl Count {
    #[inline]
    pub(crate) fn add(&self, more: u64) {
        self.0.store(self.get() + more, Relaxed);
    }

    #[inline]
    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// How a hit ended.
#[derive(Clone, Copy)]
pub(crate) enum Verdict {
    Allowed,
    Denied,
    Banned,
}

#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) commands: Count,
    pub(crate) errors: Count,
    hits: [[Count; 3]; Algorithm::ALL.len()],
}

impl Tally {
    #[inline]
    pub(crate) fn hits(&self, algorithm: Algorithm, verdict: Verdict) -> &Count {
        &self.hits[algorithm as usize][verdict as usize]
    }
}

/// Counts one worker's hits, for the metrics and for `RL.TOP`.
#[derive(Default)]
pub(crate) struct Observer {
    hits: Sampler,
    denials: Sampler,
}

impl Observer {
    #[inline]
    pub(crate) fn note(
        &mut self,
        seat: &Seat,
        key: &[u8],
        request: &Request,
        decision: &Decision,
        now: Time,
    ) {
        let verdict = match decision.which {
            _ if decision.allowed => Verdict::Allowed,
            Some(_) => Verdict::Denied,
            None => Verdict::Banned,
        };
        let reported = &request.limits()[usize::from(decision.which.unwrap_or(0))];
        seat.tally().hits(reported.algorithm(), verdict).add(1);
        self.hits.note(&seat.node.most_hit, key, now);
        if !decision.allowed {
            self.denials.note(&seat.node.most_denied, key, now);
        }
    }
}
