//! Lists what a rule reads besides a request's method, target and address.

use http::HeaderName;
use http::header::{ACCEPT_LANGUAGE, AUTHORIZATION, COOKIE};

use crate::cost::CostSource;
use crate::rule::Rule;
use crate::ruleset::RuleSet;
use crate::source::Source;

/// Something that a rule reads, and that an access log may lack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RuleInput {
    /// The host, to match against `hosts`.
    Host,
    /// A header that says who is calling.
    Identity {
        /// The header.
        header: HeaderName,
        /// The source that reads it, as a rules file spells it, such as `cookie:session`.
        source: String,
    },
    /// The header that names the tier.
    Tier(HeaderName),
    /// The response header with the true cost.
    Cost(HeaderName),
    /// The response's body or trailers, with the true cost.
    CostAfterHead,
}

impl RuleSet {
    /// What one of these rules reads.
    pub fn inputs_of(&self, rule: &Rule) -> Vec<RuleInput> {
        let has_tiers = !rule.tiers.is_empty();
        let mut inputs: Vec<RuleInput> = rule.sources().filter_map(input_of_source).collect();
        if self.limits_vary_by_client(rule) || rule.by.contains(&Source::Client) {
            inputs.extend(self.client_name_sources().filter_map(input_of_source));
        }
        if rule.has_hosts {
            inputs.push(RuleInput::Host);
        }
        if has_tiers && let Some(header) = &self.tier_header {
            inputs.push(RuleInput::Tier(header.clone()));
        }
        if has_tiers && self.tier_from.is_some() {
            inputs.push(RuleInput::Tier(AUTHORIZATION));
        }
        for source in &rule.cost_from {
            inputs.push(match source {
                CostSource::Header(header) => RuleInput::Cost(header.clone()),
                CostSource::Trailer(_) | CostSource::Json(_) => RuleInput::CostAfterHead,
            });
        }
        inputs.dedup();
        inputs
    }
}

fn input_of_source(source: &Source) -> Option<RuleInput> {
    let (header, source) = match source {
        Source::Header(name) => (name.clone(), format!("header:{name}")),
        Source::Cookie(name) => (COOKIE, format!("cookie:{name}")),
        Source::Claim(name) => (AUTHORIZATION, format!("jwt:{name}")),
        Source::Fingerprint => (ACCEPT_LANGUAGE, "fingerprint".to_owned()),
        Source::Lowercase(inner) => return input_of_source(inner),
        Source::Body(_) => return None,
        Source::Client | Source::Ip | Source::Query(_) | Source::Param(_) => return None,
    };
    Some(RuleInput::Identity { header, source })
}
