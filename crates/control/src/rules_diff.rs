//! What a new version of the rules changes, by name, for the audit log.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;
use tollgate_rules::PublishedRules;
use toml::{Table, Value};

/// A list is cut here. The two versions are in the history, and have the whole truth.
const MAX_NAMES: usize = 20;

#[derive(Default, Serialize)]
pub(crate) struct RulesDiff {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    added: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    changed: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    removed: Vec<String>,
    /// The other top-level settings that differ, such as `default_tier` or `clients`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    settings: Vec<String>,
}

impl RulesDiff {
    /// Comments, spacing and the order of fields are no change.
    pub(crate) fn between(old: &PublishedRules, new: &PublishedRules) -> RulesDiff {
        let mut old_settings: Table = old.text().parse().unwrap_or_default();
        let mut new_settings: Table = new.text().parse().unwrap_or_default();
        let old_rules = take_rules(&mut old_settings);
        let new_rules = take_rules(&mut new_settings);

        let mut diff = RulesDiff::default();
        let mut unmatched: HashMap<_, _> = old_rules.into_iter().collect();
        for (name, rule) in new_rules {
            match unmatched.remove(&name) {
                None => diff.added.push(name),
                Some(old_rule) if old_rule != rule => diff.changed.push(name),
                Some(_) => {}
            }
        }
        diff.removed.extend(unmatched.into_keys());
        diff.removed.sort_unstable();

        let names: BTreeSet<_> = old_settings.keys().chain(new_settings.keys()).collect();
        for name in names {
            if old_settings.get(name) != new_settings.get(name) {
                diff.settings.push(name.clone());
            }
        }
        if !old.has_clients_of(new) {
            diff.settings.push("clients".into());
        }
        for names in [&mut diff.added, &mut diff.changed, &mut diff.removed] {
            shorten(names);
        }
        diff
    }
}

/// Each rule with its name, in the file's order.
fn take_rules(file: &mut Table) -> Vec<(String, Value)> {
    let Some(Value::Array(rules)) = file.remove("rules") else {
        return Vec::new();
    };
    let mut named = Vec::new();
    for rule in rules {
        let name = rule.get("name").and_then(Value::as_str).unwrap_or_default();
        named.push((name.trim().to_owned(), rule));
    }
    named
}

fn shorten(names: &mut Vec<String>) {
    if names.len() > MAX_NAMES {
        let rest = names.split_off(MAX_NAMES);
        names.push(format!("and {} more", rest.len()));
    }
}
