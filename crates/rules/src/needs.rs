//! What a rule reads besides a request's method, target and address.

use http::HeaderName;

use crate::identity::Source;
use crate::{Rule, RuleSet};

/// Something that a rule reads, which a record of a request may lack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Need {
    /// The host, to match.
    Host,
    /// A header that says who is calling, as in `header:x-api-key`, with the source as the file has it.
    Identity(HeaderName, String),
    /// The header that names the tier.
    Tier(HeaderName),
    /// The response header with the true cost.
    Cost(HeaderName),
}

impl RuleSet {
    /// What one of these rules reads.
    pub fn needs(&self, rule: &Rule) -> Vec<Need> {
        let reads_client = rule.by.contains(&Source::Client) || !rule.tiers.is_empty();
        let client = self
            .client
            .iter()
            .take_while(|source| reads_client && **source != Source::Ip);
        let identities = rule.by.iter().chain(client).filter_map(|source| {
            let (header, written) = match source {
                Source::Header(name) => (name.clone(), format!("header:{name}")),
                Source::Cookie(name) => (http::header::COOKIE, format!("cookie:{name}")),
                Source::Fingerprint => (http::header::ACCEPT_LANGUAGE, "fingerprint".into()),
                Source::Client | Source::Ip | Source::Query(_) | Source::Param(_) => return None,
            };
            Some(Need::Identity(header, written))
        });
        let mut needs: Vec<_> = identities
            .chain(rule.has_hosts.then_some(Need::Host))
            .collect();
        needs.extend(
            self.tier_header
                .clone()
                .filter(|_| !rule.tiers.is_empty())
                .map(Need::Tier),
        );
        needs.extend(rule.cost_header.clone().map(Need::Cost));
        needs.dedup();
        needs
    }
}
