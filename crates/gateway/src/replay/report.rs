//! What a replay found, in bounded memory.

use std::cmp::Reverse;
use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use ahash::AHashMap;
use serde_json::{Value, json};
use time::UtcDateTime;
use tollgate_core::Time;
use tollgate_rules::{Need, Plan, Rule, RuleSet};

use super::access_log::{Entry, HEADERS};
use crate::pass::Pass;
use crate::verdict::Standing;

/// The denied clients that are told apart, over all rules. Past it, the less denied half is forgotten.
const MAX_CLIENTS: usize = 50_000;
const SHOWN_LINES: usize = 5;

#[derive(Default)]
struct Tally {
    matched: u64,
    denied: u64,
    held: u64,
    /// The last request that matched, since a request may be counted on several keys.
    last_request: u64,
    clients: AHashMap<String, u64>,
    has_forgotten: bool,
}

/// What a replay found.
pub struct Report {
    rules: Arc<RuleSet>,
    tallies: AHashMap<String, Tally>,
    clients: usize,
    pub(super) lines: u64,
    /// The requests that were read.
    pub requests: u64,
    denied: u64,
    /// The lines that were not.
    pub unreadable: u64,
    first_unreadable: Vec<u64>,
    late: u64,
    pub(super) unforwarded: u64,
    pub(super) undecidable: u64,
    pub(super) evicted: u64,
    span: Option<(Time, Time)>,
    has_hosts: bool,
    /// How many of [`HEADERS`] the log has fields for.
    fields: usize,
    /// How many clients to list for each rule.
    pub top: usize,
}

fn date(time: Time) -> String {
    let time =
        UtcDateTime::from_unix_timestamp((time.as_ms() / 1000) as i64).expect("clocks end in 2200");
    format!(
        "{}T{:02}:{:02}:{:02}Z",
        time.date(),
        time.hour(),
        time.minute(),
        time.second()
    )
}

impl Report {
    pub(super) fn new(rules: Arc<RuleSet>) -> Report {
        let tallies = rules
            .rules()
            .iter()
            .map(|rule| (rule.name.clone(), Tally::default()))
            .collect();
        Report {
            rules,
            tallies,
            clients: 0,
            lines: 0,
            requests: 0,
            denied: 0,
            unreadable: 0,
            first_unreadable: Vec::new(),
            late: 0,
            unforwarded: 0,
            undecidable: 0,
            evicted: 0,
            span: None,
            has_hosts: false,
            fields: 0,
            top: 10,
        }
    }

    fn tally(&mut self, rule: &Rule) -> &mut Tally {
        self.tallies
            .get_mut(&rule.name)
            .expect("every rule has one")
    }

    pub(super) fn note_unreadable(&mut self) {
        self.unreadable += 1;
        self.first_unreadable
            .extend(Some(self.lines).filter(|_| self.unreadable <= SHOWN_LINES as u64));
    }

    pub(super) fn note_request(&mut self, time: Time, is_late: bool, entry: &Entry) {
        self.requests += 1;
        self.late += u64::from(is_late);
        self.span = Some(self.span.map_or((time, time), |(first, last)| {
            (first.min(time), last.max(time))
        }));
        // One line is not enough to go by: any scanner may send a whole URL.
        self.has_hosts = entry.host.is_some() && (self.has_hosts || self.requests == 1);
        self.fields = self.fields.max(entry.fields().take(HEADERS.len()).count());
    }

    pub(super) fn note_matches(&mut self, plan: &Plan) {
        let request = self.requests;
        for part in plan.steps.iter().flat_map(|step| &step.parts) {
            let tally = self.tally(&part.rule);
            tally.matched +=
                u64::from(std::mem::replace(&mut tally.last_request, request) != request);
        }
    }

    pub(super) fn note_holds(&mut self, pass: &Pass) {
        for charge in pass
            .charges
            .iter()
            .filter(|charge| !charge.decision.hold.is_zero())
        {
            charge
                .step
                .parts
                .iter()
                .filter(|part| part.queues())
                .for_each(|part| self.tally(&part.rule).held += 1);
        }
    }

    pub(super) fn note_denial(&mut self, standing: &Standing, peer: IpAddr) {
        let client = match standing.denied_key.as_ref().and_then(|key| key.identity()) {
            Some(identity) => identity.to_owned(),
            None => format!("ip={peer}"),
        };
        self.denied += u64::from(!standing.rule.shadow);
        let tally = self.tally(&standing.rule);
        tally.denied += 1;
        let count = tally.clients.entry(client).or_default();
        *count += 1;
        self.clients += usize::from(*count == 1);
        if self.clients > MAX_CLIENTS {
            self.forget();
        }
    }

    /// Halves the longest list.
    fn forget(&mut self) {
        let Some(tally) = self
            .tallies
            .values_mut()
            .max_by_key(|tally| tally.clients.len())
        else {
            return;
        };
        let mut clients: Vec<_> = std::mem::take(&mut tally.clients).into_iter().collect();
        let kept = clients.len() / 2;
        clients.select_nth_unstable_by_key(kept, |(_, count)| Reverse(*count));
        self.clients -= clients.drain(kept..).count();
        (tally.clients, tally.has_forgotten) = (clients.into_iter().collect(), true);
    }

    fn warnings(&self, rule: &Rule) -> Vec<String> {
        let is_logged = |header: &http::HeaderName| HEADERS[..self.fields].contains(header);
        let warning = |need: &Need| match need {
            Need::Host if !self.has_hosts => Some(
                "needs the host, which the log lacks, so it matches no line without one".into(),
            ),
            Need::Identity(header, source) if !is_logged(header) => Some(format!(
                "needs {source}, which the log lacks, so clients are told apart without it, as by address"
            )),
            Need::Tier(header) => Some(format!(
                "needs the header {header}, which the log lacks, so it does not set tiers"
            )),
            Need::Cost(header) => Some(format!(
                "needs the response header {header}, which the log lacks, so the rule's own cost is used"
            )),
            Need::Host | Need::Identity(..) => None,
        };
        self.rules.needs(rule).iter().filter_map(warning).collect()
    }

    fn most_denied<'a>(&self, tally: &'a Tally) -> Vec<(&'a String, &'a u64)> {
        let mut clients: Vec<_> = tally.clients.iter().collect();
        clients.sort_unstable_by_key(|(client, count)| (Reverse(**count), *client));
        clients.truncate(self.top);
        clients
    }

    /// For programs.
    pub fn to_json(&self) -> Value {
        let rule = |rule: &Arc<Rule>| {
            let tally = &self.tallies[&rule.name];
            let clients = self
                .most_denied(tally)
                .into_iter()
                .map(|(client, denied)| json!({ "client": client, "denied": denied }));
            json!({
                "name": rule.name, "shadow": rule.shadow, "matched": tally.matched, "denied": tally.denied, "held": tally.held,
                "denied_clients": tally.clients.len(), "clients_are_exact": !tally.has_forgotten,
                "most_denied": clients.collect::<Vec<_>>(), "warnings": self.warnings(rule),
            })
        };
        json!({
            "requests": self.requests, "denied": self.denied, "unreadable": self.unreadable, "late": self.late,
            "unforwarded": self.unforwarded, "undecidable": self.undecidable,
            "evicted": self.evicted, "rules": self.rules.rules().iter().map(rule).collect::<Vec<_>>(),
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let percent = |part: u64, whole: u64| part as f64 * 100.0 / whole.max(1) as f64;
        let span = self
            .span
            .map(|(first, last)| format!(", from {} to {}", date(first), date(last)))
            .unwrap_or_default();
        writeln!(f, "{} requests{span}", self.requests)?;
        writeln!(
            f,
            "{} denied ({:.1}%)",
            self.denied,
            percent(self.denied, self.requests)
        )?;
        let lines: Vec<_> = self
            .first_unreadable
            .iter()
            .map(|line| format!("line {line}"))
            .collect();
        let more = if self.unreadable > SHOWN_LINES as u64 {
            ", ..."
        } else {
            ""
        };
        let noun = if self.unreadable == 1 {
            "line"
        } else {
            "lines"
        };
        for (count, what) in [
            (
                self.unreadable,
                &*format!("unreadable {noun} skipped ({}{more})", lines.join(", ")),
            ),
            (
                self.unforwarded,
                "requests came from a trusted proxy, and the log lacks their X-Forwarded-For",
            ),
            (
                self.late,
                "lines were too far out of order, and were counted at a later time",
            ),
            (
                self.undecidable,
                "requests would have been refused for a path too long, or too many counters",
            ),
            (
                self.evicted,
                "keys were evicted, so denials may be missing: raise --max-memory",
            ),
        ] {
            if count > 0 {
                writeln!(f, "{count} {what}")?;
            }
        }
        for rule in self.rules.rules() {
            let tally = &self.tallies[&rule.name];
            let (shadow, over) = (
                if rule.shadow { " (shadow)" } else { "" },
                if tally.has_forgotten { "over " } else { "" },
            );
            let held = if tally.held > 0 {
                format!(", {} held", tally.held)
            } else {
                String::new()
            };
            let Tally {
                matched,
                denied,
                clients,
                ..
            } = tally;
            let share = percent(*denied, *matched);
            writeln!(
                f,
                "\nrule {}{shadow}: {matched} matched, {denied} denied ({share:.1}%){held}",
                rule.name
            )?;
            self.warnings(rule)
                .iter()
                .try_for_each(|warning| writeln!(f, "  warning: {warning}"))?;
            let shown = self.most_denied(tally);
            shown
                .iter()
                .try_for_each(|(client, count)| writeln!(f, "  {count:>8}  {client}"))?;
            if clients.len() > shown.len() {
                writeln!(
                    f,
                    "  and {over}{} more clients",
                    clients.len() - shown.len()
                )?;
            }
        }
        Ok(())
    }
}
