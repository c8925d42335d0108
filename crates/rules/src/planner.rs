//! Turns a request into the plan that decides it.

use std::cmp::Reverse;
use std::sync::Arc;

use tollgate_core::{Limit, MAX_LIMITS, Operation};

use crate::error::PlanError;
use crate::identity::{IdentityResolver, Occurrence, PathMatch};
use crate::key::StoreKey;
use crate::path;
use crate::plan::{Part, Plan, Step};
use crate::request::RequestInfo;
use crate::rule::Rule;
use crate::ruleset::RuleSet;
use crate::source::Source;

impl RuleSet {
    /// How much of the body to read before [`RuleSet::plan`], if a matching rule needs it.
    pub fn body_limit(&self, _request: &RequestInfo) -> Option<usize> {
        // No source reads the body.
        None
    }

    /// The commands that decide a request. If backends could read the request in several ways, it
    /// is counted under each.
    pub fn plan(&self, request: &RequestInfo) -> Result<Plan, PlanError> {
        if self.is_preflight(request) {
            return Ok(Plan {
                steps: Vec::new(),
                instances: self.instances,
                ietf_headers: self.ietf_headers,
            });
        }
        let hosts = self.hosts_to_match(request);
        let readings = path::readings(request.path())?;
        let mut steps = Vec::new();
        for occurrence in [Occurrence::First, Occurrence::Last] {
            let mut resolver = IdentityResolver::new(self, request, occurrence);
            for segments in &readings {
                for route in self.router.find(&hosts, segments) {
                    let rule = &self.rules[route.rule_index];
                    if rule.methods.matches(request.method) {
                        let pattern = &rule.paths[route.path_index];
                        let path = PathMatch { pattern, segments };
                        apply_rule(&mut steps, rule, request.method, path, &mut resolver)?;
                    }
                }
            }
            if !resolver.saw_conflicting_values() {
                // The last values would give the same keys as the first.
                break;
            }
        }
        steps.sort_by_key(StepOrder::of);
        Ok(Plan {
            steps,
            instances: self.instances,
            ietf_headers: self.ietf_headers,
        })
    }
}

/// Adds a matching rule to the steps, unless the client's tier is unlimited under it.
fn apply_rule<'a>(
    steps: &mut Vec<Step>,
    rule: &Arc<Rule>,
    method: &[u8],
    path: PathMatch<'a>,
    resolver: &mut IdentityResolver<'a>,
) -> Result<(), PlanError> {
    // Resolving the client can cost a hash, so a rule with tiers keeps the result for its key.
    let mut client_identity = None;
    let mut limits = &rule.limits[..];
    if !rule.tiers.is_empty() {
        let client = resolver.client(path);
        limits = rule.limits_for(client.tier);
        client_identity = Some(client.identity);
    }
    if limits.is_empty() {
        return Ok(());
    }
    let mut identities = Vec::with_capacity(rule.by.len());
    for source in &rule.by {
        if matches!(source, Source::Client)
            && let Some(identity) = client_identity.take()
        {
            identities.push(identity?);
        } else {
            identities.push(resolver.identity(source, path)?);
        }
    }
    let key = StoreKey::for_identities(rule.key_scope(), identities);
    let cost = rule.cost_of(method, path.segments);
    add_part(steps, key, rule, limits, cost);
    Ok(())
}

/// Adds a rule's limits to a step on the same key if one has room, or else to a new step.
fn add_part(steps: &mut Vec<Step>, key: StoreKey, rule: &Arc<Rule>, limits: &[Limit], cost: u64) {
    if let Some(part) = find_part(steps, &key, rule) {
        // Another reading of the request has the same counters. They are charged only once.
        part.cost = part.cost.max(cost);
        return;
    }
    let part = Part {
        rule: Arc::clone(rule),
        limits: limits.to_vec(),
        cost,
    };
    for step in steps.iter_mut() {
        if step.key == key
            && step.sync() == rule.sync
            // A decision reports one limit, so a rule that reports itself needs its own.
            && rule.own_headers.is_none()
            && step.first_rule().own_headers.is_none()
            && step.limits().count() + limits.len() <= MAX_LIMITS
        {
            step.parts.push(part);
            return;
        }
    }
    steps.push(Step {
        key,
        operation: Operation::Hit,
        parts: vec![part],
    });
}

fn find_part<'a>(steps: &'a mut [Step], key: &StoreKey, rule: &Arc<Rule>) -> Option<&'a mut Part> {
    steps
        .iter_mut()
        .filter(|step| step.key == *key)
        .flat_map(|step| &mut step.parts)
        .find(|part| Arc::ptr_eq(&part.rule, rule))
}

/// The sort key of a step. Earlier fields matter more, and `false` sorts first.
///
/// A step is refunded if a later one denies, so the steps that a refund harms run late.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct StepOrder {
    /// Shadow rules run last.
    is_shadow: bool,
    /// Bans run first, so that a banned client touches no other counter.
    has_no_ban: bool,
    /// A refund disturbs the spacing of a queue.
    has_leaky_limit: bool,
    /// Until its refund, a hit takes from every client that shares the key.
    is_shared_by_clients: bool,
    /// Fewer requests share a key that has more sources.
    source_count: Reverse<usize>,
}

impl StepOrder {
    fn of(step: &Step) -> StepOrder {
        let rule = step.first_rule();
        let is_per_client = |source: &Source| matches!(source, Source::Client | Source::Ip);
        StepOrder {
            is_shadow: rule.shadow,
            has_no_ban: rule.ban.is_none(),
            has_leaky_limit: step.parts.iter().any(Part::has_leaky_limit),
            is_shared_by_clients: !rule.by.iter().any(is_per_client),
            source_count: Reverse(rule.by.len()),
        }
    }
}
