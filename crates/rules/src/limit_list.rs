//! The limits that a rule puts on one tier or one client.

use std::borrow::Cow;
use std::ops::Deref;

use tollgate_core::{Algorithm, Limit, MAX_LIMITS, Start};

/// A limit that is `from billing` is kept as it is for a client with no billing start.
#[derive(Debug, Default)]
pub(crate) struct LimitList {
    limits: Vec<Limit>,
    from_billing: [bool; MAX_LIMITS],
}

impl LimitList {
    /// There must be room for it.
    pub(crate) fn push(&mut self, limit: Limit, is_from_billing: bool) {
        self.from_billing[self.limits.len()] = is_from_billing;
        // A limit is large, and there may be a list for each client.
        self.limits.reserve_exact(1);
        self.limits.push(limit);
    }

    pub(crate) fn has(&self, algorithm: Algorithm) -> bool {
        self.iter().any(|limit| limit.algorithm() == algorithm)
    }

    /// Whether it has limits, and all are on requests in flight.
    pub(crate) fn has_only_places(&self) -> bool {
        !self.is_empty()
            && self
                .iter()
                .all(|limit| limit.algorithm() == Algorithm::Concurrent)
    }

    pub(crate) fn follows_billing(&self) -> bool {
        self.from_billing.contains(&true)
    }

    /// The limits for a client. Its billing start is looked up only if one of them needs it.
    pub(crate) fn with_billing_start<'s>(
        &self,
        find_start: impl FnOnce() -> Option<&'s Start>,
    ) -> Cow<'_, [Limit]> {
        let mut limits = Cow::Borrowed(&self.limits[..]);
        if self.follows_billing()
            && let Some(start) = find_start()
        {
            for (limit, is_from_billing) in limits.to_mut().iter_mut().zip(self.from_billing) {
                if is_from_billing {
                    let started = limit.clone().with_start(start.clone());
                    *limit = started.expect("a limit with a start is fixed");
                }
            }
        }
        limits
    }

    /// The limits as a rules file can spell them.
    pub(crate) fn to_texts(&self) -> Vec<String> {
        let mut texts = Vec::new();
        for (limit, is_from_billing) in self.limits.iter().zip(self.from_billing) {
            let start = if is_from_billing { " from billing" } else { "" };
            texts.push(format!("{limit}{start}"));
        }
        texts
    }
}

impl Deref for LimitList {
    type Target = [Limit];

    fn deref(&self) -> &[Limit] {
        &self.limits
    }
}
