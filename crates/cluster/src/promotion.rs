//! After a failover, a new owner waits to hear whether another follower has a fresher replica.

use std::collections::BTreeSet;

use crate::topology::{IncarnationId, Topology};

/// How long the other followers have to make their offers.
const OFFER_TIMEOUT_MS: u64 = 300;
/// How long commands are held for a fresher replica. One that takes longer is merged afterwards.
const FETCH_TIMEOUT_MS: u64 = 1000;

#[derive(Default)]
pub(crate) struct Promotion {
    /// The other followers that have made no offer yet.
    unheard: BTreeSet<IncarnationId>,
    /// The follower that is sending its fresher replica.
    fetching_from: Option<IncarnationId>,
    deadline_ms: u64,
}

impl Promotion {
    pub(crate) fn wait_for(&mut self, follower: IncarnationId, now_ms: u64) {
        self.unheard.insert(follower);
        self.deadline_ms = now_ms + OFFER_TIMEOUT_MS;
    }

    pub(crate) fn set_topology(&mut self, topology: &Topology) {
        self.unheard.retain(|id| topology.contains(*id));
        if self.fetching_from.is_some_and(|id| !topology.contains(id)) {
            self.fetching_from = None;
        }
    }

    /// A follower has offered nothing fresher.
    pub(crate) fn heard_from(&mut self, follower: IncarnationId) {
        self.unheard.remove(&follower);
    }

    /// Only one follower may send its replica at a time.
    pub(crate) fn may_fetch_from(&self, follower: IncarnationId) -> bool {
        self.fetching_from.is_none_or(|id| id == follower)
    }

    pub(crate) fn start_fetch(&mut self, follower: IncarnationId, now_ms: u64) {
        self.deadline_ms = now_ms + FETCH_TIMEOUT_MS;
        self.fetching_from = Some(follower);
    }

    pub(crate) fn end_fetch(&mut self, follower: IncarnationId, now_ms: u64) {
        if self.fetching_from == Some(follower) {
            self.fetching_from = None;
            self.heard_from(follower);
            self.deadline_ms = now_ms + OFFER_TIMEOUT_MS;
        }
    }

    pub(crate) fn is_over(&self, now_ms: u64) -> bool {
        now_ms >= self.deadline_ms || (self.fetching_from.is_none() && self.unheard.is_empty())
    }
}
