//! Turns a tally into the rows of a report.

use std::cmp::Reverse;

use ahash::AHashMap;
use tollgate_rules::RuleSet;
use tollgate_rules::report::{
    Count, MAX_COUNTS, MAX_NEARLY_EXHAUSTED, MAX_TEXT_BYTES, NearlyExhausted, Outcome, Traffic,
};

use super::sketch::ClientCounts;
use super::tally::{LowLimit, Reasons, Tally};

const MAX_PASSED_CLIENTS: usize = 250;
/// For the known clients, and again for the others.
const MAX_DENIED_CLIENTS: usize = 500;
const MAX_SHADOW_DENIED_CLIENTS: usize = 250;
/// For the rules, and for each of the four sketches.
const MAX_ROWS: usize = (MAX_COUNTS - Outcome::ALL.len()) / 5;

pub(super) fn traffic_of(tally: Tally, rules: &RuleSet) -> Traffic {
    let mut counts = Vec::new();
    for (outcome, count) in Outcome::ALL.into_iter().zip(tally.totals) {
        if count > 0 {
            counts.push(row(outcome, count));
        }
    }
    counts.extend(rule_rows(&tally.reasons));
    for (sketch, max_clients) in [
        (tally.passed, MAX_PASSED_CLIENTS),
        (tally.known_denied, MAX_DENIED_CLIENTS),
        (tally.unknown_denied, MAX_DENIED_CLIENTS),
        (tally.shadow_denied, MAX_SHADOW_DENIED_CLIENTS),
    ] {
        let clients = sketch.into_most_active(max_clients);
        counts.extend(client_rows(clients, &tally.reasons, rules));
    }
    Traffic {
        counts,
        nearly_exhausted: lowest_limits(tally.low_limits.into_values().collect(), rules),
    }
}

fn row(outcome: Outcome, count: u64) -> Count {
    Count {
        client: String::new(),
        is_known: false,
        rule: String::new(),
        policy: String::new(),
        outcome,
        count,
    }
}

fn rule_rows(reasons: &Reasons) -> Vec<Count> {
    let mut sums: AHashMap<(&str, Outcome), u64> = AHashMap::new();
    for reason in reasons.by_key.values() {
        if let Some(rule) = &reason.rule {
            *sums.entry((&rule.name, reason.outcome)).or_default() += reason.count;
        }
    }
    let mut rows = Vec::new();
    for ((rule, outcome), count) in sums {
        rows.push(Count {
            rule: rule.to_owned(),
            ..row(outcome, count)
        });
    }
    rows.sort_unstable_by_key(|row| Reverse(row.count));
    rows.truncate(MAX_ROWS);
    rows
}

fn client_rows(clients: Vec<ClientCounts>, reasons: &Reasons, rules: &RuleSet) -> Vec<Count> {
    let mut rows = Vec::new();
    for counts in clients {
        if rows.len() + counts.by_reason.len() > MAX_ROWS {
            break;
        }
        let id = rules.reported_id(&counts.client);
        for (key, count) in counts.by_reason {
            let reason = &reasons.by_key[&key];
            let rule = reason.rule.as_ref().map(|rule| rule.name.clone());
            let policy_end = reason.policy.floor_char_boundary(MAX_TEXT_BYTES);
            rows.push(Count {
                client: id.clone(),
                is_known: counts.client.is_known(),
                rule: rule.unwrap_or_default(),
                policy: reason.policy[..policy_end].to_owned(),
                outcome: reason.outcome,
                count,
            });
        }
    }
    rows
}

fn lowest_limits(mut limits: Vec<LowLimit>, rules: &RuleSet) -> Vec<NearlyExhausted> {
    let share_left = |low: &LowLimit| low.remaining as f64 / low.limit.max(1) as f64;
    limits.sort_unstable_by(|a, b| share_left(a).total_cmp(&share_left(b)));
    limits.truncate(MAX_NEARLY_EXHAUSTED);
    let to_row = |low: LowLimit| NearlyExhausted {
        client: rules.reported_id(&low.client),
        rule: low.rule.name.clone(),
        limit: low.limit,
        remaining: low.remaining,
    };
    limits.into_iter().map(to_row).collect()
}
