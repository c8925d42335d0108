//! A report as text, and as JSON.

use std::cmp::Reverse;
use std::fmt::{self, Display, Formatter};

use jiff::Timestamp;
use serde_json::{Value, json};
use tollgate_core::Time;
use tollgate_rules::{Rule, plural};

use crate::Report;
use crate::log::Format;
use crate::report::RuleCounts;

impl Report {
    /// The report for programs.
    pub fn to_json(&self) -> Value {
        let rules = self.rules.rules().iter();
        let mut report = json!({
            "requests": self.requests,
            "denied": self.denied,
            "unreadable": self.unreadable,
            "late": self.late,
            "unforwarded": self.unforwarded,
            "undecidable": self.undecidable,
            "evicted": self.evicted,
            "rules": rules.map(|rule| self.rule_json(rule)).collect::<Vec<_>>(),
        });
        // The report of a combined log under plain rules has only the fields above.
        for (name, count) in [
            ("exempt", self.exempt),
            ("forbidden", self.forbidden),
            ("unaddressed", self.unaddressed),
        ] {
            if count > 0 {
                report[name] = count.into();
            }
        }
        let warnings = self.coverage.warnings(self.rules.access_inputs());
        if !warnings.is_empty() {
            report["access_warnings"] = warnings.into();
        }
        let mut formats = self.formats.iter();
        if formats.any(|count| count.format != Format::Combined) {
            report["format"] = self.format().into();
        }
        report
    }

    /// The log's format, or its formats with the lines in each. It is `None` if no line was readable.
    pub fn format(&self) -> Option<String> {
        match &self.formats[..] {
            [] => None,
            [only] => Some(only.format.name().to_owned()),
            several => {
                let names: Vec<String> = several
                    .iter()
                    .map(|count| format!("{} ({})", count.format.name(), count.lines))
                    .collect();
                Some(names.join(", "))
            }
        }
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
            "warnings": self.coverage.warnings(self.rules.inputs_of(rule)),
        })
    }

    /// Each client, with its denials.
    fn most_denied<'a>(&self, counts: &'a RuleCounts) -> Vec<(&'a String, &'a u64)> {
        let mut clients: Vec<_> = counts.denials_by_client.iter().collect();
        clients.sort_unstable_by_key(|(client, denials)| (Reverse(**denials), *client));
        clients.truncate(self.top);
        clients
    }

    fn write_summary(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}", plural(self.requests, "request"))?;
        if let Some(span) = self.span {
            write!(f, ", from {} to {}", date(span.first), date(span.last))?;
        }
        let share = percent(self.denied, self.requests);
        writeln!(f, "\n{} denied ({share:.1}%)", self.denied)?;
        for (count, outcome) in [
            (self.forbidden, "refused by [[deny]]"),
            (self.exempt, "exempt"),
        ] {
            if count > 0 {
                let share = percent(count, self.requests);
                writeln!(f, "{count} {outcome} ({share:.1}%)")?;
            }
        }
        Ok(())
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
        let unreadable = plural(self.unreadable, "unreadable line");
        writeln!(f, "{unreadable} skipped ({})", lines.join(", "))
    }

    fn write_caveats(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for warning in self.coverage.warnings(self.rules.access_inputs()) {
            writeln!(f, "warning: an [[exempt]] or [[deny]] entry {warning}")?;
        }
        let unforwarded = format!(
            "came from a trusted proxy, with no {} in the log",
            self.rules.address_header()
        );
        let caveats = [
            (self.unforwarded, "request", unforwarded.as_str()),
            (
                self.unaddressed,
                "request",
                "went unjudged: a rule counts by address, and the log gives none",
            ),
            (
                self.late,
                "line",
                "came too far out of order, and counted at a later time: raise --sort-buffer",
            ),
            (
                self.undecidable,
                "request",
                "would have been refused for a path too long, or too many counters",
            ),
            (
                self.evicted,
                "key",
                "had to be evicted, so denials may be missing: raise --max-memory",
            ),
        ];
        for (count, noun, caveat) in caveats {
            if count > 0 {
                writeln!(f, "{} {caveat}", plural(count, noun))?;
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
        for warning in self.coverage.warnings(self.rules.inputs_of(rule)) {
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
            writeln!(f, "  and {over}{}", plural(unlisted as u64, "more client"))?;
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
    let time = Timestamp::from_second(seconds).expect("clocks end in 2200");
    time.to_string()
}
