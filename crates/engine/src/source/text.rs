//! Rules from a text that the application has.

use std::path::Path;
use std::sync::Arc;

use tollgate_net::Live;
use tollgate_rules::{RuleSet, RulesError};

use super::keys::load_keys;
use crate::telemetry;

/// The rules in the text of a rules file.
pub fn parse_rules(text: &str) -> Result<Live<RuleSet>, RulesError> {
    let rules = compile(text)?;
    telemetry::rule_set_loaded(&rules);
    Ok(Live::new(rules))
}

/// Puts the rules in a text in force, unless they are faulty.
pub fn replace_rules(live: &Live<RuleSet>, text: &str) -> Result<(), RulesError> {
    let rules = compile(text).inspect_err(|error| telemetry::rules_refused(error))?;
    telemetry::rule_set_reloaded(&rules);
    live.publisher().publish(Arc::new(rules));
    Ok(())
}

fn compile(text: &str) -> Result<RuleSet, RulesError> {
    let mut rules = RuleSet::parse(text)?;
    load_keys(&mut rules, Path::new(""))?;
    Ok(rules)
}
