//! Counts what a replay finds, in bounded memory.

use std::cmp::Reverse;
use std::mem;
use std::net::IpAddr;
use std::sync::Arc;

use ahash::AHashMap;
use tollgate_core::Time;
use tollgate_engine::{Refusal, TakenStep, Verdict};
use tollgate_rules::{Plan, PlanError, Rule, RuleSet};

use crate::coverage::Coverage;
use crate::log::{Client, Entry, Format};

/// The denied clients that are told apart, over all rules. Past it, the less denied are forgotten.
const MAX_CLIENTS: usize = 50_000;
/// How many unreadable lines are named.
const MAX_NAMED_LINES: usize = 5;

#[derive(Default)]
pub(crate) struct RuleCounts {
    pub(crate) matched: u64,
    pub(crate) denied: u64,
    pub(crate) held: u64,
    pub(crate) denials_by_client: AHashMap<String, u64>,
    pub(crate) has_forgotten_clients: bool,
    /// The number of the last request that matched, since a request may match on several keys.
    last_matched: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct TimeSpan {
    pub(crate) first: Time,
    pub(crate) last: Time,
}

pub(crate) struct FormatCount {
    pub(crate) format: Format,
    pub(crate) lines: u64,
}

/// What a replay found.
pub struct Report {
    /// The lines that were read as requests.
    pub requests: u64,
    /// The lines that were not.
    pub unreadable: u64,
    /// How many clients to list for each rule.
    pub top: usize,
    pub(crate) rules: Arc<RuleSet>,
    /// By the rule's name.
    pub(crate) counts: AHashMap<String, RuleCounts>,
    pub(crate) denied: u64,
    /// Requests that matched `[[exempt]]`, and `[[deny]]`.
    pub(crate) exempt: u64,
    pub(crate) forbidden: u64,
    /// In the order in which they were met.
    pub(crate) formats: Vec<FormatCount>,
    pub(crate) first_unreadable_lines: Vec<u64>,
    /// Requests that were counted at a later time than their own.
    pub(crate) late: u64,
    /// Requests from a trusted proxy, with no `X-Forwarded-For` in the log.
    pub(crate) unforwarded: u64,
    /// Requests that a rule counts by address, with none in the log.
    pub(crate) unaddressed: u64,
    pub(crate) undecidable: u64,
    pub(crate) evicted: u64,
    pub(crate) span: Option<TimeSpan>,
    pub(crate) coverage: Coverage,
    denied_clients: usize,
}

impl Report {
    pub(crate) fn new(rules: Arc<RuleSet>) -> Report {
        let names = rules.rules().iter().map(|rule| rule.name.clone());
        Report {
            requests: 0,
            unreadable: 0,
            top: 10,
            counts: names.map(|name| (name, RuleCounts::default())).collect(),
            coverage: Coverage::new(&rules),
            rules,
            denied: 0,
            exempt: 0,
            forbidden: 0,
            formats: Vec::new(),
            first_unreadable_lines: Vec::new(),
            late: 0,
            unforwarded: 0,
            unaddressed: 0,
            undecidable: 0,
            evicted: 0,
            span: None,
            denied_clients: 0,
        }
    }

    pub(crate) fn add_unreadable(&mut self, line_number: u64) {
        self.unreadable += 1;
        if self.first_unreadable_lines.len() < MAX_NAMED_LINES {
            self.first_unreadable_lines.push(line_number);
        }
    }

    pub(crate) fn add_request(&mut self, entry: &Entry, is_late: bool) {
        let time = entry.time;
        self.requests += 1;
        if is_late {
            self.late += 1;
        }
        let span = self.span.get_or_insert(TimeSpan {
            first: time,
            last: time,
        });
        span.first = span.first.min(time);
        span.last = span.last.max(time);
        self.coverage.add(entry);
        let format = entry.format;
        match self.formats.iter_mut().find(|count| count.format == format) {
            Some(count) => count.lines += 1,
            None => self.formats.push(FormatCount { format, lines: 1 }),
        }
    }

    pub(crate) fn add_unplanned(&mut self, error: PlanError) {
        match error {
            PlanError::Forbidden | PlanError::Blocked { .. } => self.forbidden += 1,
            PlanError::UnknownAddress => self.unaddressed += 1,
            PlanError::LongPath
            | PlanError::LargeBody { .. }
            | PlanError::EncodedBody
            | PlanError::AmbiguousBody => self.undecidable += 1,
        }
    }

    pub(crate) fn add_matches(&mut self, plan: &Plan) {
        let request_number = self.requests;
        for part in plan.steps.iter().flat_map(|step| &step.parts) {
            let counts = self.counts_of(&part.rule);
            if counts.last_matched != request_number {
                counts.last_matched = request_number;
                counts.matched += 1;
            }
        }
    }

    pub(crate) fn add_verdict(&mut self, verdict: &Verdict, client: &Client, peer: Option<IpAddr>) {
        match verdict.refusal() {
            None => self.add_holds(verdict.steps()),
            Some(Refusal::Denied(_)) => self.denied += 1,
            Some(Refusal::Unavailable(_) | Refusal::Undecidable(_)) => self.undecidable += 1,
        }
        for taken in verdict.steps() {
            if let Some(denial) = taken.denial() {
                let (_, part) = taken.step.limit_at(denial.which);
                let name = name_of(taken.step.key.identity(), client, peer);
                self.add_denial(&part.rule, name);
            }
        }
    }

    fn add_holds(&mut self, steps: &[TakenStep]) {
        for taken in steps {
            let is_held = taken
                .counter_decision()
                .is_some_and(|decision| !decision.hold.is_zero());
            for part in &taken.step.parts {
                if is_held && part.has_leaky_limit() {
                    self.counts_of(&part.rule).held += 1;
                }
            }
        }
    }

    fn add_denial(&mut self, rule: &Rule, client: String) {
        let counts = self.counts_of(rule);
        counts.denied += 1;
        let denials = counts.denials_by_client.entry(client).or_default();
        *denials += 1;
        if *denials == 1 {
            self.denied_clients += 1;
        }
        if self.denied_clients > MAX_CLIENTS {
            self.forget_clients();
        }
    }

    /// Forgets the less denied half of the longest list.
    fn forget_clients(&mut self) {
        let all_counts = self.counts.values_mut();
        let Some(counts) = all_counts.max_by_key(|counts| counts.denials_by_client.len()) else {
            return;
        };
        let mut clients: Vec<_> = mem::take(&mut counts.denials_by_client)
            .into_iter()
            .collect();
        let kept = clients.len() / 2;
        clients.select_nth_unstable_by_key(kept, |(_, denials)| Reverse(*denials));
        self.denied_clients -= clients.len() - kept;
        clients.truncate(kept);
        counts.denials_by_client = clients.into_iter().collect();
        counts.has_forgotten_clients = true;
    }

    fn counts_of(&mut self, rule: &Rule) -> &mut RuleCounts {
        self.counts
            .get_mut(&rule.name)
            .expect("every rule has counts")
    }
}

/// On a key that everybody shares, a client is known by its address.
fn name_of(identity: Option<&str>, client: &Client, peer: Option<IpAddr>) -> String {
    let identity = match (identity, peer) {
        (Some(identity), _) => identity.to_owned(),
        (None, Some(peer)) => format!("ip={peer}"),
        (None, None) => "unknown".to_owned(),
    };
    let Client::Name(name) = client else {
        return identity;
    };
    // The address only stands in for the name.
    let host = format!("host={name}");
    let mut parts: Vec<&str> = identity.split(',').collect();
    for part in &mut parts {
        if part.starts_with("ip=") {
            *part = &host;
        }
    }
    parts.join(",")
}
