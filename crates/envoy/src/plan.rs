//! From a request's descriptors to the steps of a plan.

use std::borrow::Cow;
use std::sync::Arc;

use tollgate_core::{MAX_AMOUNT, Operation};
use tollgate_rules::{OnFailure, Part, Rule, Step, StoreKey};
use tonic::Status;

use crate::Settings;
use crate::config::{self, Config, DescriptorLimit, Quota};
use crate::metadata::Metadata;
use crate::proto::{RateLimitDescriptor, RateLimitOverride, RateLimitRequest, Unit};

const MAX_DESCRIPTORS: usize = 1024;

/// What applies to one of a request's descriptors.
pub(crate) enum Match {
    /// No limit matches it, or another descriptor's replaces the one that does.
    Nothing,
    Unlimited,
    /// It has the plan's next step.
    Limited {
        name: String,
        unit: Unit,
        metadata: Option<Arc<Metadata>>,
    },
}

/// A request's steps, and a match for each of its descriptors.
#[derive(Default)]
pub(crate) struct Planned {
    pub(crate) steps: Vec<Step>,
    pub(crate) matches: Vec<Match>,
    /// Whether a descriptor adds an amount of its own. That is how Envoy reports usage after a
    /// response, in a call that looks like any other. Usage that has happened must count even if it
    /// is more than what is left.
    pub(crate) reports_usage: bool,
}

struct Found<'a> {
    limit: Cow<'a, DescriptorLimit>,
    key: StoreKey,
}

pub(crate) fn plan(
    config: &Config,
    request: &RateLimitRequest,
    settings: Settings,
) -> Result<Planned, Status> {
    if request.domain.is_empty() || !(1..=MAX_DESCRIPTORS).contains(&request.descriptors.len()) {
        return Err(Status::invalid_argument(format!(
            "a request must have a domain, and 1 to {MAX_DESCRIPTORS} descriptors"
        )));
    }
    let mut all_found = Vec::new();
    let mut replaced = Vec::new();
    for descriptor in &request.descriptors {
        let found = find(config, &request.domain, descriptor, settings.on_failure)?;
        if let Some(found) = &found {
            replaced.extend_from_slice(&found.limit.replaces);
        }
        all_found.push(found);
    }

    let mut planned = Planned::default();
    for (descriptor, found) in request.descriptors.iter().zip(all_found) {
        let Some(Found { limit, key }) = found else {
            planned.matches.push(Match::Nothing);
            continue;
        };
        let matched = match &limit.quota {
            None => Match::Unlimited,
            Some(_) if replaced.contains(&limit.name) => Match::Nothing,
            Some(quota) => {
                let (operation, cost) = match hits(request, descriptor) {
                    0 => (Operation::Peek, peek_cost(quota, settings)),
                    hits if descriptor.is_negative_hits => (Operation::Refund, hits),
                    hits => (Operation::Hit, hits),
                };
                if operation == Operation::Hit && descriptor.hits_addend.is_some() {
                    planned.reports_usage = true;
                }
                let part = Part {
                    rule: limit.rule.clone(),
                    limits: vec![quota.limit.clone()],
                    cost,
                };
                planned.steps.push(Step {
                    key,
                    operation,
                    parts: vec![part],
                });
                Match::Limited {
                    name: limit.name.clone(),
                    unit: quota.unit,
                    metadata: limit.metadata.clone(),
                }
            }
        };
        planned.matches.push(matched);
    }
    Ok(planned)
}

/// A descriptor's own limit wins over the configuration's, but only in a domain that is known.
fn find<'a>(
    config: &'a Config,
    domain: &str,
    descriptor: &RateLimitDescriptor,
    on_failure: OnFailure,
) -> Result<Option<Found<'a>>, Status> {
    let Some(level) = config.domains.get(domain) else {
        return Ok(None);
    };
    if let Some(own) = &descriptor.limit {
        let entries = descriptor.entries.iter();
        let entries = entries.map(|entry| (entry.key.as_str(), entry.value.as_slice()));
        return Ok(Some(Found {
            limit: Cow::Owned(own_limit(domain, own, on_failure)?),
            key: StoreKey::for_descriptor(domain, entries),
        }));
    }
    let found = config::find(domain, level, &descriptor.entries);
    Ok(found.map(|(limit, key)| Found {
        limit: Cow::Borrowed(limit),
        key,
    }))
}

fn own_limit(
    domain: &str,
    own: &RateLimitOverride,
    on_failure: OnFailure,
) -> Result<DescriptorLimit, Status> {
    let quota = Quota::new(own.requests_per_unit, own.unit())
        .ok_or_else(|| Status::invalid_argument("a descriptor's own limit has no known unit"))?;
    Ok(DescriptorLimit {
        rule: Arc::new(Rule::new(format!("{domain}.override"), on_failure)),
        name: String::new(),
        replaces: Vec::new(),
        quota: Some(quota),
        metadata: None,
    })
}

fn hits(request: &RateLimitRequest, descriptor: &RateLimitDescriptor) -> u64 {
    // A request cannot tell 0 from unset, but a descriptor can.
    let usual_hits = u64::from(request.hits_addend.max(1));
    descriptor.hits_addend.unwrap_or(usual_hits).min(MAX_AMOUNT)
}

/// A peek of 1 is over once nothing is left. A peek of 0 is over once the count has passed the limit,
/// as in envoyproxy/ratelimit. A limit of 0 keeps no count, and so could never be passed.
fn peek_cost(quota: &Quota, settings: Settings) -> u64 {
    if settings.count_denied && quota.limit.count() > 0 {
        0
    } else {
        1
    }
}
