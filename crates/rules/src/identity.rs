//! Works out who is calling, and in which tier.
//!
//! An *identity* is one part of a store key, such as `ip=192.0.2.1` or `account=acme`.

use std::borrow::Cow;
use std::net::IpAddr;
use std::time::SystemTime;

use crate::bearer::BearerClaims;
use crate::body::BodyFields;
use crate::client_limits::ClientEntry;
use crate::client_table::{ClientId, TierAssignment};
use crate::condition::Condition;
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

impl PathMatch<'static> {
    /// For a source that is read outside any rule, and so has no `param:`.
    pub(crate) const NONE: PathMatch<'static> = PathMatch {
        pattern: &PathPattern::ANY_PATH,
        segments: &[],
    };
}

/// Which value to use when a request repeats a header, cookie or query parameter.
#[derive(Clone, Copy)]
enum Occurrence {
    First,
    Last,
}

/// What the `client` source resolves to.
pub(crate) struct Client<'a> {
    /// An error here matters only to a rule that counts by client. Other rules need just the tier.
    pub(crate) identity: Result<String, PlanError>,
    pub(crate) tier: &'a str,
    pub(crate) entry: ClientEntry<'a>,
}

/// What a client calls itself, such as an API key.
struct ClientName<'a> {
    /// `None` if the application named the caller.
    source: Option<&'a Source>,
    value: Cow<'a, [u8]>,
}

impl ClientName<'_> {
    fn id(&self) -> ClientId {
        if self.source.is_some_and(Source::reads_claim) {
            ClientId::of_claim(&self.value)
        } else {
            ClientId::of_name(&self.value)
        }
    }

    /// Whether neither the application nor a token's issuer vouches for it.
    fn could_be_invented(&self) -> bool {
        self.source.is_some_and(|source| !source.reads_claim())
    }
}

/// Reads the identities of one request.
pub(crate) struct IdentityResolver<'a> {
    rules: &'a RuleSet,
    request: &'a RequestInfo<'a>,
    address: Option<IpAddr>,
    occurrence: Occurrence,
    /// Whether a source that was read so far had different first and last values.
    saw_conflicting_values: bool,
    /// The sources of the head that have been read, if they are worth keeping.
    known_values: Option<Vec<(&'a Source, Option<Values<'a>>)>>,
    /// `None` until a claim is needed.
    claims: Option<BearerClaims>,
    body: BodyFields<'a>,
    /// Why a field of the body was taken to be missing.
    body_error: Option<PlanError>,
}

impl<'a> IdentityResolver<'a> {
    pub(crate) fn new(rules: &'a RuleSet, request: &'a RequestInfo<'a>) -> IdentityResolver<'a> {
        IdentityResolver {
            rules,
            request,
            address: rules.trusted_proxies.client_address(request),
            occurrence: Occurrence::First,
            saw_conflicting_values: false,
            known_values: None,
            claims: None,
            body: BodyFields::new(request, rules.max_body),
            body_error: None,
        }
    }

    /// Makes each source be parsed only once, at the cost of an allocation.
    pub(crate) fn keep_values(&mut self) {
        self.known_values = Some(Vec::new());
    }

    /// Whether a field of the body was looked for.
    pub(crate) fn has_read_body(&self) -> bool {
        self.body.was_read()
    }

    /// Fails if an identity that was just resolved needed a body that cannot be read.
    pub(crate) fn check_body(&mut self) -> Result<(), PlanError> {
        self.body_error.take().map_or(Ok(()), Err)
    }

    /// Calls `visit` for each way in which a backend could read the sources that `visit` reads. For
    /// most requests that is once.
    pub(crate) fn for_each_reading(
        &mut self,
        mut visit: impl FnMut(&mut Self) -> Result<(), PlanError>,
    ) -> Result<(), PlanError> {
        self.saw_conflicting_values = false;
        for occurrence in [Occurrence::First, Occurrence::Last] {
            self.occurrence = occurrence;
            self.body.restart();
            loop {
                let result = visit(self);
                self.check_body()?;
                result?;
                if !self.body.next_combination()? {
                    break;
                }
            }
            if !self.saw_conflicting_values {
                // The last values would give the same result as the first.
                break;
            }
        }
        Ok(())
    }

    /// The id of the client's name under each reading. It is `None` where the client has no name.
    pub(crate) fn client_ids(&mut self) -> Result<Vec<Option<ClientId>>, PlanError> {
        let mut ids = Vec::new();
        self.for_each_reading(|resolver| {
            ids.push(resolver.client_name(PathMatch::NONE).map(|name| name.id()));
            Ok(())
        })?;
        Ok(ids)
    }

    /// Whether a backend could find a value that meets the condition.
    pub(crate) fn meets(
        &mut self,
        condition: &'a Condition,
        path: PathMatch<'a>,
    ) -> Result<bool, PlanError> {
        let source = &condition.source;
        let test = |value: &[u8]| condition.matches(&source.normalize(Cow::Borrowed(value)));
        match source.base() {
            Source::Body(name) => Ok(self.body.field(name)?.may_satisfy(test)),
            Source::Ip => {
                let address = self.address.ok_or(PlanError::UnknownAddress)?;
                Ok(test(address.to_string().as_bytes()))
            }
            base => Ok(match self.head_values(base, path) {
                Some(values) => test(&values.first) || values.last.as_deref().is_some_and(test),
                None => false,
            }),
        }
    }

    /// The highest cost that a backend could find in a source.
    pub(crate) fn estimate(
        &mut self,
        source: &'a Source,
        path: PathMatch<'a>,
    ) -> Result<Option<u64>, PlanError> {
        if let Source::Body(name) = source.base() {
            let values = self.body.field(name)?.all_values()?;
            return Ok(values
                .iter()
                .filter_map(|value| parse_estimate(value))
                .max());
        }
        let Some(values) = self.head_values(source.base(), path) else {
            return Ok(None);
        };
        let last = values.last.as_deref().and_then(parse_estimate);
        Ok(parse_estimate(&values.first).max(last))
    }

    /// When the request was made.
    pub(crate) fn now(&self) -> SystemTime {
        self.request.now()
    }

    /// The client's address, behind any trusted proxies.
    pub(crate) fn address(&self) -> Option<IpAddr> {
        self.address
    }

    /// The identity that a source gives. A request that lacks the source is counted by its address,
    /// so leaving a header out does not evade a rule.
    pub(crate) fn identity(
        &mut self,
        source: &'a Source,
        path: PathMatch<'a>,
    ) -> Result<String, PlanError> {
        if matches!(source, Source::Client) {
            return self.client(path).identity;
        }
        match self.value(source, path) {
            Some(value) => Ok(self.rules.source_identity(source, &value)),
            None => self.address_identity(),
        }
    }

    /// The client's identity and tier.
    pub(crate) fn client(&mut self, path: PathMatch<'a>) -> Client<'a> {
        let Some(name) = self.client_name(path) else {
            return self.client_by_address();
        };
        let entry = self.rules.look_up(|| name.id());
        let assignment = entry.assignment;
        let is_unknown = assignment.is_none() && name.could_be_invented();
        if is_unknown && self.rules.unknown_clients == UnknownClients::CountByAddress {
            return self.client_by_address();
        }
        let identity = match (account_identity(assignment), name.source) {
            (Some(account), _) => account,
            (None, Some(source)) => self.rules.source_identity(source, &name.value),
            (None, None) => format_identity(Label::CALLER, &name.value),
        };
        Client {
            identity: Ok(identity),
            tier: self.tier(assignment),
            entry,
        }
    }

    fn client_by_address(&mut self) -> Client<'a> {
        let entry = match self.address {
            Some(address) => self.rules.look_up(|| ClientId::of_address(address)),
            None => ClientEntry::default(),
        };
        let assignment = entry.assignment;
        let identity = match account_identity(assignment) {
            Some(account) => Ok(account),
            None => self.address_identity(),
        };
        Client {
            identity,
            tier: self.tier(assignment),
            entry,
        }
    }

    /// The application's name for the caller, or else the first `client` source in the request.
    fn client_name(&mut self, path: PathMatch<'a>) -> Option<ClientName<'a>> {
        if let Some(caller) = self.request.caller {
            return Some(ClientName {
                source: None,
                value: Cow::Borrowed(caller.id.as_bytes()),
            });
        }
        for source in self.rules.client_name_sources() {
            if let Some(value) = self.value(source, path) {
                let source = Some(source);
                return Some(ClientName { source, value });
            }
        }
        None
    }

    fn tier(&mut self, assignment: Option<&'a TierAssignment>) -> &'a str {
        if let Some(caller) = self.request.caller
            && let Some(tier) = &caller.tier
        {
            return tier;
        }
        if let Some(tier) = self.tier_from_header() {
            return tier;
        }
        if let Some(tier) = self.tier_from_claim() {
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

    fn tier_from_claim(&mut self) -> Option<&'a str> {
        let source = self.rules.tier_from.as_ref()?;
        let name = self.value(source, PathMatch::NONE)?;
        let tier = self.rules.tiers.get(str::from_utf8(&name).ok()?)?;
        Some(tier)
    }

    fn address_identity(&self) -> Result<String, PlanError> {
        let address = self.address.ok_or(PlanError::UnknownAddress)?;
        Ok(self.rules.address_identity(address))
    }

    /// A source's value in the request. An empty value counts as missing.
    fn value(&mut self, source: &'a Source, path: PathMatch<'a>) -> Option<Cow<'a, [u8]>> {
        let value = if let Source::Body(name) = source.base() {
            match self.body.value(name) {
                Ok(value) => Cow::Owned(value?),
                Err(error) => {
                    self.body_error = Some(error);
                    return None;
                }
            }
        } else {
            let values = self.head_values(source.base(), path)?;
            self.choose(values)
        };
        let value = source.normalize(value);
        if value.is_empty() { None } else { Some(value) }
    }

    fn head_values(&mut self, source: &'a Source, path: PathMatch<'a>) -> Option<Values<'a>> {
        let mut known = self.known_values.iter().flatten();
        if let Some((_, values)) = known.find(|(other, _)| *other == source) {
            return values.clone();
        }
        let values = self.read_head(source, path);
        if let Some(known) = &mut self.known_values
            && !source.reads_path()
        {
            known.push((source, values.clone()));
        }
        values
    }

    /// Reads a source that is in the request's head.
    fn read_head(&mut self, source: &'a Source, path: PathMatch<'a>) -> Option<Values<'a>> {
        match source {
            Source::Client | Source::Ip | Source::Body(_) | Source::Lowercase(_) => None,
            Source::Fingerprint => Some(Values::single(self.fingerprint()?.into_bytes().into())),
            Source::Header(name) => Values::of_header(self.request, name),
            Source::Cookie(name) => Values::of_cookie(self.request, name),
            Source::Query(name) => Values::of_query(self.request, name),
            Source::Claim(name) => {
                let verify = || BearerClaims::verify(self.rules, self.request);
                Some(self.claims.get_or_insert_with(verify).values(name))
            }
            Source::Param(name) => {
                let value = path.pattern.parameter(name, path.segments)?;
                Some(Values::single(Cow::Borrowed(value)))
            }
        }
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

/// Python and Ruby read `4_000` as a number.
fn parse_estimate(value: &[u8]) -> Option<u64> {
    let cost: f64 = str::from_utf8(value)
        .ok()?
        .trim()
        .replace('_', "")
        .parse()
        .ok()?;
    (cost >= 0.0).then(|| (cost.ceil() as u64).min(tollgate_core::MAX_AMOUNT))
}
