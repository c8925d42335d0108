//! The denials of a range: who was denied, when, and by which limit.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rusqlite::{Connection, Result};
use tollgate_rules::report::Outcome;

use super::bucket::List;
use super::reader::{Reader, Selection};
use super::sums::{RankedClient, SumsByName};
use super::tiers::{BucketId, round_down};

/// Whom a denial met, and why. The rule and the policy may be empty.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cause {
    pub(crate) client: String,
    pub(crate) rule: String,
    pub(crate) policy: String,
    pub(crate) outcome: Outcome,
}

/// The denials with one cause, in the step that starts at `time`.
pub(crate) struct Denial {
    pub(crate) time: i64,
    pub(crate) cause: Cause,
    pub(crate) count: u64,
}

pub(crate) struct DenialSummary {
    /// The worst is first.
    pub(crate) clients: Vec<RankedClient>,
    /// The newest are first, and of those the most frequent.
    pub(crate) denials: Vec<Denial>,
    /// Whether the range has more denials.
    pub(crate) is_truncated: bool,
    pub(crate) unattributed_denials: u64,
}

/// Both lists have up to `limit` rows.
pub(crate) fn summarize(
    db: &Connection,
    selection: &Selection,
    limit: usize,
) -> Result<DenialSummary> {
    let reader = Reader::new(db, selection)?;
    let step_of = |id: &BucketId| round_down(id.time, selection.range.step);
    let steps = reader
        .step_buckets
        .chunk_by(|a, b| step_of(a) == step_of(b));
    let mut denials = Vec::new();
    for buckets in steps.rev() {
        denials.extend(denials_in(&reader, buckets, step_of(&buckets[0]))?);
        if denials.len() > limit {
            break;
        }
    }
    let is_truncated = denials.len() > limit;
    denials.truncate(limit);
    Ok(DenialSummary {
        clients: worst_clients(&reader, limit)?,
        denials,
        is_truncated,
        unattributed_denials: reader.unattributed_denials()?,
    })
}

fn denials_in(reader: &Reader, buckets: &[BucketId], time: i64) -> Result<Vec<Denial>> {
    let mut counts: BTreeMap<Cause, u64> = BTreeMap::new();
    for &id in buckets {
        reader.scan(id, &List::DENIALS, |row| {
            let cause = Cause {
                client: row.client.to_owned(),
                rule: row.rule.to_owned(),
                policy: row.policy.to_owned(),
                outcome: row.outcome,
            };
            let sum = counts.entry(cause).or_default();
            *sum = sum.saturating_add(row.count);
        })?;
    }
    let mut denials = Vec::new();
    for (cause, count) in counts {
        denials.push(Denial { time, cause, count });
    }
    denials.sort_by_key(|denial| Reverse(denial.count));
    Ok(denials)
}

fn worst_clients(reader: &Reader, limit: usize) -> Result<Vec<RankedClient>> {
    let mut clients = SumsByName::default();
    for &id in &reader.sum_buckets {
        reader.scan(id, &List::DENIALS, |row| clients.add(row.client, row))?;
    }
    let worst = clients.highest(limit, |sums| (sums.denied_or_blocked(), sums.shadow_denied));
    let to_row = |(client, sums)| RankedClient {
        requests: None,
        ..RankedClient::new(client, sums)
    };
    Ok(worst.map(to_row).collect())
}
