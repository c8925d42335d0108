//! Records each hit, for the metrics and for `RL.TOP`.

use std::sync::Arc;

use tollgate_core::{Decision, Request, Time};
use tollgate_store::{HotKeys, Sampler};

use crate::stats::{HitResult, WorkerStats};

/// The node's hottest keys, which all workers sample into.
#[derive(Default)]
pub(crate) struct TopKeys {
    pub(crate) most_hit: HotKeys,
    pub(crate) most_denied: HotKeys,
}

/// Records one worker's hits.
pub(crate) struct HitRecorder {
    top_keys: Arc<TopKeys>,
    hit_sampler: Sampler,
    denial_sampler: Sampler,
}

impl HitRecorder {
    pub(crate) fn new(top_keys: Arc<TopKeys>) -> HitRecorder {
        HitRecorder {
            top_keys,
            hit_sampler: Sampler::default(),
            denial_sampler: Sampler::default(),
        }
    }

    #[inline]
    pub(crate) fn record(
        &mut self,
        stats: &WorkerStats,
        key: &[u8],
        request: &Request,
        decision: &Decision,
        now: Time,
    ) {
        // A ban names no limit, and counts under the first one's algorithm.
        let limit = &request.limits()[usize::from(decision.which.unwrap_or(0))];
        let result = HitResult::of(decision);
        stats.hits(limit.algorithm(), result).add(1);

        let top_keys = &*self.top_keys;
        self.hit_sampler.record(&top_keys.most_hit, key, now);
        if !decision.allowed {
            self.denial_sampler.record(&top_keys.most_denied, key, now);
        }
    }
}
