//! Turns a request into the plan that decides it.

use std::borrow::Cow;
use std::sync::Arc;

use crate::access::Target;
use crate::error::PlanError;
use crate::identity::{IdentityResolver, PathMatch};
use crate::key::StoreKey;
use crate::path::{Path, Reading};
use crate::pattern::match_every_reading;
use crate::plan::{Plan, Step};
use crate::request::RequestInfo;
use crate::request_client::RequestClient;
use crate::routes::Route;
use crate::rule::Rule;
use crate::ruleset::RuleSet;
use crate::source::Source;
use crate::steps::{StepOrder, add_part};

impl RuleSet {
    /// How much of the body to read before [`RuleSet::plan`], if a matching rule needs it. A front
    /// end that finds a longer body passes on what it has read, and the plan refuses that.
    pub fn body_limit(&self, request: &RequestInfo) -> Option<usize> {
        if !self.reads_bodies {
            return None;
        }
        let path = Path::new(request.path()).ok()?;
        let readings = path.readings();
        let mut resolver = IdentityResolver::new(self, request);
        // `plan` will report any error. Only what was read on the way to it matters here.
        let _ = self.steps(request, &readings, &mut resolver);
        resolver.has_read_body().then_some(self.max_body)
    }

    /// The commands that decide a request. If backends could read the request in several ways, it
    /// is counted under each.
    pub fn plan(&self, request: &RequestInfo) -> Result<Plan, PlanError> {
        let path = Path::new(request.path())?;
        let readings = path.readings();
        let mut resolver = IdentityResolver::new(self, request);
        let steps = self.steps(request, &readings, &mut resolver)?;
        Ok(self.plan_of(steps))
    }

    /// As [`RuleSet::plan`], and also gives the request's client, if it has one.
    pub fn plan_with_client(
        &self,
        request: &RequestInfo,
    ) -> (Result<Plan, PlanError>, Option<RequestClient>) {
        let path = Path::new(request.path());
        let readings = path.as_ref().map(Path::readings).unwrap_or_default();
        let mut resolver = IdentityResolver::new(self, request);
        let steps = match &path {
            Ok(_) => self.steps(request, &readings, &mut resolver),
            Err(error) => Err(*error),
        };
        // A request that nothing limits must not cost the check of a signature.
        let is_limited = steps.as_ref().is_ok_and(|steps| !steps.is_empty());
        let found = resolver.take_client(is_limited);
        let client = RequestClient::new(self, found, resolver.address());
        (steps.map(|steps| self.plan_of(steps)), client)
    }

    fn plan_of(&self, mut steps: Vec<Step>) -> Plan {
        steps.sort_by_key(StepOrder::of);
        Plan {
            steps,
            instances: self.instances,
            ietf_headers: self.ietf_headers,
        }
    }

    /// Whether an `[[exempt]]` entry matches the request. A `[[deny]]` entry may match it too.
    pub fn is_exempt(&self, request: &RequestInfo) -> bool {
        let Ok(path) = Path::new(request.path()) else {
            return false;
        };
        let target = Target {
            method: request.method,
            hosts: &self.hosts_to_match(request),
            readings: &path.readings(),
        };
        let mut resolver = IdentityResolver::new(self, request);
        self.access.exempts(target, &mut resolver)
    }

    fn steps<'a>(
        &'a self,
        request: &RequestInfo,
        readings: &'a [Reading<'a>],
        resolver: &mut IdentityResolver<'a>,
    ) -> Result<Vec<Step>, PlanError> {
        if readings.len() > 1 {
            resolver.keep_values();
        }
        let hosts = self.hosts_to_match(request);
        let target = Target {
            method: request.method,
            hosts: &hosts,
            readings,
        };
        let mut steps = Vec::new();
        self.access.check_not_denied(target, resolver)?;
        if self.is_preflight(request) || self.access.exempts(target, resolver) {
            return Ok(steps);
        }
        let all_routes = self.router.find(&hosts, readings);
        for routes in all_routes.chunk_by(|a, b| a.rule_index == b.rule_index) {
            let rule = &self.rules[routes[0].rule_index];
            if !rule.methods.matches(request.method) || match_every_reading(&rule.except, readings)
            {
                continue;
            }
            let matched = RuleMatch {
                rule,
                routes,
                readings,
                method: request.method,
            };
            match self.apply_match(&mut steps, matched, resolver) {
                // A shadow rule refuses nothing, so it skips a body that it cannot read.
                Err(error) if rule.shadow && error != PlanError::UnknownAddress => {}
                result => result?,
            }
        }
        let paths = all_routes.iter().map(|route| PathMatch {
            pattern: self.pattern_of(route),
            segments: &readings[route.reading_index],
        });
        self.check_not_blocked(request, paths, resolver)?;
        Ok(steps)
    }

    fn apply_match<'a>(
        &'a self,
        steps: &mut Vec<Step>,
        matched: RuleMatch<'a, '_>,
        resolver: &mut IdentityResolver<'a>,
    ) -> Result<(), PlanError> {
        let rule = matched.rule;
        // Unless the rule reads a `param:`, all the readings of the path give the same keys.
        let has_one_result = matched.routes.len() == 1 || !self.reads(rule, Source::reads_path);
        let group_len = if has_one_result {
            matched.routes.len()
        } else {
            1
        };
        for routes in matched.routes.chunks(group_len) {
            let path = matched.path(&routes[0]);
            if resolver.meets_conditions(rule, path)? {
                let cost = matched.highest_cost(routes);
                resolver.for_each_reading(|resolver| {
                    apply_rule(steps, self, rule, cost, path, resolver)
                })?;
            }
        }
        Ok(())
    }
}

/// A rule, with a route for each reading of the path that it matches.
#[derive(Clone, Copy)]
struct RuleMatch<'a, 'b> {
    rule: &'a Arc<Rule>,
    routes: &'b [Route],
    readings: &'a [Reading<'a>],
    method: &'b [u8],
}

impl<'a> RuleMatch<'a, '_> {
    fn path(&self, route: &Route) -> PathMatch<'a> {
        PathMatch {
            pattern: &self.rule.paths[route.path_index],
            segments: &self.readings[route.reading_index],
        }
    }

    fn highest_cost(&self, routes: &[Route]) -> u64 {
        let cost_of = |route| self.rule.cost_of(self.method, self.path(route).segments);
        routes.iter().map(cost_of).max().unwrap_or(self.rule.cost)
    }
}

/// Adds a matching rule to the steps, unless the client is unlimited under it.
fn apply_rule<'a>(
    steps: &mut Vec<Step>,
    rules: &'a RuleSet,
    rule: &'a Arc<Rule>,
    mut cost: u64,
    path: PathMatch<'a>,
    resolver: &mut IdentityResolver<'a>,
) -> Result<(), PlanError> {
    // Resolving the client can cost a hash, so a rule with tiers keeps the result for its key.
    let mut client_identity = None;
    let mut limits = Cow::Borrowed(&rule.limits[..]);
    if rules.limits_vary_by_client(rule) {
        let client = resolver.client(path);
        limits = rules.client_limits(rule, client.tier, client.entry, || resolver.now());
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
    resolver.check_body()?;
    if let Some(source) = &rule.estimate_from {
        cost = cost.max(resolver.estimate(source, path)?.unwrap_or(0));
    }
    let key = StoreKey::for_identities(rule.key_scope(), identities);
    add_part(steps, key, rule, &limits, cost);
    Ok(())
}
