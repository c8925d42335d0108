//! A limit that is written in code, as a rules file of one rule.

use tollgate_client::FailurePolicy;
use tollgate_core::MAX_NAME_BYTES;
use tollgate_engine::source::{Live, parse_rules};
use tollgate_rules::RuleSet;
use toml_writer::ToTomlValue;

use crate::Error;
use crate::key::hex_hash;
use crate::request::parse_limit;

/// How much of a hash stands for the end of a name that is too long.
const NAME_HASH_DIGITS: usize = 12;

/// One rule for every request. Its failure policy is its limiter's.
#[derive(Clone, Debug, Default)]
pub struct LimitRule {
    /// Such as `100/min`.
    pub limits: Vec<String>,
    /// Rules with one name share their counters. The default is made of the route and the limits.
    pub name: Option<String>,
    /// The route that it guards, as every worker spells it, such as `POST /login`.
    pub route: Option<String>,
    /// As in a rules file. The default is the caller, or else the address.
    pub by: Option<Vec<String>>,
    /// As in a rules file.
    pub cost: Option<u64>,
    /// As in a rules file.
    pub trusted_proxies: Vec<String>,
}

impl LimitRule {
    pub(super) fn compile(&self, policy: FailurePolicy) -> Result<Live<RuleSet>, Error> {
        if self.limits.is_empty() {
            return Err(Error::invalid("there must be at least one limit"));
        }
        for limit in &self.limits {
            parse_limit(limit)?;
        }
        // The user wrote no file, so a line and a column would mean nothing.
        parse_rules(&self.to_rules_file(policy)).map_err(|error| Error::Invalid(error.cause))
    }

    fn to_rules_file(&self, policy: FailurePolicy) -> String {
        let mut lines = vec![setting("trusted_proxies", &self.trusted_proxies)];
        if let FailurePolicy::Local { instances } = policy {
            lines.push(setting("on_failure", "local"));
            lines.push(setting("instances", instances));
        } else if policy == FailurePolicy::Closed {
            lines.push(setting("on_failure", "closed"));
        }
        lines.push("[[rules]]".to_owned());
        lines.push(setting("name", self.rule_name()));
        lines.push(setting("limits", &self.limits));
        if let Some(by) = &self.by {
            lines.push(setting("by", by));
        }
        if let Some(cost) = self.cost {
            lines.push(setting("cost", cost));
        }
        lines.join("\n")
    }

    fn rule_name(&self) -> String {
        if let Some(name) = &self.name {
            return name.clone();
        }
        let mut name = self.limits.join(", ");
        if let Some(route) = &self.route {
            name = format!("{route} {name}");
        }
        name.retain(|character| !character.is_control());
        if name.len() > MAX_NAME_BYTES {
            let hash = hex_hash(name.as_bytes());
            name.truncate(name.floor_char_boundary(MAX_NAME_BYTES - NAME_HASH_DIGITS - 1));
            name = format!("{name}#{}", &hash[..NAME_HASH_DIGITS]);
        }
        name
    }
}

fn setting(key: &str, value: impl ToTomlValue) -> String {
    format!("{key} = {}", value.to_toml_value())
}
