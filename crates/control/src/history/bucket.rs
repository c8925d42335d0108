//! The counts of one span of time. They are in lists, and each list keeps only its largest counts.

use std::cmp::Reverse;
use std::collections::HashMap;

use tollgate_rules::report::{Count, Outcome};

/// SQLite's integers are signed.
const MAX_COUNT: u64 = i64::MAX as u64;

/// A kind of count. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum List {
    /// Every bucket has a row here, even if it had no request.
    Totals = 0,
    Rules = 1,
    /// The requests that went ahead, by client.
    Passed = 2,
    PassedByRule = 3,
    /// Known clients are customers, whom a flood of invented ids must not displace.
    KnownDenials = 4,
    UnknownDenials = 5,
    ShadowDenials = 6,
    /// The denials that are in the totals, and under no client.
    Unattributed = 7,
}

impl List {
    pub(super) const ALL: [List; 8] = [
        List::Totals,
        List::Rules,
        List::Passed,
        List::PassedByRule,
        List::KnownDenials,
        List::UnknownDenials,
        List::ShadowDenials,
        List::Unattributed,
    ];
    pub(super) const DENIALS: [List; 3] = [
        List::KnownDenials,
        List::UnknownDenials,
        List::ShadowDenials,
    ];

    fn of(count: &Count) -> List {
        let has_client = !count.client.is_empty();
        let has_rule = !count.rule.is_empty();
        if !has_client {
            return if has_rule { List::Rules } else { List::Totals };
        }
        if count.outcome == Outcome::ShadowDenied {
            List::ShadowDenials
        } else if count.outcome.is_denial() && count.is_known {
            List::KnownDenials
        } else if count.outcome.is_denial() {
            List::UnknownDenials
        } else if has_rule {
            List::PassedByRule
        } else {
            List::Passed
        }
    }

    fn max_rows(self) -> usize {
        match self {
            List::Totals | List::Unattributed => Outcome::ALL.len(),
            List::Passed | List::ShadowDenials => 250,
            List::PassedByRule | List::UnknownDenials => 500,
            List::Rules | List::KnownDenials => 1000,
        }
    }
}

/// What a count is of. The order of the fields is that of the table's key.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct CountKey {
    pub(super) list: List,
    pub(super) client: String,
    pub(super) rule: String,
    pub(super) policy: String,
    pub(super) outcome: Outcome,
}

impl CountKey {
    fn bare(list: List, outcome: Outcome) -> CountKey {
        CountKey {
            list,
            client: String::new(),
            rule: String::new(),
            policy: String::new(),
            outcome,
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Bucket {
    counts: HashMap<CountKey, u64>,
}

impl Bucket {
    pub(super) fn len(&self) -> usize {
        self.counts.len()
    }

    pub(super) fn add(&mut self, key: CountKey, count: u64) {
        let sum = self.counts.entry(key).or_default();
        *sum = sum.saturating_add(count).min(MAX_COUNT);
    }

    pub(super) fn add_reported(&mut self, mut count: Count) {
        let list = List::of(&count);
        if !List::DENIALS.contains(&list) {
            count.policy.clear();
        }
        let key = CountKey {
            list,
            client: count.client,
            rule: count.rule,
            policy: count.policy,
            outcome: count.outcome,
        };
        self.add(key, count.count);
    }

    /// Drops the smallest counts of each list that is too long.
    pub(super) fn trim(&mut self) {
        let mut rows: Vec<_> = self.counts.drain().collect();
        rows.sort_unstable_by_key(|(_, count)| Reverse(*count));
        let mut lengths = [0; List::ALL.len()];
        for (key, count) in rows {
            let length = &mut lengths[key.list as usize];
            if *length < key.list.max_rows() {
                *length += 1;
                self.counts.insert(key, count);
            }
        }
    }

    /// The rows to store, in the table's order.
    pub(super) fn into_rows(mut self) -> Vec<(CountKey, u64)> {
        self.trim();
        self.add(CountKey::bare(List::Totals, Outcome::Allowed), 0);
        let unattributed = self
            .denials_in(List::Totals)
            .saturating_sub(self.denials_in(List::KnownDenials))
            .saturating_sub(self.denials_in(List::UnknownDenials));
        self.counts.retain(|key, _| key.list != List::Unattributed);
        if unattributed > 0 {
            let key = CountKey::bare(List::Unattributed, Outcome::Denied);
            self.add(key, unattributed);
        }
        let mut rows: Vec<_> = self.counts.into_iter().collect();
        rows.sort_unstable();
        rows
    }

    fn denials_in(&self, list: List) -> u64 {
        let mut sum: u64 = 0;
        for (key, count) in &self.counts {
            if key.list == list && key.outcome.is_denial() {
                sum = sum.saturating_add(*count);
            }
        }
        sum
    }
}
