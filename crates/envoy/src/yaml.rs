//! Reads and checks one file of envoyproxy/ratelimit's YAML.

use std::fmt::Display;
use std::sync::Arc;

use serde::Deserialize;
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy, Spanned};
use tollgate_rules::{OnFailure, Rule};
use wildmatch::WildMatchPattern;

use crate::config::{Config, Descriptor, DescriptorLimit, Level, Quota, Wildcard};
use crate::proto::Unit;

/// A YAML mapping, and where it is in the file.
type Section = Spanned<Fields>;

/// One type for every level, since envoyproxy/ratelimit accepts any of its keys anywhere.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    domain: Option<String>,
    descriptors: Option<Vec<Section>>,
    key: Option<String>,
    value: Option<String>,
    rate_limit: Option<Box<Section>>,
    shadow_mode: Option<bool>,
    quota_mode: Option<bool>,
    share_threshold: Option<bool>,
    unit: Option<String>,
    requests_per_unit: Option<u32>,
    unlimited: Option<bool>,
    name: Option<String>,
    replaces: Option<Vec<Section>>,
    metadata: Option<serde_json::Value>,
    #[serde(rename = "detailed_metric")]
    _detailed_metric: Option<bool>,
    #[serde(rename = "value_to_metric")]
    _value_to_metric: Option<bool>,
}

/// Builds a configuration from files. Its errors and warnings start with their line and column.
pub(crate) struct ConfigBuilder {
    pub(crate) config: Config,
    /// Keys that have no effect where they are.
    pub(crate) warnings: Vec<String>,
    on_failure: OnFailure,
    merge_domains: bool,
}

impl ConfigBuilder {
    pub(crate) fn new(on_failure: OnFailure, merge_domains: bool) -> ConfigBuilder {
        ConfigBuilder {
            config: Config::default(),
            warnings: Vec::new(),
            on_failure,
            merge_domains,
        }
    }

    /// Adds a file's domain.
    pub(crate) fn add_file(&mut self, text: &str) -> Result<(), String> {
        let file = parse_document(text)?;
        let Some(domain) = non_empty(&file.value.domain) else {
            return Err(at(&file, "the file has no `domain`"));
        };
        if self.config.domains.contains_key(domain) && !self.merge_domains {
            let cause =
                format!("another file has the domain {domain:?}; --merge-domains allows that");
            return Err(at(&file, cause));
        }
        let mut level = self.config.domains.remove(domain).unwrap_or_default();
        self.add_descriptors(&file.value, domain, &mut level)?;
        self.config.domains.insert(domain.into(), level);
        Ok(())
    }

    fn add_descriptors(
        &mut self,
        parent: &Fields,
        parent_path: &str,
        level: &mut Level,
    ) -> Result<(), String> {
        for section in parent.descriptors.iter().flatten() {
            let Some(key) = non_empty(&section.value.key) else {
                return Err(at(section, "this descriptor has no `key`"));
            };
            let value = non_empty(&section.value.value).unwrap_or_default();
            let path = if value.is_empty() {
                format!("{parent_path}.{key}")
            } else {
                format!("{parent_path}.{key}_{value}")
            };
            let descriptor = self.read_descriptor(section, value, &path)?;
            let values = level.entry(key.into()).or_default();
            if values.by_value.insert(value.into(), descriptor).is_some() {
                let cause = format!("the descriptor {path:?} is a duplicate");
                return Err(at(section, cause));
            }
            if value.contains('*') {
                values.wildcards.push(Wildcard {
                    pattern: WildMatchPattern::new(value),
                    value: value.into(),
                });
            }
        }
        Ok(())
    }

    fn read_descriptor(
        &mut self,
        section: &Section,
        value: &str,
        path: &str,
    ) -> Result<Descriptor, String> {
        let fields = &section.value;
        let shares_counter = fields.share_threshold.unwrap_or(false);
        if shares_counter && !value.contains('*') {
            return Err(at(section, "`share_threshold` needs a value with a *"));
        }
        if fields.has_keys_of_a_limit() {
            let warning = "a limit's keys have no effect outside `rate_limit`";
            self.warnings.push(at(section, warning));
        }
        let rate_limit = match &fields.rate_limit {
            Some(limit) => Some(self.read_limit(fields, limit, path)?),
            None => None,
        };
        let mut children = Level::default();
        self.add_descriptors(fields, path, &mut children)?;
        Ok(Descriptor {
            rate_limit,
            shares_counter,
            children,
        })
    }

    fn read_limit(
        &mut self,
        descriptor: &Fields,
        section: &Section,
        path: &str,
    ) -> Result<DescriptorLimit, String> {
        let fields = &section.value;
        let quota = read_quota(section)?;
        if fields.has_keys_of_a_descriptor() {
            let warning =
                "a descriptor's keys, such as `shadow_mode`, have no effect inside `rate_limit`";
            self.warnings.push(at(section, warning));
        }
        let name = fields.name.clone().unwrap_or_default();
        let mut replaces = Vec::new();
        for entry in fields.replaces.iter().flatten() {
            match non_empty(&entry.value.name) {
                Some(other) if other != name => replaces.push(other.to_owned()),
                _ => {
                    let cause = "an entry of `replaces` must have the `name` of another limit";
                    return Err(at(entry, cause));
                }
            }
        }
        let metadata = match &descriptor.metadata {
            Some(serde_json::Value::Object(map)) if map.is_empty() => None,
            Some(serde_json::Value::Object(map)) => Some(Arc::new(map.clone())),
            Some(_) => {
                let warning = "`metadata` has no effect unless it is a mapping";
                self.warnings.push(at(section, warning));
                None
            }
            None => None,
        };
        let mut rule = Rule::new(path.into(), self.on_failure);
        rule.shadow = descriptor.shadow_mode.unwrap_or(false);
        rule.is_alternative = descriptor.quota_mode.unwrap_or(false);
        self.config.rule_count += 1;
        Ok(DescriptorLimit {
            rule: Arc::new(rule),
            name,
            replaces,
            quota,
            metadata,
        })
    }
}

impl Fields {
    fn has_keys_of_a_limit(&self) -> bool {
        self.unit.is_some()
            || self.requests_per_unit.is_some()
            || self.unlimited.is_some()
            || self.replaces.is_some()
    }

    fn has_keys_of_a_descriptor(&self) -> bool {
        self.shadow_mode.is_some()
            || self.quota_mode.is_some()
            || self.share_threshold.is_some()
            || self.descriptors.is_some()
            || self.metadata.is_some()
    }
}

fn parse_document(text: &str) -> Result<Section, String> {
    let budget = serde_saphyr::budget! {
        max_nodes: 4_000_000,
        max_events: 8_000_000,
        enforce_alias_anchor_ratio: false,
    };
    let options = serde_saphyr::options! {
        budget: budget,
        duplicate_keys: DuplicateKeyPolicy::Error,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        with_snippet: false,
    };
    let mut documents: Vec<Section> = serde_saphyr::from_str_multiple_with_options(text, options)
        .map_err(|error| error.to_string())?;
    if let Some(second) = documents.get(1) {
        return Err(at(second, "a file may hold one document"));
    }
    documents.pop().ok_or_else(|| "it is empty".to_owned())
}

/// It is `None` for a limit that is `unlimited`.
fn read_quota(limit: &Section) -> Result<Option<Quota>, String> {
    let fields = &limit.value;
    let unit = non_empty(&fields.unit).unwrap_or_default();
    let quota = Quota::new(fields.requests_per_unit.unwrap_or(0), parse_unit(unit));
    let is_unlimited = fields.unlimited.unwrap_or(false);
    if quota.is_some() && is_unlimited {
        return Err(at(limit, "a limit that is `unlimited` must have no `unit`"));
    }
    if quota.is_none() && !is_unlimited {
        let cause =
            format!("the unit {unit:?} is not second, minute, hour, day, week, month or year");
        return Err(at(limit, cause));
    }
    Ok(quota)
}

fn parse_unit(text: &str) -> Unit {
    match text.to_ascii_lowercase().as_str() {
        "second" => Unit::Second,
        "minute" => Unit::Minute,
        "hour" => Unit::Hour,
        "day" => Unit::Day,
        "week" => Unit::Week,
        "month" => Unit::Month,
        "year" => Unit::Year,
        _ => Unit::Unknown,
    }
}

fn at(section: &Section, cause: impl Display) -> String {
    let place = &section.referenced;
    format!("line {}, column {}: {cause}", place.line(), place.column())
}

fn non_empty(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}
