//! Remembers denials for a moment, so that a flood on one key does not reach its node.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use dashmap::DashMap;
use parking_lot::Mutex;
use tokio::time::Instant;
use tollgate_core::Algorithm;

use crate::{Decision, FullDecision, LimitStatus, Request, Source};

const MAX_KEYS: usize = 16_384;
const MAX_REQUESTS_PER_KEY: usize = 8;
/// The longest that a denial is repeated, since somebody else may have reset the key.
const MAX_AGE: Duration = Duration::from_secs(1);
/// From this age one caller asks the node again, so that the flood does not all ask at once.
const RENEWAL_AGE: Duration = Duration::from_millis(900);
const GENERATIONS: usize = 4096;

struct Denial {
    request: Request,
    decision: Decision,
    /// It is empty if the node was not asked for them.
    limits: Vec<LimitStatus>,
    ticket: Ticket,
    answered_at: Instant,
    expires_at: Instant,
    is_being_renewed: bool,
}

impl Denial {
    fn decision_at(&self, now: Instant) -> Decision {
        self.decision
            .aged(now - self.answered_at, Source::RecentDenial)
    }

    fn limits_at(&self, now: Instant) -> Vec<LimitStatus> {
        let age = now - self.answered_at;
        self.limits.iter().map(|status| status.aged(age)).collect()
    }
}

/// When a call began, and its keys' generation at that time.
pub(super) struct Ticket {
    generation: u32,
    asked_at: Instant,
}

/// What a caller does if the denial is due for renewal.
#[derive(PartialEq)]
enum IfDue {
    ClaimRenewal,
    LeaveRenewal,
}

pub(super) struct RecentDenials {
    by_key: DashMap<Box<[u8]>, Vec<Denial>, ahash::RandomState>,
    /// The number of keys, which the map could only count by locking every shard.
    len: AtomicUsize,
    /// Keys share these by hash. A refund or a settlement raises one, which also voids denials still
    /// on their way.
    generations: Box<[AtomicU32]>,
    next_purge: Mutex<Instant>,
}

impl RecentDenials {
    pub(super) fn new() -> RecentDenials {
        RecentDenials {
            by_key: DashMap::default(),
            len: AtomicUsize::new(0),
            generations: (0..GENERATIONS).map(|_| AtomicU32::new(0)).collect(),
            next_purge: Mutex::new(Instant::now()),
        }
    }

    /// The denial that a hit with this very request would get.
    pub(super) fn find(&self, key: &[u8], request: &Request) -> Option<Decision> {
        self.look_up(key, request, IfDue::LeaveRenewal, Denial::decision_at)
    }

    /// Like `find`, but it may give `None` so that this caller renews the denial at the node.
    pub(super) fn find_or_claim_renewal(&self, key: &[u8], request: &Request) -> Option<Decision> {
        self.look_up(key, request, IfDue::ClaimRenewal, Denial::decision_at)
    }

    /// Like `find_or_claim_renewal`, for a caller that needs every limit's status.
    pub(super) fn find_in_full(&self, key: &[u8], request: &Request) -> Option<FullDecision> {
        let read = |denial: &Denial, now| FullDecision {
            decision: denial.decision_at(now),
            limits: denial.limits_at(now),
        };
        let full = self.look_up(key, request, IfDue::ClaimRenewal, read)?;
        if full.limits.is_empty() {
            None
        } else {
            Some(full)
        }
    }

    /// It is taken before a call, and given to [`RecentDenials::record`] after it.
    pub(super) fn ticket(&self, key: &[u8], request: &Request) -> Ticket {
        Ticket {
            generation: self.generation_of_all(key, request),
            asked_at: Instant::now(),
        }
    }

    /// Records what the node said.
    pub(super) fn record(
        &self,
        key: &[u8],
        request: &Request,
        decision: Decision,
        limits: &[LimitStatus],
        ticket: Ticket,
    ) {
        if decision.allowed || !may_repeat(request, decision, limits) {
            self.remove(key, request);
            return;
        }
        let now = Instant::now();
        self.purge(now);
        if self.len.load(SeqCst) >= MAX_KEYS && !self.by_key.contains_key(key) {
            return;
        }
        // The wait runs from before the call, less the node's rounding, so it is never too long.
        let wait = decision.retry_after.unwrap_or(Duration::MAX);
        let lifetime = wait.saturating_sub(Duration::from_millis(1)).min(MAX_AGE);
        let mut denials = self.by_key.entry(key.into()).or_insert_with(|| {
            self.len.fetch_add(1, SeqCst);
            Vec::new()
        });
        denials.retain(|denial| now < denial.expires_at && denial.request != *request);
        if denials.len() < MAX_REQUESTS_PER_KEY {
            denials.push(Denial {
                request: request.clone(),
                decision,
                limits: limits.to_vec(),
                answered_at: now,
                expires_at: ticket.asked_at + lifetime,
                ticket,
                is_being_renewed: false,
            });
        }
    }

    pub(super) fn forget(&self, key: &[u8]) {
        self.generation(key).fetch_add(1, SeqCst);
    }

    fn look_up<T>(
        &self,
        key: &[u8],
        request: &Request,
        if_due: IfDue,
        read: impl FnOnce(&Denial, Instant) -> T,
    ) -> Option<T> {
        if self.len.load(SeqCst) == 0 {
            return None;
        }
        let mut denials = self.by_key.get_mut(key)?;
        let now = Instant::now();
        let generation = self.generation_of_all(key, request);
        let denial = denials.iter_mut().find(|denial| {
            now < denial.expires_at
                && denial.ticket.generation == generation
                && denial.request == *request
        })?;
        if !denial.is_being_renewed && now >= denial.ticket.asked_at + RENEWAL_AGE {
            denial.is_being_renewed = if_due == IfDue::ClaimRenewal;
            return None;
        }
        Some(read(denial, now))
    }

    fn remove(&self, key: &[u8], request: &Request) {
        if self.len.load(SeqCst) > 0
            && let Some(mut denials) = self.by_key.get_mut(key)
        {
            denials.retain(|denial| denial.request != *request);
        }
    }

    /// It changes whenever that of any of the request's keys does.
    fn generation_of_all(&self, key: &[u8], request: &Request) -> u32 {
        let mut sum = self.generation(key).load(SeqCst);
        for other in request.core.other_keys() {
            sum = sum.wrapping_add(self.generation(other).load(SeqCst));
        }
        sum
    }

    fn generation(&self, key: &[u8]) -> &AtomicU32 {
        let hash = self.by_key.hasher().hash_one(key);
        &self.generations[hash as usize % GENERATIONS]
    }

    /// Drops the keys whose denials have all expired, once a second at most.
    fn purge(&self, now: Instant) {
        let Some(mut next_purge) = self.next_purge.try_lock() else {
            return;
        };
        if now < *next_purge {
            return;
        }
        *next_purge = now + MAX_AGE;
        self.by_key.retain(|_, denials| {
            let is_live = denials.iter().any(|denial| now < denial.expires_at);
            if !is_live {
                self.len.fetch_sub(1, SeqCst);
            }
            is_live
        });
    }
}

/// Whether a denial may be given again without asking the node.
fn may_repeat(request: &Request, decision: Decision, limits: &[LimitStatus]) -> bool {
    // The node has to see each denial that counts toward a ban.
    let is_strike = request.core.ban().is_some() && !decision.banned;
    // Somebody else may be allowed with the same id, and the next hit is then a resend.
    if is_strike || request.core.id().is_some() {
        return false;
    }
    // A place may come free at any moment, so each `concurrent` limit must be known to have room.
    for (index, limit) in request.core.limits().iter().enumerate() {
        let has_room = limits.get(index).is_some_and(|status| status.allowed);
        if limit.algorithm() == Algorithm::Concurrent && !has_room {
            return false;
        }
    }
    true
}
