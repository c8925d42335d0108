//! Checks one rule of the file, and compiles it.

use std::ops::RangeInclusive;
use std::time::Duration;

use tollgate_core::{
    Algorithm, BanPolicy, Limit, MAX_AMOUNT, MAX_DURATION_MS, MAX_NAME_BYTES, MAX_SYNC_MS, Request,
    parse_spoken_duration_ms,
};
use toml::Spanned;

use crate::error::{Checked, Fault, read, read_all};
use crate::file::{self, List, Status, Text};
use crate::identity::{Source, parse_header_name};
use crate::pattern::{Methods, PathPattern};
use crate::rule::{OnFailure, Price, Rule};

const MAX_LIST_LEN: usize = 1024;

/// A list that narrows a rule. Left out, it narrows nothing; empty, it would match nothing.
pub(crate) fn filter<T>(
    list: Option<&List>,
    parse: impl Fn(&str) -> Result<T, &'static str>,
) -> Checked<Vec<T>> {
    match list {
        None => Ok(Vec::new()),
        Some(list) if (1..=MAX_LIST_LEN).contains(&list.get_ref().len()) => {
            read_all(list.get_ref(), parse)
        }
        Some(list) => Err(Fault::at(
            list,
            format_args!("this list must have 1 to {MAX_LIST_LEN} entries, or be left out"),
        )),
    }
}

pub(crate) fn on_failure(text: Option<&Text>, otherwise: OnFailure) -> Checked<OnFailure> {
    text.map_or(Ok(otherwise), |text| read(text, OnFailure::parse))
}

/// The name of a rule, a tier or an account.
pub(crate) fn parse_name(text: &str) -> Result<String, &'static str> {
    let fits = (1..=MAX_NAME_BYTES).contains(&text.len()) && !text.contains(char::is_control);
    fits.then(|| text.into())
        .ok_or("a name must have 1 to 64 bytes, and no control characters")
}

fn duration_ms(text: &Text, range: RangeInclusive<u64>, bounds: &str) -> Checked<u64> {
    let complaint = || format!("expected a duration {bounds}, such as 100ms, 3s or 10m");
    read(text, |text| {
        parse_spoken_duration_ms(text)
            .filter(|ms| range.contains(ms))
            .ok_or_else(complaint)
    })
}

fn paths(list: Option<&List>) -> Checked<Vec<PathPattern>> {
    if list.is_some() {
        filter(list, PathPattern::parse)
    } else {
        Ok(vec![PathPattern::EVERYTHING])
    }
}

fn cost(cost: &Spanned<u64>) -> Checked<u64> {
    Some(*cost.get_ref())
        .filter(|cost| *cost <= MAX_AMOUNT)
        .ok_or_else(|| Fault::at(cost, "a cost must be at most 10^15"))
}

fn limits(list: &List, rule: &str) -> Checked<Vec<Limit>> {
    let mut together: Option<Request> = None;
    for text in list.get_ref() {
        let limit = read(text, |text| text.parse::<Limit>()?.with_name(rule))?;
        match &mut together {
            None => together = Some(Request::new(limit)),
            Some(request) => read(text, |_| {
                request.push(limit).map_err(
                    |_| "a rule has at most 16 limits, and no two with the same window and algorithm",
                )
            })?,
        }
    }
    Ok(together
        .map(|request| request.limits().to_vec())
        .unwrap_or_default())
}

fn statuses(status: &Spanned<Status>) -> Checked<RangeInclusive<u16>> {
    let range = match status.get_ref() {
        Status::Code(code) => Some(*code..=*code),
        Status::Text(text) => match text.trim().to_ascii_lowercase().as_bytes() {
            [class @ b'1'..=b'5', b'x', b'x'] => {
                Some(u16::from(class - b'0') * 100).map(|start| start..=start + 99)
            }
            _ => text.trim().parse().ok().map(|code| code..=code),
        },
    };
    range
        .filter(|range| (100..600).contains(range.start()))
        .ok_or_else(|| Fault::at(status, r#"a status must be like 404 or "4xx""#))
}

fn ban(ban: &Spanned<file::Ban>) -> Checked<BanPolicy> {
    let file::Ban {
        after,
        within,
        r#for,
    } = ban.get_ref();
    let [within, duration] =
        [within, r#for].map(|text| duration_ms(text, 1..=MAX_DURATION_MS, "up to 400 days"));
    BanPolicy::new(*after, within?, duration?)
        .map_err(|_| Fault::at(ban, "a ban's `after` must be from 1 to 10^15"))
}

fn by(list: Option<&List>, paths: &[PathPattern]) -> Checked<Vec<Source>> {
    let parse = |text: &str| match Source::parse(text)? {
        Source::Param(name) if paths.iter().all(|path| path.position_of(&name).is_none()) => {
            Err("none of this rule's paths has that {parameter}")
        }
        source => Ok(source),
    };
    match list {
        None => Ok(vec![Source::Client]),
        Some(list) if list.get_ref().is_empty() => Ok(Vec::new()),
        list => filter(list, parse),
    }
}

pub(crate) fn rule(written: &file::Rule, usual_policy: OnFailure) -> Checked<Rule> {
    let name = read(&written.name, parse_name)?;
    if written.limits.is_none() && written.tiers.is_empty() {
        return Err(Fault::at(
            &written.name,
            format_args!("the rule {name:?} has no `limits`"),
        ));
    }
    let price = |price: &file::Cost| {
        let methods = Methods(filter(price.methods.as_ref(), Methods::parse_one)?);
        Ok(Price {
            methods,
            paths: paths(price.paths.as_ref())?,
            cost: cost(&price.cost)?,
        })
    };
    let tier = |(tier, list)| Ok((read(tier, parse_name)?, limits(list, &name)?));
    let (max_wait, sync) = (written.max_wait.as_ref(), written.sync.as_ref());
    let paths = paths(written.paths.as_ref())?;
    let rule = Rule {
        shadow: written.shadow,
        is_alternative: false,
        has_hosts: written.hosts.is_some(),
        on_failure: on_failure(written.on_failure.as_ref(), usual_policy)?,
        sync: sync
            .map(|text| duration_ms(text, 1..=MAX_SYNC_MS, "up to an hour"))
            .transpose()?
            .map(Duration::from_millis),
        cost_header: written
            .cost_header
            .as_ref()
            .map(|text| read(text, parse_header_name))
            .transpose()?,
        refund_on_status: written
            .refund_on_status
            .iter()
            .map(statuses)
            .collect::<Checked<_>>()?,
        ban: written.ban.as_ref().map(ban).transpose()?,
        max_wait_ms: max_wait
            .map(|text| duration_ms(text, 0..=MAX_DURATION_MS, "up to 400 days"))
            .transpose()?,
        methods: Methods(filter(written.methods.as_ref(), Methods::parse_one)?),
        by: by(written.by.as_ref(), &paths)?,
        paths,
        limits: written
            .limits
            .as_ref()
            .map(|list| limits(list, &name))
            .transpose()?
            .unwrap_or_default(),
        tiers: written.tiers.iter().map(tier).collect::<Checked<_>>()?,
        cost: written.cost.as_ref().map_or(Ok(1), cost)?,
        prices: written.costs.iter().map(price).collect::<Checked<_>>()?,
        name,
    };
    let queues = rule
        .tiers
        .values()
        .chain([&rule.limits])
        .flatten()
        .any(|limit| limit.algorithm() == Algorithm::Leaky);
    if let Some(text) = max_wait.filter(|_| !queues) {
        return Err(Fault::at(text, "`max_wait` needs a leaky limit"));
    }
    if let Some(text) = sync.filter(|_| queues || rule.ban.is_some()) {
        return Err(Fault::at(
            text,
            "a rule with `sync` cannot have a leaky limit or a ban",
        ));
    }
    Ok(rule)
}
