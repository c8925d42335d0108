//! A report as text, and as JSON.

use std::cmp::Reverse;
use std::fmt::{self, Display, Formatter};

use serde_json::{Value, json};
use time::UtcDateTime;
use tollgate_core::Time;
use tollgate_rules::{Rule, RuleInput};

use crate::Report;
use crate::access_log::HEADERS;
use crate::report::RuleCounts;

impl Report {
    /// The report for programs.
    pub fn to_json(&self) -> Value {
        let rules = self.rules.rules().iter();
        json!({
            "requests": self.requests,
            "denied": self.denied,
            "unreadable": self.unreadable,
            "late": self.late,
            "unforwarded": self.unforwarded,
            "undecidable": self.undecidable,
            "evicted": self.evicted,
            "rules": rules.map(|rule| self.rule_json(rule)).collect::<Vec<_>>(),
        })
    }

    fn rule_json(&self, rule: &Rule) -> Value {
        let counts = &self.counts[&rule.name];
        let mut most_denied = Vec::new();
        for (client, denials) in self.most_denied(counts) {
            most_denied.push(json!({ "client": client, "denied": denials }));
        }
        json!({
            "name": rule.name,
            "shadow": rule.shadow,
            "matched": counts.matched,
            "denied": counts.denied,
            "held": counts.held,
            "denied_clients": counts.denials_by_client.len(),
            "clients_are_exact": !counts.has_forgotten_clients,
            "most_denied": most_denied,
            "warnings": self.warnings(rule),
        })
    }

    /// Each client, with its denials.
    fn most_denied<'a>(&self, counts: &'a RuleCounts) -> Vec<(&'a String, &'a u64)> {
        let mut clients: Vec<_> = counts.denials_by_client.iter().collect();
        clients.sort_unstable_by_key(|(client, denials)| (Reverse(**denials), *client));
        clients.truncate(self.top);
        clients
    }

    /// What a rule reads that the log lacks.
    fn warnings(&self, rule: &Rule) -> Vec<String> {
        let logged = &HEADERS[..self.logged_headers];
        let mut warnings = Vec::new();
        for input in self.rules.inputs_of(rule) {
            let (needed, result) = match input {
                RuleInput::Host if self.has_hosts => continue,
                RuleInput::Host => ("the host".to_owned(), "it matches no line without one"),
                RuleInput::Identity { header, .. } if logged.contains(&header) => continue,
                RuleInput::Identity { source, .. } => {
                    (source, "clients are told apart without it, as by address")
                }
                RuleInput::Tier(header) => {
                    (format!("the header {header}"), "it does not set tiers")
                }
                RuleInput::CostAfterHead => (
                    "the response's body or trailers".to_owned(),
                    "the rule's own cost is used",
                ),
                RuleInput::Cost(header) => (
                    format!("the response header {header}"),
                    "the rule's own cost is used",
                ),
            };
            warnings.push(format!("needs {needed}, which the log lacks, so {result}"));
        }
        warnings
    }

    fn write_summary(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} requests", self.requests)?;
        if let Some(span) = self.span {
            write!(f, ", from {} to {}", date(span.first), date(span.last))?;
        }
        let share = percent(self.denied, self.requests);
        writeln!(f, "\n{} denied ({share:.1}%)", self.denied)
    }

    fn write_unreadable(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.unreadable == 0 {
            return Ok(());
        }
        let numbers = self.first_unreadable_lines.iter();
        let mut lines: Vec<_> = numbers.map(|number| format!("line {number}")).collect();
        if self.unreadable > lines.len() as u64 {
            lines.push("...".to_owned());
        }
        let noun = if self.unreadable == 1 {
            "line"
        } else {
            "lines"
        };
        let lines = lines.join(", ");
        writeln!(f, "{} unreadable {noun} skipped ({lines})", self.unreadable)
    }

    fn write_caveats(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let caveats = [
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
        ];
        for (count, caveat) in caveats {
            if count > 0 {
                writeln!(f, "{count} {caveat}")?;
            }
        }
        Ok(())
    }

    fn write_rule(&self, rule: &Rule, f: &mut Formatter<'_>) -> fmt::Result {
        let counts = &self.counts[&rule.name];
        write!(f, "\nrule {}", rule.name)?;
        if rule.shadow {
            write!(f, " (shadow)")?;
        }
        let share = percent(counts.denied, counts.matched);
        write!(f, ": {} matched", counts.matched)?;
        write!(f, ", {} denied ({share:.1}%)", counts.denied)?;
        if counts.held > 0 {
            write!(f, ", {} held", counts.held)?;
        }
        writeln!(f)?;
        for warning in self.warnings(rule) {
            writeln!(f, "  warning: {warning}")?;
        }
        let listed = self.most_denied(counts);
        for (client, denials) in &listed {
            writeln!(f, "  {denials:>8}  {client}")?;
        }
        let unlisted = counts.denials_by_client.len() - listed.len();
        if unlisted > 0 {
            let over = if counts.has_forgotten_clients {
                "over "
            } else {
                ""
            };
            writeln!(f, "  and {over}{unlisted} more clients")?;
        }
        Ok(())
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write_summary(f)?;
        self.write_unreadable(f)?;
        self.write_caveats(f)?;
        for rule in self.rules.rules() {
            self.write_rule(rule, f)?;
        }
        Ok(())
    }
}

fn percent(part: u64, whole: u64) -> f64 {
    part as f64 * 100.0 / whole.max(1) as f64
}

fn date(time: Time) -> String {
    let seconds = (time.as_ms() / 1000) as i64;
    let time = UtcDateTime::from_unix_timestamp(seconds).expect("clocks end in 2200");
    let (hour, minute, second) = time.as_hms();
    format!("{}T{hour:02}:{minute:02}:{second:02}Z", time.date())
}
