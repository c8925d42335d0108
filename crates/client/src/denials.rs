//! Remembers denials for a moment, so that a flood on one key does not reach its node.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use dashmap::DashMap;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{Decision, Request, Source};

const MAX_KEYS: usize = 16_384;
const MAX_REQUESTS_PER_KEY: usize = 8;
/// The longest that a denial is believed: somebody else may have reset the key.
const TRUSTED: Duration = Duration::from_secs(1);
/// From this age one caller asks the node again, so that the flood does not all ask at once.
const RENEWED: Duration = Duration::from_millis(900);
const GENERATIONS: usize = 4096;

struct Denial {
    request: Request,
    decision: Decision,
    generation: u32,
    asked: Instant,
    answered: Instant,
    until: Instant,
    renewing: bool,
}

/// When a call began, and what this client had forgiven by then.
pub(crate) struct Ticket {
    generation: u32,
    asked: Instant,
}

pub(crate) struct Denials {
    by_key: DashMap<Box<[u8]>, Vec<Denial>, ahash::RandomState>,
    len: AtomicUsize,
    /// Keys share these by hash. A refund moves one on, which also voids denials still on their way.
    generations: Box<[AtomicU32]>,
    next_purge: Mutex<Instant>,
}

impl Denials {
    pub(crate) fn new() -> Denials {
        let generations = (0..GENERATIONS).map(|_| AtomicU32::new(0)).collect();
        Denials {
            by_key: DashMap::default(),
            len: AtomicUsize::new(0),
            generations,
            next_purge: Instant::now().into(),
        }
    }

    fn generation(&self, key: &[u8]) -> &AtomicU32 {
        &self.generations[self.by_key.hasher().hash_one(key) as usize % GENERATIONS]
    }

    /// The denial that stands for this very request. With `will_ask`, `None` may mean that it is this
    /// caller's turn to renew it.
    pub(crate) fn find(&self, key: &[u8], request: &Request, will_ask: bool) -> Option<Decision> {
        if self.len.load(SeqCst) == 0 {
            return None;
        }
        let mut denials = self.by_key.get_mut(key)?;
        let (now, generation) = (Instant::now(), self.generation(key).load(SeqCst));
        let stands = |denial: &&mut Denial| {
            now < denial.until && denial.generation == generation && denial.request == *request
        };
        let denial = denials.iter_mut().find(stands)?;
        if !denial.renewing && now >= denial.asked + RENEWED {
            denial.renewing = will_ask;
            return None;
        }
        Some(
            denial
                .decision
                .aged(now - denial.answered, Source::RecentDenial),
        )
    }

    pub(crate) fn ticket(&self, key: &[u8]) -> Ticket {
        Ticket {
            generation: self.generation(key).load(SeqCst),
            asked: Instant::now(),
        }
    }

    /// Notes what the node said.
    pub(crate) fn note(
        &self,
        key: &[u8],
        request: &Request,
        decision: Decision,
        Ticket { generation, asked }: Ticket,
    ) {
        // Each denial under a ban policy is a strike, which the node has to see.
        if decision.allowed || (request.core.ban().is_some() && !decision.banned) {
            if self.len.load(SeqCst) > 0
                && let Some(mut denials) = self.by_key.get_mut(key)
            {
                denials.retain(|denial| denial.request != *request);
            }
            return;
        }
        let answered = Instant::now();
        self.purge(answered);
        if self.len.load(SeqCst) >= MAX_KEYS && !self.by_key.contains_key(key) {
            return;
        }
        // From before the call, and less the rounding, so that it never outlasts the true wait.
        let wait = decision.retry_after.map_or(TRUSTED, |wait| {
            wait.saturating_sub(Duration::from_millis(1))
        });
        let until = asked + wait.min(TRUSTED);
        let mut denials = self.by_key.entry(key.into()).or_insert_with(|| {
            self.len.fetch_add(1, SeqCst);
            Vec::new()
        });
        denials.retain(|denial| answered < denial.until && denial.request != *request);
        if denials.len() < MAX_REQUESTS_PER_KEY {
            denials.push(Denial {
                request: request.clone(),
                decision,
                generation,
                asked,
                answered,
                until,
                renewing: false,
            });
        }
    }

    pub(crate) fn forget(&self, key: &[u8]) {
        self.generation(key).fetch_add(1, SeqCst);
    }

    fn purge(&self, now: Instant) {
        let Some(mut due) = self.next_purge.try_lock().filter(|due| now >= **due) else {
            return;
        };
        *due = now + TRUSTED;
        self.by_key.retain(|_, denials| {
            let live = denials.iter().any(|denial| now < denial.until);
            self.len.fetch_sub(usize::from(!live), SeqCst);
            live
        });
    }
}
