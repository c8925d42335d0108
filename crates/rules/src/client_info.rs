//! Who a request is from, for logs and reports.

use crate::identity::{IdentityResolver, PathMatch};
use crate::path::Path;
use crate::request::RequestInfo;
use crate::ruleset::RuleSet;

/// A request's client.
#[derive(Clone, Debug)]
pub struct ClientInfo {
    /// As store keys spell it, such as `ip=192.0.2.1`, so it follows `hashed`. It is `None` if the
    /// request has no name and no known address.
    pub identity: Option<String>,
    /// Its tier. It is `None` only where there is no rules file.
    pub tier: Option<String>,
}

impl RuleSet {
    /// The request's client, by the first value of each source.
    pub fn client_of(&self, request: &RequestInfo) -> ClientInfo {
        let path = Path::new(request.path());
        let readings = path.as_ref().map(Path::readings).unwrap_or_default();
        // A `param:` source needs a pattern. The first matching rule gives it.
        let mut matched = PathMatch::NONE;
        if let Some(segments) = readings.first() {
            let hosts = self.hosts_to_match(request);
            for route in self.router.find(&hosts, &readings[..1]) {
                let rule = &self.rules[route.rule_index];
                if rule.methods.matches(request.method) {
                    let pattern = &rule.paths[route.path_index];
                    matched = PathMatch { pattern, segments };
                    break;
                }
            }
        }
        let client = IdentityResolver::new(self, request).client(matched);
        ClientInfo {
            identity: client.identity.ok(),
            tier: Some(client.tier.to_owned()),
        }
    }
}
