//! Reads and checks one file of envoyproxy/ratelimit's YAML.

use std::fmt::Display;

use envoy_types::pb::envoy::service::ratelimit::v3::rate_limit_response::rate_limit::Unit;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_saphyr::{DuplicateKeyPolicy, Spanned};
use wildmatch::WildMatchPattern;

use super::matching::{Config, Descriptor, Level, Quota, Rule};

type Section = Spanned<Written>;

/// One type for every level, since envoyproxy/ratelimit accepts any of its keys anywhere.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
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
    #[serde(rename = "detailed_metric")]
    _detailed_metric: Option<bool>,
    #[serde(rename = "value_to_metric")]
    _value_to_metric: Option<bool>,
    #[serde(rename = "metadata")]
    _metadata: Option<IgnoredAny>,
}

fn at(section: &Section, cause: impl Display) -> String {
    format!(
        "line {}, column {}: {cause}",
        section.referenced.line(),
        section.referenced.column()
    )
}

fn filled(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

#[derive(Default)]
struct Reader {
    rules: usize,
    warnings: Vec<String>,
}

impl Config {
    /// Adds a file's domain, and gives warnings about keys that have no effect where they are.
    pub(super) fn add(&mut self, text: &str, merge_domains: bool) -> Result<Vec<String>, String> {
        let options = serde_saphyr::options! {
            budget: serde_saphyr::budget! { max_nodes: 4_000_000, max_events: 8_000_000, enforce_alias_anchor_ratio: false },
            duplicate_keys: DuplicateKeyPolicy::Error,
            with_snippet: false,
        };
        let documents: Vec<Section> = serde_saphyr::from_str_multiple_with_options(text, options)
            .map_err(|error| error.to_string())?;
        let file = match <[Section; 1]>::try_from(documents) {
            Ok([file]) => file,
            Err(all) => {
                return Err(all.get(1).map_or("it is empty".into(), |second| {
                    at(second, "a file may hold one document")
                }));
            }
        };
        let domain =
            filled(&file.value.domain).ok_or_else(|| at(&file, "the file has no `domain`"))?;
        if self.domains.contains_key(domain) && !merge_domains {
            return Err(at(
                &file,
                format_args!("another file has the domain {domain:?}; --merge-domains allows that"),
            ));
        }
        let mut reader = Reader::default();
        reader.level(
            &file.value,
            domain,
            self.domains.entry(domain.into()).or_default(),
        )?;
        self.rules += reader.rules;
        Ok(reader.warnings)
    }
}

impl Reader {
    fn level(&mut self, parent: &Written, path: &str, level: &mut Level) -> Result<(), String> {
        for section in parent.descriptors.iter().flatten() {
            let written = &section.value;
            let key =
                filled(&written.key).ok_or_else(|| at(section, "this descriptor has no `key`"))?;
            let value = filled(&written.value);
            let path = value.map_or_else(
                || format!("{path}.{key}"),
                |value| format!("{path}.{key}_{value}"),
            );
            let wildcard = value.filter(|value| value.contains('*'));
            let shares = written.share_threshold.unwrap_or(false);
            if shares && wildcard.is_none() {
                return Err(at(section, "`share_threshold` needs a value with a *"));
            }
            if written.unit.is_some()
                || written.requests_per_unit.is_some()
                || written.unlimited.is_some()
                || written.replaces.is_some()
            {
                self.warnings.push(at(
                    section,
                    "a limit's keys have no effect outside `rate_limit`",
                ));
            }
            let rule = written
                .rate_limit
                .as_ref()
                .map(|limit| self.rule(written, limit, &path))
                .transpose()?;
            let mut descriptor = Descriptor {
                rule,
                shares,
                inner: Level::default(),
            };
            self.level(written, &path, &mut descriptor.inner)?;
            let values = level.entry(key.into()).or_default();
            values
                .wildcards
                .extend(wildcard.map(|value| (WildMatchPattern::new(value), value.into())));
            if values
                .by_value
                .insert(value.unwrap_or_default().into(), descriptor)
                .is_some()
            {
                return Err(at(
                    section,
                    format_args!("the descriptor {path:?} is a duplicate"),
                ));
            }
        }
        Ok(())
    }

    fn rule(
        &mut self,
        descriptor: &Written,
        section: &Section,
        path: &str,
    ) -> Result<Rule, String> {
        let limit = &section.value;
        let unit = filled(&limit.unit).unwrap_or_default();
        let known = Unit::from_str_name(&unit.to_ascii_uppercase());
        let quota = known.and_then(|unit| Quota::new(limit.requests_per_unit.unwrap_or(0), unit));
        match (&quota, limit.unlimited.unwrap_or(false)) {
            (Some(_), true) => {
                return Err(at(
                    section,
                    "a limit that is `unlimited` must have no `unit`",
                ));
            }
            (None, false) => {
                return Err(at(
                    section,
                    format_args!(
                        "the unit {unit:?} is not second, minute, hour, day, week, month or year"
                    ),
                ));
            }
            _ => {}
        }
        if limit.shadow_mode.is_some()
            || limit.quota_mode.is_some()
            || limit.share_threshold.is_some()
            || limit.descriptors.is_some()
        {
            self.warnings.push(at(
                section,
                "a descriptor's keys, such as `shadow_mode`, have no effect inside `rate_limit`",
            ));
        }
        let replaced = |entry: &Section| match filled(&entry.value.name) {
            Some(name) if Some(name) != filled(&limit.name) => Ok(name.into()),
            _ => Err(at(
                entry,
                "an entry of `replaces` must have the `name` of another limit",
            )),
        };
        self.rules += 1;
        Ok(Rule {
            label: path.into(),
            name: limit.name.clone().unwrap_or_default(),
            replaces: limit
                .replaces
                .iter()
                .flatten()
                .map(replaced)
                .collect::<Result<_, _>>()?,
            quota,
            is_shadow: descriptor.shadow_mode.unwrap_or(false),
            is_quota_mode: descriptor.quota_mode.unwrap_or(false),
        })
    }
}
