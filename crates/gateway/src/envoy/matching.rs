//! Finds the limit for a descriptor.

use ahash::AHashMap;
use envoy_types::pb::envoy::extensions::common::ratelimit::v3::rate_limit_descriptor::Entry;
use envoy_types::pb::envoy::service::ratelimit::v3::rate_limit_response::rate_limit::Unit;
use tollgate_client::{Algorithm, Limit, Window};
use wildmatch::WildMatchPattern;

/// So many requests in each unit of time.
#[derive(Clone)]
pub(super) struct Quota {
    pub(super) unit: Unit,
    pub(super) limit: Limit,
}

impl Quota {
    pub(super) fn new(count: u32, unit: Unit) -> Option<Quota> {
        const DAY: u64 = 86_400;
        let seconds = match unit {
            Unit::Unknown => return None,
            Unit::Second => 1,
            Unit::Minute => 60,
            Unit::Hour => 3600,
            Unit::Day => DAY,
            Unit::Week => 7 * DAY,
            Unit::Month => 30 * DAY,
            Unit::Year => 365 * DAY,
        };
        let limit = Limit::new(
            Algorithm::Fixed,
            count.into(),
            Window::from_millis(seconds * 1000).ok()?,
        )
        .ok()?;
        Some(Quota { unit, limit })
    }
}

#[derive(Clone, Default)]
pub(super) struct Rule {
    /// For the metrics: the way to it in the file, never a request's own values.
    pub(super) label: String,
    pub(super) name: String,
    pub(super) replaces: Vec<String>,
    /// None if it is unlimited.
    pub(super) quota: Option<Quota>,
    pub(super) is_shadow: bool,
    pub(super) is_quota_mode: bool,
}

pub(super) struct Descriptor {
    pub(super) rule: Option<Rule>,
    /// Whether all the values that its wildcard matches share a counter.
    pub(super) shares: bool,
    pub(super) inner: Level,
}

/// The descriptors with one key.
#[derive(Default)]
pub(super) struct Values {
    /// The one for the key alone has an empty value.
    pub(super) by_value: AHashMap<String, Descriptor>,
    /// In the order of the file. Only `*` is special: the other is a noncharacter, which no text has.
    pub(super) wildcards: Vec<(WildMatchPattern<'*', '\u{10ffff}'>, String)>,
}

pub(super) type Level = AHashMap<String, Values>;

#[derive(Default)]
pub(super) struct Config {
    pub(super) domains: AHashMap<String, Level>,
    pub(super) rules: usize,
}

/// The rule at the entries' full depth, and the store key that it counts them on.
pub(super) fn find<'a>(
    domain: &str,
    mut level: &'a Level,
    entries: &[Entry],
) -> Option<(&'a Rule, String)> {
    let (mut rule, mut counted) = (None, Vec::with_capacity(entries.len()));
    for Entry { key, value } in entries {
        let values = level.get(key)?;
        let wildcard = || {
            values
                .wildcards
                .iter()
                .find(|(pattern, _)| pattern.matches(value))
                .map(|(_, text)| text.as_str())
        };
        let exact = Some(value.as_str())
            .filter(|value| !value.is_empty() && values.by_value.contains_key(*value));
        let (written, descriptor) = values
            .by_value
            .get_key_value(exact.or_else(wildcard).unwrap_or_default())?;
        counted.push((
            key.as_str(),
            if descriptor.shares { written } else { value }.as_str(),
        ));
        (rule, level) = (descriptor.rule.as_ref(), &descriptor.inner);
    }
    Some((
        rule?,
        tollgate_rules::StoreKey::for_descriptor(domain, counted).to_string(),
    ))
}
