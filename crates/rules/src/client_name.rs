//! What a request's client calls itself, and what the rules know of it.

use std::borrow::Cow;

use crate::client_id::ClientId;
use crate::client_limits::ClientEntry;
use crate::source::Source;

/// What a client calls itself, such as an API key.
pub(crate) struct ClientName<'a> {
    /// `None` if the application named the caller.
    pub(crate) source: Option<&'a Source>,
    pub(crate) value: Cow<'a, [u8]>,
}

impl ClientName<'_> {
    pub(crate) fn id(&self) -> ClientId {
        if self.source.is_some_and(Source::reads_claim) {
            ClientId::of_claim(&self.value)
        } else {
            ClientId::of_name(&self.value)
        }
    }

    /// Whether neither the application nor a token's issuer vouches for it.
    pub(crate) fn could_be_invented(&self) -> bool {
        self.source.is_some_and(|source| !source.reads_claim())
    }
}

/// A request's client.
pub(crate) struct FoundClient<'a> {
    /// `None` if the client is its address.
    pub(crate) name: Option<ClientName<'a>>,
    pub(crate) entry: ClientEntry<'a>,
}
