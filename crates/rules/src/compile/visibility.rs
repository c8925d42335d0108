//! Finds the rules that need more than the head of a request, which is all that forward-auth sees.

use super::syntax;
use super::value::CompileError;
use crate::error::RulesError;
use crate::rule::Rule;
use crate::ruleset::RuleSet;

/// The error that points at the first such rule. It is made now, because a [`RuleSet`] does not
/// keep the file's text.
pub(super) fn requests_only_error(
    written_rules: &[syntax::Rule],
    rule_set: &RuleSet,
    text: &str,
) -> Option<RulesError> {
    for (written, rule) in written_rules.iter().zip(&rule_set.rules) {
        if let Some(need) = unmet_need(rule) {
            let name = &rule.name;
            let cause = format!("in the rule {name:?}, {need}: use --upstream, or the layer");
            return Some(CompileError::at(&written.name, cause).locate(text));
        }
    }
    None
}

/// Why forward-auth cannot apply a rule.
fn unmet_need(rule: &Rule) -> Option<&'static str> {
    if rule.watches_responses() {
        return Some("`cost_header` and `refund_on_status` need a front end that sees responses");
    }
    None
}
