//! Finds what a rules file may say, but probably does not mean.

use super::syntax::{File, List};
use super::value::CompileError;
use crate::error::RulesError;
use crate::jwt::claim_value_in;
use crate::ruleset::RuleSet;
use crate::source::Source;

/// Finding a warning's line takes a pass over the file.
const MAX_WARNINGS: usize = 20;

pub(super) fn find_warnings(file: &File, rule_set: &RuleSet, text: &str) -> Vec<RulesError> {
    let mut warnings = unused_hashed_sources(file, rule_set);
    warnings.extend(claims_without_jwt(file));
    for list in path_lists(file).into_iter().flatten() {
        for path in list.get_ref() {
            if path.get_ref().trim().split('/').any(is_in_angle_brackets) {
                let cause = "a path's parameter is written {name}; <name> matches only that text";
                warnings.push(CompileError::quoting(path, cause));
            }
        }
    }
    let first = warnings.into_iter().take(MAX_WARNINGS);
    first.map(|warning| warning.locate(text)).collect()
}

fn path_lists(file: &File) -> Vec<&Option<List>> {
    let mut lists = Vec::new();
    for entry in file.exempt.iter().chain(&file.deny) {
        lists.push(&entry.get_ref().paths);
    }
    for rule in file.rules.iter().flatten() {
        lists.extend([&rule.paths, &rule.except]);
        lists.extend(rule.costs.iter().map(|cost| &cost.paths));
    }
    lists
}

fn is_in_angle_brackets(segment: &str) -> bool {
    segment
        .find('<')
        .is_some_and(|start| segment[start..].contains('>'))
}

/// Any caller could send such an id, and no token would match it.
fn claims_without_jwt(file: &File) -> Vec<CompileError> {
    let mut warnings = Vec::new();
    if file.jwt.is_some() {
        return warnings;
    }
    let entries = file.exempt.iter().chain(&file.deny);
    let lists = entries.filter_map(|entry| entry.get_ref().clients.as_ref());
    for id in lists.flat_map(|list| list.get_ref()) {
        if claim_value_in(id.get_ref()).is_some() {
            let cause = "with no [jwt] table, jwt:VALUE is a name that any caller can send";
            warnings.push(CompileError::at(id, cause));
        }
    }
    warnings
}

/// A misspelled entry would leave the real source readable.
fn unused_hashed_sources(file: &File, rule_set: &RuleSet) -> Vec<CompileError> {
    let texts = file.hashed.iter().flat_map(|list| list.get_ref());
    let mut warnings = Vec::new();
    for (text, hashed) in texts.zip(&rule_set.hashed) {
        let rule_sources = rule_set.rules.iter().flat_map(|rule| &rule.by);
        let mut counted = rule_sources.chain(&rule_set.client_sources);
        // Any rule can fall back to the address.
        if *hashed != Source::Ip && !counted.any(|source| source.base() == hashed) {
            let cause = "this source is hashed, but is in neither `client` nor any `by`";
            warnings.push(CompileError::quoting(text, cause));
        }
    }
    warnings
}
