//! Who a request is from, for logs and reports.

use std::borrow::Cow;

use crate::identity::{IdentityResolver, PathMatch};
use crate::path::{Path, Reading};
use crate::pattern::match_every_reading;
use crate::request::RequestInfo;
use crate::rule::Rule;
use crate::ruleset::RuleSet;
use crate::source::Source;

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
    /// The request's path, with `*` for each segment that has a hashed `param:`.
    pub fn path_to_log<'a>(&self, request: &RequestInfo<'a>) -> Cow<'a, [u8]> {
        if !self.hashed.iter().any(Source::reads_path) {
            return Cow::Borrowed(request.path());
        }
        let Ok(path) = Path::new(request.path()) else {
            return Cow::Borrowed(b"*");
        };
        let readings = path.readings();
        let mut secrets = Vec::new();
        let mut shown = None;
        for route in self.router.find(&self.hosts_to_match(request), &readings) {
            let pattern = self.pattern_of(&route);
            let reading = &readings[route.reading_index];
            for source in &self.hashed {
                if let Source::Param(name) = source
                    && let Some(index) = pattern.parameter_index(name)
                {
                    secrets.push(reading[index]);
                    shown.get_or_insert(reading);
                }
            }
        }
        let Some(reading) = shown else {
            return Cow::Borrowed(request.path());
        };
        let mut text = Vec::new();
        for segment in reading {
            text.push(b'/');
            if secrets.contains(segment) {
                text.push(b'*');
            } else {
                text.extend_from_slice(segment);
            }
        }
        Cow::Owned(text)
    }

    /// The request's client, by the first value of each source.
    pub fn client_of(&self, request: &RequestInfo) -> ClientInfo {
        let path = Path::new(request.path());
        let readings = path.as_ref().map(Path::readings).unwrap_or_default();
        let matches = self.matching_rules(request, &readings);
        let client = IdentityResolver::new(self, request).client(first_path(&matches));
        ClientInfo {
            identity: client.identity.ok(),
            tier: Some(client.tier.to_owned()),
        }
    }

    /// The rules whose hosts, methods and paths match a request, by the first reading of its path.
    pub(crate) fn matching_rules<'a>(
        &'a self,
        request: &RequestInfo,
        readings: &'a [Reading<'a>],
    ) -> Vec<(&'a Rule, PathMatch<'a>)> {
        let mut matches = Vec::new();
        let Some(segments) = readings.first() else {
            return matches;
        };
        let hosts = self.hosts_to_match(request);
        for route in self.router.find(&hosts, &readings[..1]) {
            let rule = &*self.rules[route.rule_index];
            if rule.methods.matches(request.method) && !match_every_reading(&rule.except, readings)
            {
                let pattern = &rule.paths[route.path_index];
                matches.push((rule, PathMatch { pattern, segments }));
            }
        }
        matches
    }
}

/// A `param:` source of the client needs a pattern. The first matching rule gives it.
pub(crate) fn first_path<'a>(matches: &[(&Rule, PathMatch<'a>)]) -> PathMatch<'a> {
    matches.first().map_or(PathMatch::NONE, |(_, path)| *path)
}
