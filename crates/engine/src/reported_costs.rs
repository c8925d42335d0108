//! True costs that an application reports from its handler.

use std::sync::Arc;

use parking_lot::Mutex;
use tollgate_core::MAX_AMOUNT;
use tollgate_net::LogThrottle;
use tollgate_rules::{Rule, RuleSet};

/// What a handler says that its request really cost. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct ReportedCosts {
    reports: Arc<Mutex<Reports>>,
}

#[derive(Debug, Default)]
struct Reports {
    unnamed: Option<u64>,
    by_rule: Vec<(String, u64)>,
    /// Whether the rules that decided the request have only one rule.
    is_only_rule: bool,
}

impl ReportedCosts {
    /// Reports the cost under one rule, in place of an earlier report or of what the response says.
    ///
    /// With no name, it is for the rules that have `cost_from` or `estimate_from`, or for the only
    /// rule. So a cost in tokens is never charged to a rule that counts requests.
    pub fn set(&self, cost: u64, rule: Option<String>) {
        let cost = cost.min(MAX_AMOUNT);
        let mut reports = self.reports.lock();
        match rule {
            Some(rule) => {
                reports.by_rule.retain(|(name, _)| *name != rule);
                reports.by_rule.push((rule, cost));
            }
            None => reports.unnamed = Some(cost),
        }
    }

    /// Whether the rules have one of this name, or with no name, one whose cost varies.
    pub fn is_expected(rules: &RuleSet, name: Option<&str>) -> bool {
        rules.rules().iter().any(|rule| match name {
            Some(name) => rule.name == name,
            None => rule.has_varying_cost(),
        })
    }

    /// Logs a report that none of these rules could ever take.
    pub fn check_against(rules: &RuleSet, name: Option<&str>) {
        static LOG: LogThrottle = LogThrottle::new();
        if ReportedCosts::is_expected(rules, name) {
            return;
        }
        if let Some(name) = name {
            LOG.warn(format_args!(
                "a cost was reported for {name:?}, but no rule has that name"
            ));
        } else if rules.rules().len() > 1 {
            LOG.warn(
                "a cost was reported, but no rule has cost_from or estimate_from: name its rule",
            );
        }
    }

    pub(crate) fn use_rules(&self, rules: &RuleSet) {
        self.reports.lock().is_only_rule = rules.rules().len() == 1;
    }

    pub(crate) fn of_rule(&self, rule: &Rule) -> Option<u64> {
        let reports = self.reports.lock();
        if let Some((_, cost)) = reports.by_rule.iter().find(|(name, _)| *name == rule.name) {
            return Some(*cost);
        }
        let takes_unnamed = reports.is_only_rule || rule.has_varying_cost();
        if takes_unnamed { reports.unnamed } else { None }
    }
}
