//! A request's plan, in words.

use std::fmt::Write;

use crate::pattern::PathPattern;
use crate::who::Who;
use crate::{Part, PlanError, RequestInfo, RuleSet, path};

impl RuleSet {
    /// Who a request is from, the rules that it matches, and the keys that it would be counted under.
    pub fn explain(&self, facts: &RequestInfo) -> Result<String, PlanError> {
        let (who, path) = (
            Who::new(self, facts),
            path::readings(facts.path_and_query().0)?.swap_remove(0),
        );
        let mut routes = self.routes.find(&self.hosts_of(facts), &path);
        routes.retain(|(rule, _)| self.rules[*rule].methods.contain(facts.method));
        let everything = PathPattern::EVERYTHING;
        let pattern = routes.first().map_or(&everything, |(rule, pattern)| {
            &self.rules[*rule].paths[*pattern]
        });
        let (client, tier) = who.client((pattern, &path));
        let address = who
            .address
            .map_or("unknown".into(), |address| address.to_string());
        let mut text = format!(
            "address  {address}\nclient   {}\ntier     {tier}\n",
            client.as_deref().unwrap_or("unknown")
        );
        for rule in routes
            .iter()
            .map(|(rule, _)| &self.rules[*rule])
            .filter(|rule| rule.limits_for(tier).is_empty())
        {
            let _ = writeln!(text, "rule     {}: unlimited for this tier", rule.name);
        }
        let steps = self.plan(facts)?.steps;
        for step in &steps {
            let _ = writeln!(text, "\nkey      {}", step.key);
            for Part { rule, limits, cost } in &step.parts {
                let limits: Vec<_> = limits.iter().map(ToString::to_string).collect();
                let shadow = if rule.shadow { " (shadow)" } else { "" };
                let _ = writeln!(
                    text,
                    "rule     {}{shadow}: {}; cost {cost}",
                    rule.name,
                    limits.join(", ")
                );
            }
        }
        Ok(if steps.is_empty() {
            text + "\nNo rule limits this request.\n"
        } else {
            text
        })
    }
}
