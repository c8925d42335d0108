//! Works out who is calling, and in which tier.

use std::borrow::Cow;

use super::{IdentityResolver, Occurrence, PathMatch};
use crate::client_id::ClientId;
use crate::client_limits::ClientEntry;
use crate::client_name::{ClientName, FoundClient};
use crate::client_table::TierAssignment;
use crate::error::PlanError;
use crate::key::{Label, format_identity};
use crate::ruleset::UnknownClients;
use crate::source::Source;

/// What the `client` source resolves to.
pub(crate) struct Client<'a> {
    /// An error here matters only to a rule that counts by client. Other rules need just the tier.
    pub(crate) identity: Result<String, PlanError>,
    pub(crate) tier: &'a str,
    pub(crate) entry: ClientEntry<'a>,
}

impl<'a> IdentityResolver<'a> {
    /// The id of the client's name under each reading. It is `None` where the client has no name.
    pub(crate) fn client_ids(&mut self) -> Result<Vec<Option<ClientId>>, PlanError> {
        let mut ids = Vec::new();
        self.for_each_reading(|resolver| {
            ids.push(resolver.client_name(PathMatch::NONE).map(|name| name.id()));
            Ok(())
        })?;
        Ok(ids)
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
        let found = self.find_client(path);
        let entry = found.entry;
        let identity = match (account_identity(entry.assignment), &found.name) {
            (Some(account), _) => Ok(account),
            (None, None) => self.address_identity(),
            (None, Some(name)) => Ok(match name.source {
                Some(source) => self.rules.source_identity(source, &name.value),
                None => format_identity(Label::CALLER, &name.value),
            }),
        };
        self.first_client.get_or_insert(found);
        Client {
            identity,
            tier: self.tier(entry.assignment),
            entry,
        }
    }

    /// The client, once the rules have been applied. A token that none of them needed is verified
    /// only if `may_verify`.
    pub(crate) fn take_client(&mut self, may_verify: bool) -> FoundClient<'a> {
        if let Some(found) = self.first_client.take() {
            return found;
        }
        if !may_verify {
            self.claims.get_or_insert_default();
        }
        self.occurrence = Occurrence::First;
        self.find_client(PathMatch::NONE)
    }

    fn find_client(&mut self, path: PathMatch<'a>) -> FoundClient<'a> {
        if let Some(name) = self.client_name(path) {
            let entry = self.rules.look_up(|| name.id());
            let is_unknown = entry.assignment.is_none() && name.could_be_invented();
            if !is_unknown || self.rules.unknown_clients == UnknownClients::CountByName {
                let name = Some(name);
                return FoundClient { name, entry };
            }
        }
        let entry = match self.address {
            Some(address) => self.rules.look_up(|| ClientId::of_address(address)),
            None => ClientEntry::default(),
        };
        FoundClient { name: None, entry }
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
}

/// The identity of a client that shares an account's counters.
fn account_identity(assignment: Option<&TierAssignment>) -> Option<String> {
    let account = assignment?.account.as_ref()?;
    Some(format_identity(Label::ACCOUNT, account.as_bytes()))
}
