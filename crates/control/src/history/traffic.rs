//! The traffic of a range: a chart, the rules and the rankings of clients.

use std::collections::BTreeMap;

use rusqlite::{Connection, Result};

use super::bucket::List;
use super::low_limits::{self, LowLimit};
use super::reader::{Reader, Selection};
use super::sums::{RankedClient, Sums, SumsByName};
use super::tiers::round_down;

const MAX_RULES: usize = 1000;

pub(crate) struct TrafficSummary {
    /// By the start of each step that had a report.
    pub(crate) points: BTreeMap<i64, Sums>,
    pub(crate) totals: Sums,
    /// The busiest is first.
    pub(crate) rules: Vec<(String, Sums)>,
    pub(crate) busiest: Vec<RankedClient>,
    pub(crate) most_denied: Vec<RankedClient>,
    pub(crate) most_shadow_denied: Vec<RankedClient>,
    pub(crate) nearly_exhausted: Vec<LowLimit>,
    pub(crate) unattributed_denials: u64,
}

/// Each ranking has up to `limit` clients.
pub(crate) fn summarize(
    db: &Connection,
    selection: &Selection,
    limit: usize,
) -> Result<TrafficSummary> {
    let reader = Reader::new(db, selection)?;
    let client_lists = with_denials(selection.passed_list());
    let point_lists = if selection.has_client() {
        client_lists.clone()
    } else if selection.rule.is_some() {
        vec![List::Rules]
    } else {
        vec![List::Totals]
    };
    let mut points: BTreeMap<i64, Sums> = BTreeMap::new();
    let mut totals = Sums::default();
    for &id in &reader.step_buckets {
        let time = round_down(id.time, selection.range.step);
        let point = points.entry(time).or_default();
        reader.scan(id, &point_lists, |row| {
            point.add(row);
            totals.add(row);
        })?;
    }

    let mut clients = SumsByName::default();
    for &id in &reader.sum_buckets {
        reader.scan(id, &client_lists, |row| clients.add(row.client, row))?;
    }
    let rank = |score: fn(&Sums) -> u64| {
        let highest = clients.highest(limit, score);
        highest
            .map(|(client, sums)| RankedClient::new(client, sums))
            .collect()
    };
    let mut nearly_exhausted = low_limits::lowest(db, selection)?;
    nearly_exhausted.truncate(limit);
    Ok(TrafficSummary {
        points,
        totals,
        rules: rules(&reader)?,
        busiest: rank(Sums::requests),
        most_denied: rank(Sums::denied_or_blocked),
        most_shadow_denied: rank(|sums| sums.shadow_denied),
        nearly_exhausted,
        unattributed_denials: reader.unattributed_denials()?,
    })
}

fn rules(reader: &Reader) -> Result<Vec<(String, Sums)>> {
    let lists = if reader.selection.has_client() {
        with_denials(List::PassedByRule)
    } else {
        vec![List::Rules]
    };
    let mut rules = SumsByName::default();
    for &id in &reader.sum_buckets {
        reader.scan(id, &lists, |row| {
            if !row.rule.is_empty() {
                rules.add(row.rule, row);
            }
        })?;
    }
    let busiest = rules.highest(MAX_RULES, |sums| (sums.requests(), sums.shadow_denied));
    Ok(busiest
        .map(|(rule, sums)| (rule.to_owned(), sums))
        .collect())
}

fn with_denials(list: List) -> Vec<List> {
    [&[list], &List::DENIALS[..]].concat()
}
