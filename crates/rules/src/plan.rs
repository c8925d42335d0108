//! A plan: the commands that decide one request. The engine carries it out.

use std::sync::Arc;
use std::time::Duration;

use tollgate_core::{Algorithm, BanPolicy, Limit, Operation};

use crate::key::StoreKey;
use crate::rule::Rule;

/// The commands that decide a request.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The steps, in the order in which to run them. There are none if no rule limits the request.
    pub steps: Vec<Step>,
    /// What the `local` policy divides limits by.
    pub instances: u32,
    /// Whether the response also gets `RateLimit` and `RateLimit-Policy`.
    pub ietf_headers: bool,
}

/// One atomic command: the rules that share a key.
#[derive(Clone, Debug)]
pub struct Step {
    /// The key that it counts on.
    pub key: StoreKey,
    /// What it does. A rules file only ever hits, but Envoy can also peek and refund.
    pub operation: Operation,
    /// The rules: at least one.
    pub parts: Vec<Part>,
}

/// One rule's share of a step.
#[derive(Clone, Debug)]
pub struct Part {
    /// The rule.
    pub rule: Arc<Rule>,
    /// Its limits for the caller's tier: at least one.
    pub limits: Vec<Limit>,
    /// The request's cost under it.
    pub cost: u64,
}

impl Step {
    /// The command's limits, each with its part.
    pub fn limits(&self) -> impl Iterator<Item = (&Limit, &Part)> {
        self.parts
            .iter()
            .flat_map(|part| part.limits.iter().map(move |limit| (limit, part)))
    }

    /// The limit that a decision reports, by its index in [`Step::limits`], and its part.
    pub fn limit_at(&self, index: usize) -> (&Limit, &Part) {
        let mut limits = self.limits();
        limits.nth(index).expect("the client checks the index")
    }

    /// The longest hold. Queues on one key share their hold, so the shortest `max_wait` applies.
    pub fn max_wait(&self) -> Option<Duration> {
        let leaky_parts = self.parts.iter().filter(|part| part.has_leaky_limit());
        let shortest_ms = leaky_parts.filter_map(|part| part.rule.max_wait_ms).min()?;
        Some(Duration::from_millis(shortest_ms))
    }

    /// Whether it has a leaky limit.
    pub fn has_queue(&self) -> bool {
        self.parts.iter().any(Part::has_leaky_limit)
    }

    /// Whether it has a concurrent limit.
    pub fn holds_places(&self) -> bool {
        self.limits()
            .any(|(limit, _)| limit.algorithm() == Algorithm::Concurrent)
    }

    /// Whether the response can change what it costs.
    pub fn watches_responses(&self) -> bool {
        self.parts.iter().any(|part| part.rule.watches_responses())
    }

    /// When denials earn a ban.
    pub fn ban(&self) -> Option<BanPolicy> {
        self.first_rule().ban
    }

    /// How often it is sent to the store, if it is counted in the process.
    pub fn sync(&self) -> Option<Duration> {
        self.first_rule().sync
    }

    /// Whether it only counts, and denies nothing.
    pub fn is_shadow(&self) -> bool {
        self.first_rule().shadow
    }

    /// Whether it is one of the plan's alternatives. See [`Rule::is_alternative`].
    pub fn is_alternative(&self) -> bool {
        self.first_rule().is_alternative
    }

    /// The rules of a step agree on `ban`, `sync`, `shadow` and `is_alternative`, so the first can
    /// answer for all.
    pub(crate) fn first_rule(&self) -> &Rule {
        &self.parts[0].rule
    }
}

impl Part {
    /// Whether it has a leaky limit.
    pub fn has_leaky_limit(&self) -> bool {
        self.limits
            .iter()
            .any(|limit| limit.algorithm() == Algorithm::Leaky)
    }
}
