//! Checks and compiles one `[[rules]]` table.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use ahash::AHashMap;
use tollgate_core::{
    BanPolicy, MAX_AMOUNT, MAX_DURATION_MS, MAX_SYNC_MS, parse_spoken_duration_ms,
};
use toml::Spanned;

use super::cost::compile_cost_from;
use super::limits::compile_limits;
use super::sources::{compile_conditions, parse_estimate_source, parse_rule_source};
use super::syntax::{self, List, Status, Text};
use super::value::{CompileError, parse_optional, parse_optional_list, parse_value};
use crate::limit_list::LimitList;
use crate::methods::{Methods, parse_method};
use crate::name::parse_name;
use crate::pattern::PathPattern;
use crate::rule::{CostOverride, DEFAULT_COST, OnFailure, Rule};
use crate::source::Source;

const VALID_STATUSES: RangeInclusive<u16> = 100..=599;

pub(super) fn compile_rule(
    written: &syntax::Rule,
    index: usize,
    default_on_failure: OnFailure,
) -> Result<Rule, CompileError> {
    let name = parse_value(&written.name, parse_name)?;
    if written.limits.is_none() && written.tiers.is_empty() {
        let cause = format!("the rule {name:?} has no `limits`");
        return Err(CompileError::at(&written.name, cause));
    }
    let paths = compile_paths(&written.paths)?;
    let on_failure = parse_optional(&written.on_failure, OnFailure::parse)?;
    let rule = Rule {
        shadow: written.shadow,
        is_alternative: false,
        index,
        has_hosts: written.hosts.is_some(),
        on_failure: on_failure.unwrap_or(default_on_failure),
        sync: parse_optional(&written.sync, parse_sync_interval)?,
        cost_from: compile_cost_from(written)?,
        refund_on_status: compile_statuses(&written.refund_on_status)?,
        ban: written.ban.as_ref().map(compile_ban).transpose()?,
        max_wait_ms: parse_optional(&written.max_wait, parse_max_wait_ms)?,
        methods: compile_methods(&written.methods)?,
        by: compile_sources(&written.by, &paths)?,
        limits: match &written.limits {
            Some(list) => compile_limits(list, &name)?,
            None => LimitList::default(),
        },
        tiers: compile_tiers(&written.tiers, &name)?,
        cost: match &written.cost {
            Some(cost) => check_cost(cost)?,
            None => DEFAULT_COST,
        },
        cost_overrides: compile_cost_overrides(&written.costs)?,
        denial_body: None,
        own_headers: None,
        except: parse_optional_list(&written.except, PathPattern::parse)?,
        when: compile_conditions(&written.when, &paths)?,
        estimate_from: parse_optional(&written.estimate_from, |text| {
            parse_estimate_source(text, &paths)
        })?,
        paths,
        name,
    };
    check_options_agree(written, &rule)?;
    Ok(rule)
}

fn check_options_agree(written: &syntax::Rule, rule: &Rule) -> Result<(), CompileError> {
    if let Some(max_wait) = &written.max_wait
        && !rule.has_leaky_limit()
    {
        return Err(CompileError::at(max_wait, "`max_wait` needs a leaky limit"));
    }
    if let Some(sync) = &written.sync
        && (rule.has_leaky_limit() || rule.ban.is_some())
    {
        let cause = "a rule with `sync` cannot have a leaky limit or a ban";
        return Err(CompileError::at(sync, cause));
    }
    if let Some(sync) = &written.sync
        && rule.has_concurrent_limit()
    {
        let cause = "a rule with `sync` cannot have a concurrent limit";
        return Err(CompileError::at(sync, cause));
    }
    Ok(())
}

fn compile_paths(list: &Option<List>) -> Result<Vec<PathPattern>, CompileError> {
    if list.is_none() {
        return Ok(vec![PathPattern::ANY_PATH]);
    }
    parse_optional_list(list, PathPattern::parse)
}

fn compile_methods(list: &Option<List>) -> Result<Methods, CompileError> {
    Ok(Methods::new(parse_optional_list(list, parse_method)?))
}

/// Compiles `by`. Unlike other lists it can be `[]`, which means one counter for everybody.
fn compile_sources(by: &Option<List>, paths: &[PathPattern]) -> Result<Vec<Source>, CompileError> {
    match by {
        None => Ok(vec![Source::Client]),
        Some(list) if list.get_ref().is_empty() => Ok(Vec::new()),
        Some(_) => parse_optional_list(by, |text| parse_rule_source(text, paths)),
    }
}

fn compile_tiers(
    written: &BTreeMap<Text, List>,
    rule_name: &str,
) -> Result<AHashMap<String, LimitList>, CompileError> {
    let mut tiers = AHashMap::new();
    for (tier, limits) in written {
        let tier = parse_value(tier, parse_name)?;
        tiers.insert(tier, compile_limits(limits, rule_name)?);
    }
    Ok(tiers)
}

fn check_cost(cost: &Spanned<u64>) -> Result<u64, CompileError> {
    if *cost.get_ref() > MAX_AMOUNT {
        return Err(CompileError::at(cost, "a cost must be at most 10^15"));
    }
    Ok(*cost.get_ref())
}

fn compile_cost_overrides(written: &[syntax::Cost]) -> Result<Vec<CostOverride>, CompileError> {
    let mut overrides = Vec::new();
    for entry in written {
        overrides.push(CostOverride {
            methods: compile_methods(&entry.methods)?,
            paths: compile_paths(&entry.paths)?,
            cost: check_cost(&entry.cost)?,
        });
    }
    Ok(overrides)
}

fn compile_statuses(written: &[Spanned<Status>]) -> Result<Vec<RangeInclusive<u16>>, CompileError> {
    let mut ranges = Vec::new();
    for status in written {
        if let Some(range) = status_range(status.get_ref())
            && VALID_STATUSES.contains(range.start())
        {
            ranges.push(range);
        } else {
            let cause = r#"a status must be like 404 or "4xx""#;
            return Err(CompileError::at(status, cause));
        }
    }
    Ok(ranges)
}

/// The codes that `404`, `"404"` or `"4xx"` stands for.
fn status_range(status: &Status) -> Option<RangeInclusive<u16>> {
    let text = match status {
        Status::Code(code) => return Some(*code..=*code),
        Status::Text(text) => text.trim().to_ascii_lowercase(),
    };
    if let [class @ b'1'..=b'5', b'x', b'x'] = text.as_bytes() {
        let first = u16::from(class - b'0') * 100;
        return Some(first..=first + 99);
    }
    let code = text.parse().ok()?;
    Some(code..=code)
}

fn compile_ban(written: &Spanned<syntax::Ban>) -> Result<BanPolicy, CompileError> {
    let ban = written.get_ref();
    let within_ms = parse_value(&ban.within, parse_ban_duration_ms)?;
    let duration_ms = parse_value(&ban.r#for, parse_ban_duration_ms)?;
    BanPolicy::new(ban.after, within_ms, duration_ms)
        .map_err(|_| CompileError::at(written, "a ban's `after` must be from 1 to 10^15"))
}

fn parse_ban_duration_ms(text: &str) -> Result<u64, String> {
    parse_duration_ms(text, 1..=MAX_DURATION_MS, "400 days")
}

fn parse_max_wait_ms(text: &str) -> Result<u64, String> {
    parse_duration_ms(text, 0..=MAX_DURATION_MS, "400 days")
}

fn parse_sync_interval(text: &str) -> Result<Duration, String> {
    parse_duration_ms(text, 1..=MAX_SYNC_MS, "an hour").map(Duration::from_millis)
}

fn parse_duration_ms(
    text: &str,
    allowed_ms: RangeInclusive<u64>,
    maximum_in_words: &str,
) -> Result<u64, String> {
    match parse_spoken_duration_ms(text) {
        Some(ms) if allowed_ms.contains(&ms) => Ok(ms),
        _ => Err(format!(
            "expected a duration up to {maximum_in_words}, such as 100ms, 3s or 10m"
        )),
    }
}
