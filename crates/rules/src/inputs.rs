//! Lists what rules read besides a request's method, path and address, since an access log may lack it.

use http::HeaderName;
use http::header::{ACCEPT_LANGUAGE, COOKIE};

use crate::cost::CostSource;
use crate::rule::Rule;
use crate::ruleset::RuleSet;
use crate::source::Source;

/// Something that a rule reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuleInput {
    /// What a person would call it, such as `cookie:session`.
    pub name: String,
    /// Where it is.
    pub place: InputPlace,
    /// Why it is read.
    pub purpose: InputPurpose,
}

/// A part of a request or of its response.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InputPlace {
    /// The request's host.
    Host,
    /// Its query.
    Query,
    /// One of its headers.
    Header(HeaderName),
    /// Its body.
    Body,
    /// Its verified token.
    Token,
    /// The response's status.
    Status,
    /// One of the response's headers.
    ResponseHeader(HeaderName),
    /// The response's body or trailers.
    ResponseBody,
    /// How long the response took.
    Duration,
}

/// What an input decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputPurpose {
    /// Whether a rule or an entry matches.
    Match,
    /// Who is counted.
    Identity,
    /// The client's tier.
    Tier,
    /// The request's cost, estimated or true.
    Cost,
    /// Whether it is refunded.
    Refund,
    /// How long it holds a place.
    Place,
}

impl RuleInput {
    fn new(name: impl Into<String>, place: InputPlace, purpose: InputPurpose) -> RuleInput {
        RuleInput {
            name: name.into(),
            place,
            purpose,
        }
    }

    fn host() -> RuleInput {
        RuleInput::new("the host", InputPlace::Host, InputPurpose::Match)
    }

    fn of_source(source: &Source, purpose: InputPurpose) -> Option<RuleInput> {
        let place = match source {
            Source::Header(name) => InputPlace::Header(name.clone()),
            Source::Cookie(_) => InputPlace::Header(COOKIE),
            Source::Fingerprint => InputPlace::Header(ACCEPT_LANGUAGE),
            Source::Query(_) => InputPlace::Query,
            Source::Body(_) => InputPlace::Body,
            Source::Claim(_) => InputPlace::Token,
            Source::Lowercase(inner) => return RuleInput::of_source(inner, purpose),
            Source::Client | Source::Ip | Source::Param(_) => return None,
        };
        Some(RuleInput::new(source.to_string(), place, purpose))
    }

    fn of_cost(source: &CostSource) -> RuleInput {
        let (name, place) = match source {
            CostSource::Header(header) => (
                format!("the response header {header}"),
                InputPlace::ResponseHeader(header.clone()),
            ),
            CostSource::Trailer(_) | CostSource::Json(_) => (
                "the response's body or trailers".to_owned(),
                InputPlace::ResponseBody,
            ),
        };
        RuleInput::new(name, place, InputPurpose::Cost)
    }
}

impl RuleSet {
    /// Whether `trusted_proxies` lists any.
    pub fn has_trusted_proxies(&self) -> bool {
        !self.trusted_proxies.is_empty()
    }

    /// The header in which a trusted proxy gives the client's address.
    pub fn address_header(&self) -> &str {
        self.trusted_proxies.address_header()
    }

    /// What one of these rules reads.
    pub fn inputs_of(&self, rule: &Rule) -> Vec<RuleInput> {
        let has_tiers = !rule.tiers.is_empty();
        let mut inputs = inputs_of_sources(&rule.by, InputPurpose::Identity);
        if self.limits_vary_by_client(rule) || rule.by.contains(&Source::Client) {
            let sources = self.client_name_sources();
            inputs.extend(inputs_of_sources(sources, InputPurpose::Identity));
        }
        if rule.has_hosts {
            inputs.push(RuleInput::host());
        }
        let conditions = rule.when.iter().map(|condition| &condition.source);
        inputs.extend(inputs_of_sources(conditions, InputPurpose::Match));
        if has_tiers && let Some(header) = &self.tier_header {
            let name = format!("the header {header}");
            let place = InputPlace::Header(header.clone());
            inputs.push(RuleInput::new(name, place, InputPurpose::Tier));
        }
        if has_tiers && self.tier_from.is_some() {
            let purpose = InputPurpose::Tier;
            inputs.push(RuleInput::new("tier_from", InputPlace::Token, purpose));
        }
        inputs.extend(inputs_of_sources(&rule.estimate_from, InputPurpose::Cost));
        inputs.extend(rule.cost_from.iter().map(RuleInput::of_cost));
        if !rule.refund_on_status.is_empty() {
            let purpose = InputPurpose::Refund;
            inputs.push(RuleInput::new("the status", InputPlace::Status, purpose));
        }
        if rule.has_concurrent_limit() {
            let purpose = InputPurpose::Place;
            inputs.push(RuleInput::new("durations", InputPlace::Duration, purpose));
        }
        inputs.dedup();
        inputs
    }

    /// What the `[[exempt]]` and `[[deny]]` entries read.
    pub fn access_inputs(&self) -> Vec<RuleInput> {
        let mut inputs = Vec::new();
        let mut entries = self.access.exempt.iter().chain(&self.access.deny);
        if entries.any(|entry| !entry.clients.is_empty()) {
            inputs = inputs_of_sources(self.client_name_sources(), InputPurpose::Match);
        }
        if self.access.depends_on_host {
            inputs.push(RuleInput::host());
        }
        inputs
    }
}

fn inputs_of_sources<'a>(
    sources: impl IntoIterator<Item = &'a Source>,
    purpose: InputPurpose,
) -> Vec<RuleInput> {
    let sources = sources.into_iter();
    let inputs = sources.filter_map(|source| RuleInput::of_source(source, purpose));
    inputs.collect()
}
