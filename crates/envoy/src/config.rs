//! The configuration: a tree of descriptors for each domain, and how a request's descriptor matches it.

use std::sync::Arc;

use ahash::AHashMap;
use tollgate_core::{Algorithm, Limit, Window};
use tollgate_rules::{Rule, StoreKey};
use wildmatch::WildMatchPattern;

use crate::metadata::Metadata;
use crate::proto::{Entry, Unit};

#[derive(Default)]
pub(crate) struct Config {
    pub(crate) domains: AHashMap<String, Level>,
    pub(crate) rule_count: usize,
}

/// The descriptors at one depth of the tree, by their key.
pub(crate) type Level = AHashMap<String, Values>;

/// The descriptors with one key.
#[derive(Default)]
pub(crate) struct Values {
    /// The one for the key alone has an empty value.
    pub(crate) by_value: AHashMap<String, Descriptor>,
    /// In the order of the file.
    pub(crate) wildcards: Vec<Wildcard>,
}

pub(crate) struct Wildcard {
    /// Only `*` is special. The other character is a noncharacter, which no text has.
    pub(crate) pattern: WildMatchPattern<'*', '\u{10ffff}'>,
    /// The pattern as the file has it, which is its descriptor's value.
    pub(crate) value: String,
}

pub(crate) struct Descriptor {
    pub(crate) rate_limit: Option<DescriptorLimit>,
    /// Whether all the values that its wildcard matches share a counter.
    pub(crate) shares_counter: bool,
    pub(crate) children: Level,
}

/// A descriptor's `rate_limit`.
#[derive(Clone)]
pub(crate) struct DescriptorLimit {
    /// The rule's name labels the metrics. It is the path in the file, never a request's own values.
    pub(crate) rule: Arc<Rule>,
    /// What `replaces` and the response call it.
    pub(crate) name: String,
    pub(crate) replaces: Vec<String>,
    /// It is `None` if the descriptor is unlimited.
    pub(crate) quota: Option<Quota>,
    /// The descriptor's `metadata`, unless it is empty.
    pub(crate) metadata: Option<Arc<Metadata>>,
}

/// So many requests in each unit of time.
#[derive(Clone)]
pub(crate) struct Quota {
    pub(crate) unit: Unit,
    pub(crate) limit: Limit,
}

impl Quota {
    /// It is `None` if the unit is unknown.
    pub(crate) fn new(count: u32, unit: Unit) -> Option<Quota> {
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
        let window = Window::from_millis(seconds * 1000).ok()?;
        let limit = Limit::new(Algorithm::Fixed, count.into(), window).ok()?;
        Some(Quota { unit, limit })
    }
}

/// The limit at the entries' full depth, and the key that it counts them on.
pub(crate) fn find<'a>(
    domain: &str,
    mut level: &'a Level,
    entries: &[Entry],
) -> Option<(&'a DescriptorLimit, StoreKey)> {
    let mut rate_limit = None;
    let mut counted_by = Vec::with_capacity(entries.len());
    for entry in entries {
        let (value_in_file, descriptor) = level.get(&entry.key)?.find(&entry.value)?;
        let value = if descriptor.shares_counter {
            value_in_file.as_bytes()
        } else {
            &entry.value
        };
        counted_by.push((entry.key.as_str(), value));
        rate_limit = descriptor.rate_limit.as_ref();
        level = &descriptor.children;
    }
    Some((rate_limit?, StoreKey::for_descriptor(domain, counted_by)))
}

impl Values {
    /// The exact value wins, then the first wildcard, and then the key alone.
    fn find(&self, value: &[u8]) -> Option<(&String, &Descriptor)> {
        if !value.is_empty()
            && let Ok(text) = str::from_utf8(value)
            && let Some(exact) = self.by_value.get_key_value(text)
        {
            return Some(exact);
        }
        // A `*` matches bytes that are not UTF-8 too.
        let text = String::from_utf8_lossy(value);
        for wildcard in &self.wildcards {
            if wildcard.pattern.matches(&text) {
                return self.by_value.get_key_value(&wildcard.value);
            }
        }
        self.by_value.get_key_value("")
    }
}
