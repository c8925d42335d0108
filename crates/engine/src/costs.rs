//! What a response says that its request really cost.

use http::header::{CONTENT_LENGTH, HeaderName, TE};
use http::{HeaderMap, HeaderValue, StatusCode};
use tollgate_core::MAX_AMOUNT;
use tollgate_rules::{CostSource, Part, Rule, Step};

use crate::ReportedCosts;
use crate::scan::{self, BodyScan, Reading};
use crate::telemetry::{self, CostFault};

/// How much of a response there has been.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    Whole,
    /// The rest is yet to come, or never will. A cost that is missing is then no fault of the backend.
    Partial,
}

/// Collects the values that a request's rules read from its response.
#[derive(Default)]
pub(crate) struct ResponseCosts {
    /// `None` if there was never a response.
    status: Option<StatusCode>,
    headers: Vec<Field>,
    trailers: Vec<Field>,
    body: Option<BodyScan>,
    /// What is left of the body, if the head gave its length.
    bytes_left: Option<u64>,
    reported: Option<ReportedCosts>,
}

struct Field {
    name: HeaderName,
    reading: Reading,
}

/// Changes a request so that its response will have every cost that these rules read.
pub(crate) fn prepare_request<'a>(rules: impl Iterator<Item = &'a Rule>, headers: &mut HeaderMap) {
    for source in rules.flat_map(|rule| &rule.cost_from) {
        match source {
            CostSource::Header(_) => {}
            // Some servers send trailers only if they are asked for.
            CostSource::Trailer(_) => {
                headers.insert(TE, HeaderValue::from_static("trailers"));
            }
            CostSource::Json(_) => scan::ask_for_readable_body(headers),
        }
    }
}

impl ResponseCosts {
    pub(crate) fn new<'a>(
        rules: impl Iterator<Item = &'a Rule>,
        status: StatusCode,
        headers: &HeaderMap,
        reported: Option<ReportedCosts>,
    ) -> ResponseCosts {
        let mut costs = ResponseCosts {
            status: Some(status),
            headers: Vec::new(),
            trailers: Vec::new(),
            body: None,
            bytes_left: body_length(status, headers),
            reported,
        };
        let mut paths = Vec::new();
        for source in rules.flat_map(|rule| &rule.cost_from) {
            match source {
                CostSource::Header(name) => costs.headers.push(Field::read(name, headers)),
                CostSource::Trailer(name) => costs.trailers.push(Field::missing(name)),
                CostSource::Json(path) => paths.push(path.clone()),
            }
        }
        if !paths.is_empty() {
            costs.body = Some(BodyScan::new(paths, headers));
        }
        costs
    }

    pub(crate) fn without_response(reported: ReportedCosts) -> ResponseCosts {
        ResponseCosts {
            reported: Some(reported),
            ..ResponseCosts::default()
        }
    }

    pub(crate) fn read_data(&mut self, bytes: &[u8]) {
        if let Some(body) = &mut self.body {
            body.feed(bytes);
        }
        if let Some(left) = &mut self.bytes_left {
            *left = left.saturating_sub(bytes.len() as u64);
        }
    }

    pub(crate) fn read_trailers(&mut self, trailers: &HeaderMap) {
        for field in &mut self.trailers {
            *field = Field::read(&field.name, trailers);
        }
    }

    /// Whether a step's cost is in the body or the trailers, or may be reported while they are sent.
    pub(crate) fn waits_for_body(&self, step: &Step) -> bool {
        self.may_get_report(step) || self.has_cost_in_body(step)
    }

    /// Whether the body has reached its length or said `[DONE]`, where clients stop reading, and no
    /// trailer is wanted.
    pub(crate) fn is_complete(&self) -> bool {
        let is_done = self.body.as_ref().is_some_and(BodyScan::is_done);
        self.trailers.is_empty() && (is_done || self.bytes_left == Some(0))
    }

    /// The cost of each of a step's parts.
    pub(crate) fn of_step(&self, step: &Step, extent: Extent) -> Vec<u64> {
        let costs = step.parts.iter().map(|part| self.of_part(part, extent));
        costs.collect()
    }

    fn of_part(&self, part: &Part, extent: Extent) -> u64 {
        let rule = &part.rule;
        if self.is_refunded(rule) {
            return 0;
        }
        if let Some(cost) = self.reported_cost(rule) {
            return cost;
        }
        if rule.cost_from.is_empty() {
            return part.cost;
        }
        let readings: Vec<_> = rule
            .cost_from
            .iter()
            .map(|source| self.reading(source))
            .collect();
        let sum = sum_of(&readings);
        if let Some(fault) = fault_in(&readings) {
            if extent == Extent::Whole {
                telemetry::cost_not_read(rule, fault);
            }
            return sum.max(part.cost);
        }
        let mut sources = rule.cost_from.iter().zip(readings);
        if extent == Extent::Whole
            || sources.all(|(source, reading)| self.is_final(source, reading))
        {
            sum
        } else {
            sum.max(part.cost)
        }
    }

    fn is_refunded(&self, rule: &Rule) -> bool {
        self.status
            .is_some_and(|status| rule.refunds(status.as_u16()))
    }

    fn has_cost_in_body(&self, step: &Step) -> bool {
        for part in &step.parts {
            if part.rule.reads_response_body() && !self.is_refunded(&part.rule) {
                return true;
            }
        }
        false
    }

    /// Whether the handler may yet report the step's cost. A step is settled as a whole, so it stops
    /// waiting for a report once any of its rules has a cost.
    fn may_get_report(&self, step: &Step) -> bool {
        if self.reported.is_none() {
            return false;
        }
        !step
            .parts
            .iter()
            .any(|part| self.has_cost_by_head(&part.rule))
    }

    /// Whether a rule has a cost when the head is sent: from the status, the handler or a header.
    fn has_cost_by_head(&self, rule: &Rule) -> bool {
        if self.is_refunded(rule) {
            return true;
        }
        // A handler that streams may report its usage so far again and again.
        let is_streamed = self.bytes_left.is_none();
        if !is_streamed && self.reported_cost(rule).is_some() {
            return true;
        }
        rule.cost_from
            .iter()
            .any(|source| self.reading(source) != Reading::Missing)
    }

    fn reported_cost(&self, rule: &Rule) -> Option<u64> {
        self.reported.as_ref()?.of_rule(rule)
    }

    fn reading(&self, source: &CostSource) -> Reading {
        let find = |fields: &[Field], name| {
            let field = fields.iter().find(|field| field.name == name);
            field.map(|field| field.reading)
        };
        let reading = match source {
            CostSource::Header(name) => find(&self.headers, name),
            CostSource::Trailer(name) => find(&self.trailers, name),
            CostSource::Json(path) => self.body.as_ref().map(|body| body.reading(path)),
        };
        reading.unwrap_or(Reading::Missing)
    }

    /// Whether the rest of the response could not change a reading.
    fn is_final(&self, source: &CostSource, reading: Reading) -> bool {
        match source {
            CostSource::Header(_) => true,
            CostSource::Trailer(_) => reading != Reading::Missing,
            // A stream may report its usage so far in every event.
            CostSource::Json(_) => {
                reading != Reading::Missing && !self.body.as_ref().is_some_and(BodyScan::is_stream)
            }
        }
    }
}

impl Field {
    fn missing(name: &HeaderName) -> Field {
        Field {
            name: name.clone(),
            reading: Reading::Missing,
        }
    }

    fn read(name: &HeaderName, headers: &HeaderMap) -> Field {
        match headers.get(name) {
            Some(value) => Field {
                name: name.clone(),
                reading: Reading::of_text(value.as_bytes()),
            },
            None => Field::missing(name),
        }
    }
}

fn body_length(status: StatusCode, headers: &HeaderMap) -> Option<u64> {
    match status {
        StatusCode::SWITCHING_PROTOCOLS => None,
        StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED => Some(0),
        _ => headers.get(CONTENT_LENGTH)?.to_str().ok()?.parse().ok(),
    }
}

fn sum_of(readings: &[Reading]) -> u64 {
    let mut sum = 0;
    for reading in readings {
        if let Reading::Cost(cost) = reading {
            sum = MAX_AMOUNT.min(sum + cost);
        }
    }
    sum
}

fn fault_in(readings: &[Reading]) -> Option<CostFault> {
    if readings.contains(&Reading::Unreadable) {
        Some(CostFault::Unreadable)
    } else if readings.iter().all(|reading| *reading == Reading::Missing) {
        Some(CostFault::Missing)
    } else {
        None
    }
}
