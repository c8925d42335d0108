//! Turns a client's id, as an operator types it, into the form that a request gives.

use std::borrow::Cow;

use http::header::AUTHORIZATION;

use crate::client_id::ClientId;
use crate::hashed_id::parse_hashed_id;
use crate::jwt::claim_value_in;
use crate::ruleset::RuleSet;
use crate::source::{Source, to_lower_case};
use crate::values::normalize_credentials;

impl RuleSet {
    /// The client that an id names. An id is an address, `jwt:VALUE`, a value of another `client`
    /// source, or the hashed form of one of those.
    pub fn client_id(&self, id: &str) -> ClientId {
        if let Some((_, hash)) = parse_hashed_id(id) {
            return hash;
        }
        if let Some(value) = self.claim_value_of(id) {
            return ClientId::of_claim(&value);
        }
        match id.trim().parse() {
            Ok(address) => ClientId::of_address(address),
            Err(_) => ClientId::of_name(&self.normalize_client_name(id)),
        }
    }

    /// Whether [`RuleSet::client_id`] gives the same results under both sets of rules.
    pub fn reads_ids_like(&self, other: &RuleSet) -> bool {
        self.reads_credentials() == other.reads_credentials()
            && self.lowercases_client_names() == other.lowercases_client_names()
            && self.jwt.is_some() == other.jwt.is_some()
            && self.lowercases_claims() == other.lowercases_claims()
    }

    /// Whether every source of a client's name, claims aside, is `lowercase:`. An id can then be in
    /// any case.
    pub fn lowercases_client_names(&self) -> bool {
        are_all_lowercase(
            self.client_name_sources()
                .filter(|source| !source.reads_claim()),
        )
    }

    /// The value in an id that is written `jwt:VALUE`. Without `[jwt]`, that is a name like any other.
    pub(crate) fn claim_value_of<'a>(&self, id: &'a str) -> Option<Cow<'a, [u8]>> {
        self.jwt.as_ref()?;
        let value = claim_value_in(id)?.as_bytes();
        if self.lowercases_claims() {
            return Some(Cow::Owned(to_lower_case(value)));
        }
        Some(Cow::Borrowed(value))
    }

    /// An id that an operator typed, in the form that it has when it is read from a request.
    pub(crate) fn normalize_client_name<'a>(&self, id: &'a str) -> Cow<'a, [u8]> {
        let name = id.trim().as_bytes();
        let name = if self.reads_credentials() {
            normalize_credentials(name)
        } else {
            Cow::Borrowed(name)
        };
        if self.lowercases_client_names() {
            return Cow::Owned(to_lower_case(&name));
        }
        name
    }

    /// Whether every claim that names a client is `lowercase:`.
    fn lowercases_claims(&self) -> bool {
        are_all_lowercase(
            self.client_name_sources()
                .filter(|source| source.reads_claim()),
        )
    }

    /// Whether clients are named by the `Authorization` header. An id can then start with a scheme.
    fn reads_credentials(&self) -> bool {
        let mut sources = self.client_sources.iter();
        sources.any(|source| *source.base() == Source::Header(AUTHORIZATION))
    }
}

/// It is false if there are none.
fn are_all_lowercase<'a>(sources: impl Iterator<Item = &'a Source>) -> bool {
    let mut sources = sources.peekable();
    sources.peek().is_some() && sources.all(|source| matches!(source, Source::Lowercase(_)))
}
