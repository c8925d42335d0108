//! Describes a request's plan in words, for `tollgate rules explain`.

use crate::error::PlanError;
use crate::identity::{IdentityResolver, PathMatch};
use crate::path::Path;
use crate::pattern::PathPattern;
use crate::plan::Part;
use crate::request::RequestInfo;
use crate::ruleset::RuleSet;

impl RuleSet {
    /// Who a request is from, the rules that it matches, and the keys that it would be counted
    /// under.
    pub fn explain(&self, request: &RequestInfo) -> Result<String, PlanError> {
        let mut text = self.describe_client(request)?;
        let plan = self.plan(request)?;
        if plan.steps.is_empty() {
            text += "\nNo rule limits this request.\n";
        }
        for step in &plan.steps {
            text += &format!("\nkey      {}\n", step.key);
            for part in &step.parts {
                text += &describe_part(part);
            }
        }
        Ok(text)
    }

    /// The client's address, identity and tier, and the matching rules that leave the tier unlimited.
    fn describe_client(&self, request: &RequestInfo) -> Result<String, PlanError> {
        let path = Path::new(request.path())?;
        let readings = path.readings();
        let segments = &readings[0];
        let mut routes = self
            .router
            .find(&self.hosts_to_match(request), &readings[..1]);
        routes.retain(|route| self.rules[route.rule_index].methods.matches(request.method));

        // A `param:` source needs a pattern. The first matching rule gives it.
        let any_path = PathPattern::ANY_PATH;
        let pattern = match routes.first() {
            Some(route) => &self.rules[route.rule_index].paths[route.path_index],
            None => &any_path,
        };
        let mut resolver = IdentityResolver::new(self, request);
        let client = resolver.client(PathMatch { pattern, segments });
        let identity = client.identity.as_deref().unwrap_or("unknown");
        let tier = client.tier;
        let address = match resolver.address() {
            Some(address) => address.to_string(),
            None => "unknown".to_owned(),
        };

        let mut text = format!("address  {address}\nclient   {identity}\ntier     {tier}\n");
        for route in &routes {
            let rule = &self.rules[route.rule_index];
            let limits = self.client_limits(rule, tier, client.entry, || request.now());
            if limits.is_empty() {
                let whom = if rule.limits_for(tier).is_empty() {
                    "tier"
                } else {
                    "client"
                };
                text += &format!("rule     {}: unlimited for this {whom}\n", rule.name);
            }
        }
        Ok(text)
    }
}

fn describe_part(part: &Part) -> String {
    let name = &part.rule.name;
    let shadow = if part.rule.shadow { " (shadow)" } else { "" };
    let limits: Vec<String> = part.limits.iter().map(ToString::to_string).collect();
    let limits = limits.join(", ");
    let cost = part.cost;
    format!("rule     {name}{shadow}: {limits}; cost {cost}\n")
}
