//! Finds the rules that need more than the head of a request, which is all that forward-auth sees.

use super::syntax::File;
use super::value::CompileError;
use crate::error::RulesError;
use crate::rule::Rule;
use crate::ruleset::{OTHER_FRONT_ENDS, RuleSet};
use crate::source::Source;

const NEEDS_BODIES: &str = "`json:` and `form:` need a front end that sees bodies";

/// The error that points at the first such rule. It is made now, because a [`RuleSet`] does not
/// keep the file's text.
pub(super) fn requests_only_error(
    file: &File,
    rule_set: &RuleSet,
    text: &str,
) -> Option<RulesError> {
    for (written, rule) in file.rules.iter().flatten().zip(&rule_set.rules) {
        if let Some(need) = unmet_need(rule, rule_set) {
            let name = &rule.name;
            let cause = format!("in the rule {name:?}, {need}: {OTHER_FRONT_ENDS}");
            return Some(CompileError::at(&written.name, cause).locate(text));
        }
    }
    if rule_set.client_name_sources().any(Source::reads_body) {
        let mut entries = file.exempt.iter().chain(&file.deny);
        let clients = entries.find_map(|entry| entry.get_ref().clients.as_ref())?;
        let cause = format!("in `client`, {NEEDS_BODIES}: {OTHER_FRONT_ENDS}");
        return Some(CompileError::at(clients, cause).locate(text));
    }
    None
}

/// Why forward-auth cannot apply a rule.
fn unmet_need(rule: &Rule, rule_set: &RuleSet) -> Option<&'static str> {
    if rule_set.reads(rule, Source::reads_body) {
        return Some(NEEDS_BODIES);
    }
    if rule.watches_responses() {
        return Some(
            "`cost_header`, `cost_from` and `refund_on_status` need a front end that sees responses",
        );
    }
    if rule.has_concurrent_limit() {
        return Some("a `concurrent` limit needs a front end that sees responses end");
    }
    None
}
