//! Checks and compiles the settings about sources: `when`, `estimate_from`, `hashed` and `max_body`.

use std::collections::BTreeMap;

use toml::Spanned;

use super::syntax::{List, Size, Text};
use super::value::{CompileError, parse_each, parse_optional_list, parse_value};
use crate::condition::{Condition, ValuePattern};
use crate::pattern::PathPattern;
use crate::ruleset::RuleSet;
use crate::source::Source;

const DEFAULT_MAX_BODY: usize = 1 << 20;
const LARGEST_MAX_BODY: u64 = 64 << 20;
const MAX_CONDITIONS: usize = 16;
const MAX_PATTERNS: usize = 1024;

/// A source of a rule that has these paths.
pub(super) fn parse_rule_source(text: &str, paths: &[PathPattern]) -> Result<Source, &'static str> {
    let source = Source::parse(text)?;
    if let Source::Param(name) = source.base()
        && !paths.iter().any(|path| path.has_parameter(name))
    {
        return Err("none of this rule's paths has that {parameter}");
    }
    Ok(source)
}

pub(super) fn compile_conditions(
    written: &BTreeMap<Text, List>,
    paths: &[PathPattern],
) -> Result<Vec<Condition>, CompileError> {
    let mut conditions = Vec::new();
    for (name, list) in written {
        let source = parse_value(name, |text| parse_rule_source(text, paths))?;
        if source == Source::Client {
            let cause = "name one of the client's sources, or give the client a tier";
            return Err(CompileError::quoting(name, cause));
        }
        if conditions.len() == MAX_CONDITIONS {
            let cause = format!("`when` has at most {MAX_CONDITIONS} sources");
            return Err(CompileError::at(name, cause));
        }
        if !(1..=MAX_PATTERNS).contains(&list.get_ref().len()) {
            let cause = format!("this list must have 1 to {MAX_PATTERNS} patterns");
            return Err(CompileError::at(list, cause));
        }
        let patterns = parse_each(list.get_ref(), |text| ValuePattern::parse(text, &source))?;
        conditions.push(Condition { source, patterns });
    }
    // The body is not read for a request whose head fails a condition.
    conditions.sort_by_key(|condition| condition.source.reads_body());
    Ok(conditions)
}

pub(super) fn parse_estimate_source(
    text: &str,
    paths: &[PathPattern],
) -> Result<Source, &'static str> {
    let source = parse_rule_source(text, paths)?;
    if matches!(
        source.base(),
        Source::Client | Source::Ip | Source::Fingerprint
    ) {
        return Err("expected a source that holds a number, such as json:/max_tokens");
    }
    Ok(source)
}

/// A source is a secret in any letter case, so `lowercase:` is dropped.
pub(super) fn compile_hashed(list: &Option<List>) -> Result<Vec<Source>, CompileError> {
    if list.as_ref().is_some_and(|list| list.get_ref().is_empty()) {
        return Ok(Vec::new());
    }
    parse_optional_list(list, |text| match Source::parse(text)? {
        Source::Client => Err("list the client's sources themselves"),
        source => Ok(source.base().clone()),
    })
}

pub(super) fn check_max_body(written: &Option<Spanned<Size>>) -> Result<usize, CompileError> {
    let Some(size) = written else {
        return Ok(DEFAULT_MAX_BODY);
    };
    let bytes = match size.get_ref() {
        Size::Bytes(bytes) => Some(*bytes),
        Size::Text(text) => parse_size::Config::new()
            .with_binary()
            .parse_size(text.trim())
            .ok(),
    };
    match bytes {
        Some(bytes @ 1..=LARGEST_MAX_BODY) => Ok(bytes as usize),
        _ => {
            let cause = r#"`max_body` must be a size from 1 byte to 64 MiB, such as "256KiB""#;
            Err(CompileError::at(size, cause))
        }
    }
}

pub(super) fn reads_bodies(rule_set: &RuleSet) -> bool {
    let rule_sources = rule_set.rules.iter().flat_map(|rule| rule.sources());
    let mut sources = rule_sources.chain(rule_set.client_name_sources());
    sources.any(Source::reads_body)
}
