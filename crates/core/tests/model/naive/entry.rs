//! The model of a counter as one limit sees it.

use tollgate_core::{Algorithm, Limit, LimitStatus, Wait, Window};

use super::counter::ModelCounter;
use super::search::{Micros, ms_until};

/// What all the limits that share a counter have in common.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct CounterId {
    pub(crate) algorithm: Algorithm,
    /// A lease is not a part of a counter's identity.
    pub(crate) window: Option<Window>,
    pub(super) name: Vec<u8>,
}

impl CounterId {
    pub(crate) fn of(limit: &Limit) -> CounterId {
        let window = match limit.algorithm() {
            Algorithm::Concurrent => None,
            _ => Some(limit.window()),
        };
        CounterId {
            algorithm: limit.algorithm(),
            window,
            name: limit.name().to_vec(),
        }
    }
}

/// A counter, and the last limit that named it.
pub(super) struct Entry {
    pub(super) limit: Limit,
    pub(super) counter: ModelCounter,
}

impl Entry {
    pub(super) fn is_unused(&self, now: Micros) -> bool {
        self.counter.is_unused(&self.limit, now)
    }

    /// A limit of 0 never changes its counter.
    pub(super) fn is_changeable(&self) -> bool {
        self.limit.count() > 0
    }

    pub(super) fn used(&self, now: Micros) -> u64 {
        self.counter.used(&self.limit, now) as u64
    }

    pub(super) fn reset_ms(&self, now: Micros) -> u64 {
        ms_until(now, |time| self.is_unused(time))
    }

    pub(super) fn status(&self, wait: Wait, now: Micros) -> LimitStatus {
        let capacity = self.limit.capacity();
        LimitStatus {
            capacity,
            remaining: capacity.saturating_sub(self.used(now)),
            wait,
            reset_ms: if capacity == 0 { 0 } else { self.reset_ms(now) },
        }
    }
}
