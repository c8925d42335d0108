//! One thread's counts since the last report.

use std::sync::Arc;

use ahash::{AHashMap, RandomState};
use tollgate_client::{Decision, Limit, Source};
use tollgate_rules::report::Outcome;
use tollgate_rules::{PlanError, RequestClient, Rule};

use super::sketch::{ClientKey, ReasonKey, Sketch};
use crate::store_requests::is_concurrent;
use crate::{Refusal, TakenStep};

/// Each override and billing start makes a policy of its own. Past this, the policy is left out.
const MAX_REASONS: usize = 4096;
const MAX_LOW_LIMITS: usize = 1024;
/// A limit is nearly exhausted when no more than one part in this many is left.
const LOW_DIVISOR: u64 = 10;

/// An outcome, with the rule and the policy that caused it, and how often it came about.
pub(super) struct Reason {
    pub(super) outcome: Outcome,
    pub(super) rule: Option<Arc<Rule>>,
    pub(super) policy: String,
    pub(super) count: u64,
}

#[derive(Clone, Copy, Hash)]
enum Policy<'a> {
    None,
    Limit(&'a Limit),
    Cause(&'a str),
}

/// A limit that a client has nearly exhausted.
pub(super) struct LowLimit {
    pub(super) client: RequestClient,
    pub(super) rule: Arc<Rule>,
    pub(super) limit: u64,
    pub(super) remaining: u64,
}

pub(super) struct Reasons {
    hasher: RandomState,
    pub(super) by_key: AHashMap<ReasonKey, Reason>,
}

impl Reasons {
    fn count(&mut self, outcome: Outcome, rule: Option<&Arc<Rule>>, policy: Policy) -> ReasonKey {
        // A reason keeps its rule alive, so no other rule can have the address.
        let rule_address = rule.map(Arc::as_ptr);
        let key = self.hasher.hash_one((outcome, rule_address, policy));
        if let Some(reason) = self.by_key.get_mut(&key) {
            reason.count += 1;
            return key;
        }
        let policy = match policy {
            Policy::None => String::new(),
            Policy::Limit(_) | Policy::Cause(_) if self.by_key.len() >= MAX_REASONS => {
                return self.count(outcome, rule, Policy::None);
            }
            Policy::Limit(limit) => limit.to_string(),
            Policy::Cause(cause) => cause.to_owned(),
        };
        let reason = Reason {
            outcome,
            rule: rule.cloned(),
            policy,
            count: 1,
        };
        self.by_key.insert(key, reason);
        key
    }
}

pub(super) struct Tally {
    hasher: RandomState,
    /// Requests, in the order of [`Outcome::ALL`].
    pub(super) totals: [u64; Outcome::ALL.len()],
    pub(super) reasons: Reasons,
    pub(super) passed: Sketch,
    /// Known clients are customers. They have a sketch of their own, so that a flood of invented
    /// ids cannot hide why one was denied.
    pub(super) known_denied: Sketch,
    pub(super) unknown_denied: Sketch,
    pub(super) shadow_denied: Sketch,
    pub(super) low_limits: AHashMap<u64, LowLimit>,
}

impl Tally {
    pub(super) fn new(hasher: RandomState) -> Tally {
        Tally {
            hasher: hasher.clone(),
            totals: [0; Outcome::ALL.len()],
            reasons: Reasons {
                hasher,
                by_key: AHashMap::new(),
            },
            passed: Sketch::default(),
            known_denied: Sketch::default(),
            unknown_denied: Sketch::default(),
            shadow_denied: Sketch::default(),
            low_limits: AHashMap::new(),
        }
    }

    /// Counts a request that goes ahead.
    pub(super) fn count_passed(&mut self, client: Option<&RequestClient>, steps: &[TakenStep]) {
        let client = client.map(|client| (self.hasher.hash_one(client), client));
        let has_failed = steps
            .iter()
            .any(|taken| !taken.step.is_shadow() && passed_outcome(taken) == Outcome::Failed);
        let outcome = if has_failed {
            Outcome::Failed
        } else {
            Outcome::Allowed
        };
        self.totals[outcome as usize] += 1;

        let mut counts = client.map(|(key, client)| self.passed.count(key, client));
        if let Some(counts) = &mut counts {
            counts.add(self.reasons.count(outcome, None, Policy::None), 1);
        }
        for taken in steps {
            let outcome = passed_outcome(taken);
            for part in &taken.step.parts {
                let reason = self.reasons.count(outcome, Some(&part.rule), Policy::None);
                if let Some(counts) = &mut counts {
                    counts.add(reason, 1);
                }
            }
        }

        let mut is_shadow_denied = false;
        for taken in steps {
            let Some(decision) = taken.counter_decision() else {
                continue;
            };
            if !taken.step.is_shadow() {
                if let Some((key, client)) = client {
                    self.note_if_low(key, client, taken, decision);
                }
            } else if !decision.allowed {
                is_shadow_denied = true;
                self.count_shadow_denial(client, taken, decision);
            }
        }
        if is_shadow_denied {
            self.totals[Outcome::ShadowDenied as usize] += 1;
        }
    }

    /// Counts a request that is turned away, under the one rule that its response names.
    pub(super) fn count_refusal(
        &mut self,
        client: Option<&RequestClient>,
        refusal: &Refusal,
        steps: &[TakenStep],
    ) {
        let message;
        let (outcome, rule, policy) = match refusal {
            Refusal::Denied(status) => {
                let outcome = if status.decision.banned {
                    Outcome::Banned
                } else {
                    Outcome::Denied
                };
                (outcome, Some(&status.rule), Policy::Limit(&status.limit))
            }
            Refusal::Unavailable(cause) => {
                let failed = steps.iter().find(|taken| taken.refuses());
                let rule = failed.map(|taken| &taken.step.parts[0].rule);
                (Outcome::Refused, rule, Policy::Cause(cause.message()))
            }
            Refusal::Undecidable(PlanError::Blocked { .. }) => {
                (Outcome::Blocked, None, Policy::None)
            }
            Refusal::Undecidable(PlanError::Forbidden) => (Outcome::Forbidden, None, Policy::None),
            Refusal::Undecidable(error) => {
                message = error.to_string();
                (Outcome::Refused, None, Policy::Cause(&message))
            }
        };
        self.totals[outcome as usize] += 1;
        let reason = self.reasons.count(outcome, rule, policy);
        if let Some(client) = client {
            let sketch = if client.is_known() {
                &mut self.known_denied
            } else {
                &mut self.unknown_denied
            };
            let key = self.hasher.hash_one(client);
            sketch.count(key, client).add(reason, 1);
        }
    }

    pub(super) fn merge(&mut self, other: Tally) {
        for (sum, count) in self.totals.iter_mut().zip(other.totals) {
            *sum += count;
        }
        for (key, reason) in other.reasons.by_key {
            let count = reason.count;
            let entry = self.reasons.by_key.entry(key);
            entry.and_modify(|sum| sum.count += count).or_insert(reason);
        }
        self.passed.merge(other.passed);
        self.known_denied.merge(other.known_denied);
        self.unknown_denied.merge(other.unknown_denied);
        self.shadow_denied.merge(other.shadow_denied);
        for (key, low) in other.low_limits {
            let known = self.low_limits.get(&key);
            if known.is_none_or(|known| low.remaining < known.remaining) {
                self.low_limits.insert(key, low);
            }
        }
    }

    fn count_shadow_denial(
        &mut self,
        client: Option<(ClientKey, &RequestClient)>,
        taken: &TakenStep,
        denial: Decision,
    ) {
        let (limit, part) = taken.step.limit_at(denial.which);
        let rule = Some(&part.rule);
        let reason = self
            .reasons
            .count(Outcome::ShadowDenied, rule, Policy::Limit(limit));
        if let Some((key, client)) = client {
            self.shadow_denied.count(key, client).add(reason, 1);
        }
    }

    fn note_if_low(
        &mut self,
        client_key: ClientKey,
        client: &RequestClient,
        taken: &TakenStep,
        decision: Decision,
    ) {
        if decision.remaining > decision.limit / LOW_DIVISOR {
            return;
        }
        let (limit, part) = taken.step.limit_at(decision.which);
        // Places come back in a moment, and a limit that everybody shares is no client's own.
        if is_concurrent(limit) || taken.step.key.identity().is_none() {
            return;
        }
        let key = self.hasher.hash_one((client_key, Arc::as_ptr(&part.rule)));
        if let Some(low) = self.low_limits.get_mut(&key) {
            low.limit = decision.limit;
            low.remaining = decision.remaining;
        } else if self.low_limits.len() < MAX_LOW_LIMITS {
            let low = LowLimit {
                client: client.to_bounded(),
                rule: part.rule.clone(),
                limit: decision.limit,
                remaining: decision.remaining,
            };
            self.low_limits.insert(key, low);
        }
    }
}

/// The outcome of one step of a request that goes ahead.
fn passed_outcome(taken: &TakenStep) -> Outcome {
    match taken.answer.map(|decision| decision.source) {
        Ok(Source::FailedOpen | Source::FailedLocal) | Err(_) => Outcome::Failed,
        Ok(_) => Outcome::Allowed,
    }
}
