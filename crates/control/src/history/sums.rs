//! Sums of counts, by client or by rule, and their ranking.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde::Serialize;
use tollgate_rules::report::Outcome;

use super::counts::CountRow;

/// Requests by outcome, as the API groups them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Sums {
    pub(crate) allowed: u64,
    pub(crate) denied: u64,
    /// These went ahead, and so are counted under another outcome too.
    pub(crate) shadow_denied: u64,
    pub(crate) blocked: u64,
    pub(crate) failed: u64,
}

impl Sums {
    pub(super) fn add(&mut self, row: CountRow) {
        let sum = match row.outcome {
            Outcome::Allowed => &mut self.allowed,
            Outcome::Denied | Outcome::Banned => &mut self.denied,
            Outcome::ShadowDenied => &mut self.shadow_denied,
            Outcome::Blocked | Outcome::Forbidden => &mut self.blocked,
            Outcome::Failed | Outcome::Refused => &mut self.failed,
        };
        *sum = sum.saturating_add(row.count);
    }

    pub(super) fn requests(&self) -> u64 {
        let not_denied = self.allowed.saturating_add(self.failed);
        not_denied.saturating_add(self.denied_or_blocked())
    }

    pub(super) fn denied_or_blocked(&self) -> u64 {
        self.denied.saturating_add(self.blocked)
    }
}

/// One client's place in a ranking.
#[derive(Debug, Serialize)]
pub(crate) struct RankedClient {
    pub(crate) client: String,
    /// It is left out where only denials were read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) requests: Option<u64>,
    /// With the blocked.
    pub(crate) denied: u64,
    pub(crate) blocked: u64,
    pub(crate) shadow_denied: u64,
}

impl RankedClient {
    pub(super) fn new(client: &str, sums: Sums) -> RankedClient {
        RankedClient {
            client: client.to_owned(),
            requests: Some(sums.requests()),
            denied: sums.denied_or_blocked(),
            blocked: sums.blocked,
            shadow_denied: sums.shadow_denied,
        }
    }
}

#[derive(Default)]
pub(super) struct SumsByName(HashMap<Box<str>, Sums>);

impl SumsByName {
    pub(super) fn add(&mut self, name: &str, row: CountRow) {
        match self.0.get_mut(name) {
            Some(sums) => sums.add(row),
            None => self.0.entry(name.into()).or_default().add(row),
        }
    }

    /// Up to `count` names with the highest scores, and none that scores nothing.
    pub(super) fn highest<S: Ord + Copy + Default>(
        &self,
        count: usize,
        score: impl Fn(&Sums) -> S,
    ) -> impl Iterator<Item = (&str, Sums)> {
        let mut ranked = Vec::new();
        for (name, sums) in &self.0 {
            if score(sums) != S::default() {
                ranked.push((Reverse(score(sums)), &**name));
            }
        }
        if ranked.len() > count {
            ranked.select_nth_unstable(count);
            ranked.truncate(count);
        }
        ranked.sort_unstable();
        ranked.into_iter().map(|(_, name)| (name, self.0[name]))
    }
}
