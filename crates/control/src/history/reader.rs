//! Finds the buckets that cover a range, and visits the counts that a query asks for.

use std::collections::BTreeSet;

use rusqlite::{Connection, Result};

use super::bucket::List;
use super::counts::{self, CountRow};
use super::tiers::{BucketId, DAY, Range, TIERS};

/// What a query is about.
pub(crate) struct Selection {
    pub(crate) range: Range,
    pub(crate) rule: Option<String>,
    /// Every id under which one client may have been reported. It is empty for all clients.
    pub(crate) client_ids: Vec<String>,
}

impl Selection {
    pub(super) fn has_client(&self) -> bool {
        !self.client_ids.is_empty()
    }

    pub(super) fn includes(&self, client: &str, rule: &str) -> bool {
        let has_client = !self.has_client() || self.client_ids.iter().any(|id| id == client);
        has_client && self.rule.as_deref().is_none_or(|wanted| wanted == rule)
    }

    /// The list that has the requests that went ahead, each once.
    pub(super) fn passed_list(&self) -> List {
        match self.rule {
            Some(_) => List::PassedByRule,
            None => List::Passed,
        }
    }
}

pub(super) struct Reader<'a> {
    db: &'a Connection,
    pub(super) selection: &'a Selection,
    /// They cover the range, and none is longer than its step. The oldest is first.
    pub(super) step_buckets: Vec<BucketId>,
    /// The buckets to sum the whole range from. A longer one is quicker to read, but may have dropped
    /// a small client, so those of one client's query are the `step_buckets`.
    pub(super) sum_buckets: Vec<BucketId>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(db: &'a Connection, selection: &'a Selection) -> Result<Reader<'a>> {
        let range = selection.range;
        let step_buckets = cover(db, range, range.step)?;
        let sum_buckets = if selection.has_client() {
            step_buckets.clone()
        } else {
            cover(db, range, DAY)?
        };
        Ok(Reader {
            db,
            selection,
            step_buckets,
            sum_buckets,
        })
    }

    /// Visits the rows that have the selection's client and rule.
    pub(super) fn scan(
        &self,
        id: BucketId,
        lists: &[List],
        mut visit: impl FnMut(CountRow),
    ) -> Result<()> {
        let rule = self.selection.rule.as_deref();
        for &list in lists {
            if list == List::Rules {
                // With the client given, SQLite can seek to the rule.
                counts::scan(self.db, id, list, Some(""), rule, &mut visit)?;
            } else if self.selection.has_client() {
                for client in &self.selection.client_ids {
                    counts::scan(self.db, id, list, Some(client), rule, &mut visit)?;
                }
            } else {
                counts::scan(self.db, id, list, None, rule, &mut visit)?;
            }
        }
        Ok(())
    }

    /// How many of the range's denials, of any client and rule, are under no client.
    pub(super) fn unattributed_denials(&self) -> Result<u64> {
        let mut sum: u64 = 0;
        for &id in &self.sum_buckets {
            counts::scan(self.db, id, List::Unattributed, None, None, |row| {
                sum = sum.saturating_add(row.count);
            })?;
        }
        Ok(sum)
    }
}

/// The fewest buckets of up to `max_step` that have all of a range's counts, each once.
fn cover(db: &Connection, range: Range, max_step: i64) -> Result<Vec<BucketId>> {
    let mut chosen = BTreeSet::new();
    for tier in TIERS.iter().rev().filter(|tier| tier.step <= max_step) {
        for id in counts::buckets(db, tier.step, range.from, range.to)? {
            let mut enclosing = TIERS.iter().map(|other| other.bucket_at(id.time));
            let is_covered = enclosing.any(|other| chosen.contains(&other));
            if id.end() <= range.to && !is_covered {
                chosen.insert(id);
            }
        }
    }
    Ok(chosen.into_iter().collect())
}
