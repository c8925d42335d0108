//! What a log has of the things that rules read, and the warnings for what it lacks.

use http::HeaderName;
use tollgate_rules::{InputPlace, InputPurpose, RuleInput, RuleSet};

use crate::log::Entry;

#[derive(Default)]
pub(crate) struct Coverage {
    /// The headers that rules read, and that no line has had a field for.
    missing_headers: Vec<HeaderName>,
    missing_response_headers: Vec<HeaderName>,
    /// One host is not enough, since any scanner may send a whole URL.
    has_line_without_host: bool,
    has_queries: bool,
    has_statuses: bool,
    has_durations: bool,
    has_fractions_of_seconds: bool,
}

impl Coverage {
    pub(crate) fn new(rules: &RuleSet) -> Coverage {
        let mut coverage = Coverage::default();
        let rule_inputs = rules.rules().iter().flat_map(|rule| rules.inputs_of(rule));
        for input in rule_inputs.chain(rules.access_inputs()) {
            if let InputPlace::Header(name) = input.place {
                add_once(&mut coverage.missing_headers, name);
            } else if let InputPlace::ResponseHeader(name) = input.place {
                add_once(&mut coverage.missing_response_headers, name);
            }
        }
        coverage
    }

    pub(crate) fn add(&mut self, entry: &Entry) {
        for (name, _) in &entry.headers {
            self.missing_headers.retain(|missing| missing != name);
        }
        for (name, _) in &entry.response_headers {
            self.missing_response_headers
                .retain(|missing| missing != name);
        }
        self.has_line_without_host |= entry.request.host.is_none();
        self.has_queries |= entry.is_query_logged;
        self.has_statuses |= entry.status.is_some();
        self.has_durations |= entry.duration.is_some();
        self.has_fractions_of_seconds |= !entry.time.as_ms().is_multiple_of(1000);
    }

    /// A warning for each of these that the log lacks.
    pub(crate) fn warnings(&self, inputs: Vec<RuleInput>) -> Vec<String> {
        let warnings = inputs.iter().filter_map(|input| self.warning(input));
        warnings.collect()
    }

    fn warning(&self, input: &RuleInput) -> Option<String> {
        let name = &input.name;
        let result = match input.purpose {
            InputPurpose::Match => "it matches no line without one",
            InputPurpose::Identity => "clients are told apart without it, as by address",
            InputPurpose::Tier => "it does not set tiers",
            InputPurpose::Cost => "the rule's own cost is used",
            InputPurpose::Refund => "nothing is refunded",
            InputPurpose::Place => "its concurrent limits deny nothing",
        };
        let is_logged = match &input.place {
            InputPlace::Host => !self.has_line_without_host,
            InputPlace::Query => self.has_queries,
            InputPlace::Header(header) => !self.missing_headers.contains(header),
            InputPlace::Body | InputPlace::ResponseBody => false,
            InputPlace::Token => {
                return Some(format!(
                    "needs {name}, and replay verifies no tokens, so {result}"
                ));
            }
            InputPlace::Status => self.has_statuses,
            InputPlace::ResponseHeader(header) => !self.missing_response_headers.contains(header),
            InputPlace::Duration if self.has_durations && !self.has_fractions_of_seconds => {
                let warning = "needs fractions of a second, which the log lacks, \
                               so the requests of one second are taken to overlap";
                return Some(warning.to_owned());
            }
            InputPlace::Duration => self.has_durations,
        };
        if is_logged {
            return None;
        }
        Some(format!("needs {name}, which the log lacks, so {result}"))
    }
}

fn add_once(names: &mut Vec<HeaderName>, name: HeaderName) {
    if !names.contains(&name) {
        names.push(name);
    }
}
