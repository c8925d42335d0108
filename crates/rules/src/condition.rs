//! The entries of a rule's `when`.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::glob::Glob;
use crate::networks::parse_network;
use crate::source::{Source, to_lower_case};

/// A source, and the patterns of which it must match one.
#[derive(Debug)]
pub(crate) struct Condition {
    pub(crate) source: Source,
    pub(crate) patterns: Vec<ValuePattern>,
}

impl Condition {
    pub(crate) fn matches(&self, value: &[u8]) -> bool {
        // An empty value counts as missing.
        !value.is_empty() && self.patterns.iter().any(|pattern| pattern.matches(value))
    }
}

#[derive(Debug)]
pub(crate) enum ValuePattern {
    Text(Glob),
    Network(IpNet),
}

impl ValuePattern {
    pub(crate) fn parse(text: &str, source: &Source) -> Result<ValuePattern, &'static str> {
        if text.is_empty() {
            return Err("an empty value counts as missing, and matches no pattern");
        }
        if *source.base() == Source::Ip && !text.contains('*') {
            return Ok(ValuePattern::Network(parse_network(text)?));
        }
        let glob = match source {
            Source::Lowercase(_) => Glob::with_stars(&to_lower_case(text.as_bytes())),
            _ => Glob::with_stars(text.as_bytes()),
        };
        Ok(ValuePattern::Text(glob))
    }

    fn matches(&self, value: &[u8]) -> bool {
        match self {
            ValuePattern::Text(glob) => glob.matches(value),
            ValuePattern::Network(network) => String::from_utf8_lossy(value)
                .parse::<IpAddr>()
                .is_ok_and(|address| network.contains(&address)),
        }
    }
}
