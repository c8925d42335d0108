//! Reads the sources of a request, in each way that a backend might.
//!
//! [`client`] makes identities of their values. An *identity* is one part of a store key, such as
//! `ip=192.0.2.1` or `account=acme`.

mod client;
mod strictest;

use std::borrow::Cow;
use std::net::IpAddr;
use std::time::SystemTime;

pub(crate) use self::client::Client;
use crate::bearer::BearerClaims;
use crate::body::BodyFields;
use crate::client_name::FoundClient;
use crate::error::PlanError;
use crate::key::digest;
use crate::path::Segment;
use crate::pattern::PathPattern;
use crate::request::RequestInfo;
use crate::ruleset::RuleSet;
use crate::source::Source;
use crate::values::Values;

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
    /// The first client that a rule asked for.
    first_client: Option<FoundClient<'a>>,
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
            first_client: None,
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

    /// When the request was made.
    pub(crate) fn now(&self) -> SystemTime {
        self.request.now()
    }

    /// The client's address, behind any trusted proxies.
    pub(crate) fn address(&self) -> Option<IpAddr> {
        self.address
    }

    /// A source's value in the request. An empty value counts as missing.
    pub(crate) fn value(
        &mut self,
        source: &'a Source,
        path: PathMatch<'a>,
    ) -> Option<Cow<'a, [u8]>> {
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
