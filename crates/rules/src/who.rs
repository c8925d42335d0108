//! Who is calling, and in which tier.

use std::borrow::Cow;
use std::cell::Cell;
use std::net::IpAddr;

use ipnet::Ipv6Net;

use crate::identity::{CALLER, Source};
use crate::pattern::PathPattern;
use crate::{ClientId, PlanError, RequestInfo, RuleSet, TierAssignment, key};

const BROWSER_HEADERS: [&str; 3] = ["user-agent", "accept-language", "accept-encoding"];

/// The path of a request, and the pattern that it matched.
pub(crate) type Matched<'a> = (&'a PathPattern, &'a [Cow<'a, [u8]>]);

/// Reads the identities of one request.
pub(crate) struct Who<'a> {
    rules: &'a RuleSet,
    facts: &'a RequestInfo<'a>,
    pub(crate) address: Option<IpAddr>,
    /// Whether a source that is repeated gives its last value, and not its first.
    pub(crate) reads_last: bool,
    /// Whether that has made a difference.
    pub(crate) is_ambiguous: Cell<bool>,
}

impl RuleSet {
    /// The address, or for IPv6 its network, since one customer has a whole one.
    fn network_of(&self, address: IpAddr) -> String {
        match address {
            IpAddr::V4(address) => address.to_string(),
            IpAddr::V6(address) => Ipv6Net::new_assert(address, self.ipv6_prefix)
                .trunc()
                .to_string(),
        }
    }

    pub(crate) fn by_address(&self, address: IpAddr) -> String {
        key::part(Source::Ip.label(), self.network_of(address).as_bytes())
    }
}

impl<'a> Who<'a> {
    pub(crate) fn new(rules: &'a RuleSet, facts: &'a RequestInfo<'a>) -> Who<'a> {
        Who {
            rules,
            facts,
            address: rules.proxies.origin(facts),
            reads_last: false,
            is_ambiguous: Cell::new(false),
        }
    }

    fn by_address(&self) -> Result<String, PlanError> {
        Ok(self
            .rules
            .by_address(self.address.ok_or(PlanError::UnknownAddress)?))
    }

    /// Hashes an id only if there is a list to look in.
    fn listing(&self, id: impl FnOnce() -> ClientId) -> Option<&'a TierAssignment> {
        Some(self.rules)
            .filter(|rules| rules.client_count() > 0)?
            .listing(id())
    }

    /// What a source other than the address says, if the request has it.
    fn value<'v>(&'v self, source: &Source, (pattern, path): Matched<'v>) -> Option<Cow<'v, [u8]>> {
        let value = match source {
            Source::Param(name) => Cow::from(&*path[pattern.position_of(name)?]),
            Source::Fingerprint => {
                let headers = BROWSER_HEADERS.map(|name| {
                    self.facts
                        .headers
                        .get(name)
                        .map_or(&[][..], |value| value.as_bytes())
                });
                key::digest(
                    &[
                        self.rules.network_of(self.address?).as_bytes(),
                        &headers.join(&b'\n'),
                    ]
                    .join(&b'\n'),
                )
                .into_bytes()
                .into()
            }
            source => {
                let [first, last] = source.values(self.facts)?;
                self.is_ambiguous
                    .set(self.is_ambiguous.get() || first != last);
                if self.reads_last { last } else { first }
            }
        };
        Some(value).filter(|value| !value.is_empty())
    }

    /// A part of a store key other than the client's. A source that the request lacks is no way round a rule.
    pub(crate) fn identity(&self, source: &Source, matched: Matched) -> Result<String, PlanError> {
        self.value(source, matched).map_or_else(
            || self.by_address(),
            |value| Ok(key::part(source.label(), &value)),
        )
    }

    /// The client's part of a store key, and its tier.
    pub(crate) fn client(&self, matched: Matched) -> (Result<String, PlanError>, &'a str) {
        let (rules, caller) = (self.rules, self.facts.caller);
        let mut sources = rules
            .client
            .iter()
            .take_while(|source| **source != Source::Ip);
        let named = match caller {
            Some(caller) => Some((CALLER, caller.id.as_bytes().into())),
            None => sources.find_map(|source| Some((source.label(), self.value(source, matched)?))),
        };
        let listed = named
            .as_ref()
            .and_then(|(_, value)| self.listing(|| ClientId::of_name(value)));
        let named =
            named.filter(|_| listed.is_some() || caller.is_some() || !rules.strangers_by_address);
        let member = if named.is_some() {
            listed
        } else {
            self.address
                .and_then(|address| self.listing(|| ClientId::of_address(address)))
        };
        let identity = match (member.and_then(|member| member.account.as_ref()), named) {
            (Some(account), _) => Ok(key::account(account)),
            (None, Some((label, value))) => Ok(key::part(label, &value)),
            (None, None) => self.by_address(),
        };
        let tier = (caller.and_then(|caller| caller.tier.as_deref()))
            .or_else(|| self.tier_from_proxy())
            .or_else(|| member.map(|member| &*member.tier))
            .or_else(|| rules.networks.get(self.address?).map(|tier| &**tier));
        (identity, tier.unwrap_or(&rules.default_tier))
    }

    /// The last value, which is the nearest proxy's if it adds to the caller's own.
    fn tier_from_proxy(&self) -> Option<&'a str> {
        let header = self
            .rules
            .tier_header
            .as_ref()
            .filter(|_| self.rules.trusts_peer(self.facts))?;
        let tier = str::from_utf8(self.facts.items(header.as_str(), b',').next_back()?).ok()?;
        self.rules.tiers.get(tier).map(|tier| &**tier)
    }
}
