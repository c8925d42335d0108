//! Counts requests for the reports to the rules service.
//!
//! A request adds to its thread's [`tally`]. Everything else, such as spelling ids and ranking
//! clients, waits until the tallies are taken for a report.

mod rows;
mod sketch;
mod tally;

use std::mem;
use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ahash::RandomState;
use parking_lot::{Mutex, MutexGuard};
use tollgate_rules::report::Traffic;
use tollgate_rules::{RequestClient, RuleSet};

use self::tally::Tally;
use crate::{Refusal, Verdict};

const MAX_SHARDS: usize = 64;

/// Counts an [`Engine`](crate::Engine)'s requests, in bounded memory. Clones share the counts.
#[derive(Clone)]
pub struct TrafficCounter {
    shards: Arc<[Shard]>,
    /// All tallies hash alike, so that they can be merged.
    hasher: RandomState,
}

/// Aligned so that two threads' locks are not in one cache line.
#[repr(align(128))]
struct Shard(Mutex<Tally>);

impl TrafficCounter {
    /// A counter at zero.
    pub fn new() -> TrafficCounter {
        let hasher = RandomState::new();
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let shards = (0..cores.min(MAX_SHARDS))
            .map(|_| Shard(Mutex::new(Tally::new(hasher.clone()))))
            .collect();
        TrafficCounter { shards, hasher }
    }

    /// What has been counted since the last call. `rules` spell the clients' ids.
    pub fn take(&self, rules: &RuleSet) -> Traffic {
        let mut sum = Tally::new(self.hasher.clone());
        for shard in self.shards.iter() {
            let tally = mem::replace(&mut *shard.0.lock(), Tally::new(self.hasher.clone()));
            sum.merge(tally);
        }
        rows::traffic_of(sum, rules)
    }

    pub(crate) fn count_verdict(&self, client: Option<&RequestClient>, verdict: &Verdict) {
        let mut tally = self.own_tally();
        match verdict.refusal() {
            Some(refusal) => tally.count_refusal(client, refusal, verdict.steps()),
            None => tally.count_passed(client, verdict.steps()),
        }
    }

    /// For a request that has no plan.
    pub(crate) fn count_refusal(&self, client: Option<&RequestClient>, refusal: &Refusal) {
        self.own_tally().count_refusal(client, refusal, &[]);
    }

    fn own_tally(&self) -> MutexGuard<'_, Tally> {
        static NEXT_THREAD: AtomicUsize = AtomicUsize::new(0);
        thread_local! {
            static THREAD: usize = NEXT_THREAD.fetch_add(1, Relaxed);
        }
        let index = THREAD.with(|thread| thread % self.shards.len());
        self.shards[index].0.lock()
    }
}

impl Default for TrafficCounter {
    fn default() -> TrafficCounter {
        TrafficCounter::new()
    }
}
