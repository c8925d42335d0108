//! Lists what a rule reads besides a request's method, target and address.

use http::HeaderName;
use http::header::{ACCEPT_LANGUAGE, COOKIE};

use crate::rule::Rule;
use crate::ruleset::RuleSet;
use crate::source::Source;

/// Something that a rule reads, and that an access log may lack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Need {
    /// The host, to match against `hosts`.
    Host,
    /// A header that says who is calling, and the source that reads it, such as `cookie:session`.
    Identity(HeaderName, String),
    /// The header that names the tier.
    Tier(HeaderName),
    /// The response header with the true cost.
    Cost(HeaderName),
}

impl RuleSet {
    /// What one of these rules reads.
    pub fn needs(&self, rule: &Rule) -> Vec<Need> {
        let has_tiers = !rule.tiers.is_empty();
        let mut needs: Vec<Need> = rule.by.iter().filter_map(need_of).collect();
        if has_tiers || rule.by.contains(&Source::Client) {
            needs.extend(self.client_name_sources().filter_map(need_of));
        }
        if rule.has_hosts {
            needs.push(Need::Host);
        }
        if has_tiers && let Some(header) = &self.tier_header {
            needs.push(Need::Tier(header.clone()));
        }
        if let Some(header) = &rule.cost_header {
            needs.push(Need::Cost(header.clone()));
        }
        needs.dedup();
        needs
    }
}

fn need_of(source: &Source) -> Option<Need> {
    match source {
        Source::Header(name) => Some(Need::Identity(name.clone(), format!("header:{name}"))),
        Source::Cookie(name) => Some(Need::Identity(COOKIE, format!("cookie:{name}"))),
        Source::Fingerprint => Some(Need::Identity(ACCEPT_LANGUAGE, "fingerprint".to_owned())),
        Source::Client | Source::Ip | Source::Query(_) | Source::Param(_) => None,
    }
}
