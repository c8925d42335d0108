//! Remembers denials for a moment, so that a flood on one key does not reach its node.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use dashmap::DashMap;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{Decision, Request, Source};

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
    ticket: Ticket,
    answered_at: Instant,
    expires_at: Instant,
    is_being_renewed: bool,
}

/// When a call began, and its key's generation at that time.
pub(super) struct Ticket {
    generation: u32,
    asked_at: Instant,
}

/// What a caller does if the denial is due for renewal.
#[derive(PartialEq)]
enum Renewal {
    Claim,
    Leave,
}

pub(super) struct RecentDenials {
    by_key: DashMap<Box<[u8]>, Vec<Denial>, ahash::RandomState>,
    /// The number of keys, which the map could only count by locking every shard.
    len: AtomicUsize,
    /// Keys share these by hash. A refund raises one, which also voids denials still on their way.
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
        self.look_up(key, request, Renewal::Leave)
    }

    /// Like `find`, but it may give `None` so that this caller renews the denial at the node.
    pub(super) fn find_or_claim_renewal(&self, key: &[u8], request: &Request) -> Option<Decision> {
        self.look_up(key, request, Renewal::Claim)
    }

    /// It is taken before a call, and given to [`RecentDenials::record`] after it.
    pub(super) fn ticket(&self, key: &[u8]) -> Ticket {
        Ticket {
            generation: self.generation(key).load(SeqCst),
            asked_at: Instant::now(),
        }
    }

    /// Records what the node said.
    pub(super) fn record(&self, key: &[u8], request: &Request, decision: Decision, ticket: Ticket) {
        // The node has to see each denial that counts toward a ban.
        let is_strike = request.core.ban().is_some() && !decision.banned;
        if decision.allowed || is_strike {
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

    fn look_up(&self, key: &[u8], request: &Request, renewal: Renewal) -> Option<Decision> {
        if self.len.load(SeqCst) == 0 {
            return None;
        }
        let mut denials = self.by_key.get_mut(key)?;
        let now = Instant::now();
        let generation = self.generation(key).load(SeqCst);
        let denial = denials.iter_mut().find(|denial| {
            now < denial.expires_at
                && denial.ticket.generation == generation
                && denial.request == *request
        })?;
        if !denial.is_being_renewed && now >= denial.ticket.asked_at + RENEWAL_AGE {
            denial.is_being_renewed = renewal == Renewal::Claim;
            return None;
        }
        let age = now - denial.answered_at;
        Some(denial.decision.aged(age, Source::RecentDenial))
    }

    fn remove(&self, key: &[u8], request: &Request) {
        if self.len.load(SeqCst) > 0
            && let Some(mut denials) = self.by_key.get_mut(key)
        {
            denials.retain(|denial| denial.request != *request);
        }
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
