//! From a request to the plan that decides it.

use std::cell::LazyCell;
use std::sync::Arc;

use tollgate_core::{Limit, MAX_LIMITS, Operation};

use crate::identity::Source;
use crate::pattern::plain_host;
use crate::who::Who;
use crate::{Part, Plan, PlanError, RequestInfo, Rule, RuleSet, Step, StoreKey, key, path};

impl Step {
    /// Bans come first, so that a banned client touches nothing else, and shadow rules last. Between
    /// them, a step is refunded if a later one denies. That disturbs a queue's spacing, and for a
    /// moment takes from all who share the key, so queues and wide keys come late.
    fn turn(&self) -> impl Ord + use<> {
        let rule = self.first_rule();
        let narrow = rule
            .by
            .iter()
            .filter(|source| matches!(source, Source::Client | Source::Ip))
            .count();
        (
            rule.shadow,
            rule.ban.is_none(),
            self.parts.iter().any(Part::queues),
            narrow == 0,
            usize::MAX - rule.by.len(),
        )
    }
}

impl Plan {
    fn add(&mut self, key: StoreKey, rule: &Arc<Rule>, limits: &[Limit], cost: u64) {
        let mut on_key = self
            .steps
            .iter_mut()
            .filter(|step| step.key == key)
            .flat_map(|step| &mut step.parts);
        if let Some(part) = on_key.find(|part| Arc::ptr_eq(&part.rule, rule)) {
            // Another reading of the request came to the same counters.
            part.cost = part.cost.max(cost);
            return;
        }
        let part = Part {
            rule: rule.clone(),
            limits: limits.to_vec(),
            cost,
        };
        let has_room = |step: &&mut Step| {
            step.key == key
                && step.sync() == rule.sync
                && step.limits().count() + limits.len() <= MAX_LIMITS
        };
        match self.steps.iter_mut().find(has_room) {
            Some(step) => step.parts.push(part),
            None => self.steps.push(Step {
                key,
                operation: Operation::Hit,
                parts: vec![part],
            }),
        }
    }
}

impl RuleSet {
    /// The commands that decide a request. One that backends could read in several ways is counted
    /// under each.
    pub fn plan(&self, facts: &RequestInfo) -> Result<Plan, PlanError> {
        let mut plan = Plan {
            steps: Vec::new(),
            instances: self.instances,
            ietf_headers: self.ietf_headers,
        };
        let mut who = Who::new(self, facts);
        let hosts = self.hosts_of(facts);
        let readings = path::readings(facts.path_and_query().0)?;
        loop {
            for path in &readings {
                for (rule, pattern) in self.routes.find(&hosts, path) {
                    let rule = &self.rules[rule];
                    if !rule.methods.contain(facts.method) {
                        continue;
                    }
                    let matched = (&rule.paths[pattern], &path[..]);
                    let client = LazyCell::new(|| who.client(matched));
                    let limits = if rule.tiers.is_empty() {
                        &rule.limits
                    } else {
                        rule.limits_for(client.1)
                    };
                    let identity = |source: &Source| match source {
                        Source::Client => client.0.clone(),
                        source => who.identity(source, matched),
                    };
                    if !limits.is_empty() {
                        let parts = rule.by.iter().map(identity).collect::<Result<_, _>>()?;
                        let key = key::join(rule.has_own_key().then_some(&rule.name), parts);
                        plan.add(key, rule, limits, rule.cost_of(facts.method, path));
                    }
                }
            }
            if !who.is_ambiguous.get() || std::mem::replace(&mut who.reads_last, true) {
                plan.steps.sort_by_key(Step::turn);
                return Ok(plan);
            }
        }
    }

    /// Every host that a backend might take the request to be for.
    pub(crate) fn hosts_of(&self, facts: &RequestInfo) -> Vec<Vec<u8>> {
        if !self.routes.depend_on_host() {
            return Vec::new();
        }
        let forwarded: Vec<_> = facts
            .items("x-forwarded-host", b',')
            .filter(|_| self.trusts_peer(facts))
            .collect();
        // A check's own Host names the gateway, unless the proxy passes the caller's on in its place.
        let own = facts
            .items("host", b',')
            .filter(|_| !facts.is_check || forwarded.is_empty());
        let written = own.chain(facts.authority).chain(forwarded.iter().copied());
        // In `a:80@b`, nginx finds the host a, and a URL parser finds b.
        let mut hosts: Vec<_> = written
            .flat_map(|host| host.split(|byte| *byte == b'@'))
            .map(plain_host)
            .collect();
        hosts.sort_unstable();
        hosts.dedup();
        hosts
    }
}
