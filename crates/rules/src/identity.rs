//! Works out who is calling, and in which tier.
//!
//! An *identity* is one part of a store key, such as `ip=192.0.2.1` or `account=acme`.

use std::borrow::Cow;
use std::net::IpAddr;

use crate::client_table::{ClientId, TierAssignment};
use crate::error::PlanError;
use crate::key::{Label, digest, format_identity};
use crate::path::Segment;
use crate::pattern::PathPattern;
use crate::request::RequestInfo;
use crate::ruleset::{RuleSet, UnknownClients};
use crate::source::{Source, Values};

const FINGERPRINT_HEADERS: [&str; 3] = ["user-agent", "accept-language", "accept-encoding"];

/// One reading of a request's path, and the pattern that it matched.
#[derive(Clone, Copy)]
pub(crate) struct PathMatch<'a> {
    pub(crate) pattern: &'a PathPattern,
    pub(crate) segments: &'a [Segment<'a>],
}

/// Which value to use when a request repeats a header, cookie or query parameter.
#[derive(Clone, Copy)]
pub(crate) enum Occurrence {
    First,
    Last,
}

/// What the `client` source resolves to.
pub(crate) struct Client<'a> {
    /// An error here matters only to a rule that counts by client. Other rules need just the tier.
    pub(crate) identity: Result<String, PlanError>,
    pub(crate) tier: &'a str,
}

/// What a client calls itself, such as an API key.
struct ClientName<'a> {
    label: Label<'a>,
    value: Cow<'a, [u8]>,
}

/// Reads the identities of one request.
pub(crate) struct IdentityResolver<'a> {
    rules: &'a RuleSet,
    request: &'a RequestInfo<'a>,
    address: Option<IpAddr>,
    occurrence: Occurrence,
    saw_conflicting_values: bool,
}

impl<'a> IdentityResolver<'a> {
    pub(crate) fn new(
        rules: &'a RuleSet,
        request: &'a RequestInfo<'a>,
        occurrence: Occurrence,
    ) -> IdentityResolver<'a> {
        IdentityResolver {
            rules,
            request,
            address: rules.trusted_proxies.client_address(request),
            occurrence,
            saw_conflicting_values: false,
        }
    }

    /// The client's address, behind any trusted proxies.
    pub(crate) fn address(&self) -> Option<IpAddr> {
        self.address
    }

    /// Whether a source that was read so far had different first and last values.
    pub(crate) fn saw_conflicting_values(&self) -> bool {
        self.saw_conflicting_values
    }

    /// The identity that a source gives. A request that lacks the source is counted by its address,
    /// so leaving a header out does not evade a rule.
    pub(crate) fn identity(
        &mut self,
        source: &Source,
        path: PathMatch<'a>,
    ) -> Result<String, PlanError> {
        if matches!(source, Source::Client) {
            return self.client(path).identity;
        }
        match self.value(source, path) {
            Some(value) => Ok(format_identity(source.label(), &value)),
            None => self.address_identity(),
        }
    }

    /// The client's identity and tier.
    pub(crate) fn client(&mut self, path: PathMatch<'a>) -> Client<'a> {
        let Some(name) = self.client_name(path) else {
            return self.client_by_address();
        };
        let assignment = self.look_up(|| ClientId::of_name(&name.value));
        let is_unknown = assignment.is_none() && self.request.caller.is_none();
        if is_unknown && self.rules.unknown_clients == UnknownClients::CountByAddress {
            return self.client_by_address();
        }
        let identity = match account_identity(assignment) {
            Some(account) => account,
            None => format_identity(name.label, &name.value),
        };
        Client {
            identity: Ok(identity),
            tier: self.tier(assignment),
        }
    }

    fn client_by_address(&self) -> Client<'a> {
        let assignment = match self.address {
            Some(address) => self.look_up(|| ClientId::of_address(address)),
            None => None,
        };
        let identity = match account_identity(assignment) {
            Some(account) => Ok(account),
            None => self.address_identity(),
        };
        Client {
            identity,
            tier: self.tier(assignment),
        }
    }

    /// The application's name for the caller, or else the first `client` source in the request.
    fn client_name(&mut self, path: PathMatch<'a>) -> Option<ClientName<'a>> {
        if let Some(caller) = self.request.caller {
            return Some(ClientName {
                label: Label::CALLER,
                value: Cow::Borrowed(caller.id.as_bytes()),
            });
        }
        for source in self.rules.client_name_sources() {
            if let Some(value) = self.value(source, path) {
                let label = source.label();
                return Some(ClientName { label, value });
            }
        }
        None
    }

    /// Making an id costs a SHA-256 hash, so it is skipped if no client is listed.
    fn look_up(&self, make_id: impl FnOnce() -> ClientId) -> Option<&'a TierAssignment> {
        if self.rules.client_count() == 0 {
            return None;
        }
        self.rules.assignment_of(make_id())
    }

    fn tier(&self, assignment: Option<&'a TierAssignment>) -> &'a str {
        if let Some(caller) = self.request.caller
            && let Some(tier) = &caller.tier
        {
            return tier;
        }
        if let Some(tier) = self.tier_from_header() {
            return tier;
        }
        match assignment {
            Some(assignment) => &assignment.tier,
            None => self.rules.unlisted_tier(self.address),
        }
    }

    fn tier_from_header(&self) -> Option<&'a str> {
        let header = self.rules.tier_header.as_ref()?;
        if !self.rules.trusts_peer(self.request) {
            return None;
        }
        // A proxy may append to a header that the client sent, so only the last value counts.
        let mut values = self.request.header_items(header.as_str(), b',');
        let name = str::from_utf8(values.next_back()?).ok()?;
        let tier = self.rules.tiers.get(name)?;
        Some(tier)
    }

    fn address_identity(&self) -> Result<String, PlanError> {
        let address = self.address.ok_or(PlanError::UnknownAddress)?;
        Ok(self.rules.address_identity(address))
    }

    /// A source's value in the request. An empty value counts as missing.
    fn value(&mut self, source: &Source, path: PathMatch<'a>) -> Option<Cow<'a, [u8]>> {
        let value = match source {
            Source::Client | Source::Ip => return None,
            Source::Fingerprint => Cow::Owned(self.fingerprint()?.into_bytes()),
            Source::Header(name) => self.choose(Values::of_header(self.request, name)?),
            Source::Cookie(name) => self.choose(Values::of_cookie(self.request, name)?),
            Source::Query(name) => self.choose(Values::of_query(self.request, name)?),
            Source::Param(name) => {
                let index = path.pattern.parameter_index(name)?;
                Cow::Borrowed(&*path.segments[index])
            }
        };
        if value.is_empty() { None } else { Some(value) }
    }

    fn choose(&mut self, values: Values<'a>) -> Cow<'a, [u8]> {
        let Some(last) = values.last else {
            return values.first;
        };
        if last != values.first {
            self.saw_conflicting_values = true;
        }
        match self.occurrence {
            Occurrence::First => values.first,
            Occurrence::Last => last,
        }
    }

    /// A hash of the client's network and of the headers that tell browsers apart.
    fn fingerprint(&self) -> Option<String> {
        let network = self.rules.client_network(self.address?);
        let [agent, language, encoding] =
            FINGERPRINT_HEADERS.map(|name| match self.request.headers.get(name) {
                Some(value) => value.as_bytes(),
                None => b"",
            });
        let lines = [network.as_bytes(), agent, language, encoding].join(&b'\n');
        Some(digest(&lines))
    }
}

/// The identity of a client that shares an account's counters.
fn account_identity(assignment: Option<&TierAssignment>) -> Option<String> {
    let account = assignment?.account.as_ref()?;
    Some(format_identity(Label::ACCOUNT, account.as_bytes()))
}
