//! Works out from an id how store keys spell its client, with no request to read.

use std::borrow::Cow;

use crate::hashed_id::parse_hashed_id;
use crate::key::{Label, format_identity, join_hashed_identity};
use crate::ruleset::RuleSet;
use crate::source::Source;
use crate::subject::{Subject, SubjectKind};

impl RuleSet {
    /// The identities that a source can give for a subject's requests.
    pub(crate) fn possible_identities(
        &self,
        subject: &Subject,
        account: Option<&str>,
        source: &Source,
    ) -> Vec<String> {
        if *source == Source::Client
            && let Some(account) = account
        {
            return vec![format_identity(Label::ACCOUNT, account.as_bytes())];
        }
        let address = match subject.kind {
            SubjectKind::Client if subject.is_hashed() => {
                return self.hashed_identities(&subject.id, source);
            }
            SubjectKind::Client => return self.name_identities(&subject.id, source),
            SubjectKind::Address(address) => address,
            // One IPv6 client has a whole network.
            SubjectKind::Network(network) if self.client_network(network.addr()) == subject.id => {
                network.addr()
            }
            SubjectKind::Network(_) | SubjectKind::Account(_) => return Vec::new(),
        };
        if matches!(source, Source::Client | Source::Ip) {
            return vec![self.address_identity(address)];
        }
        Vec::new()
    }

    /// The name can arrive in any of the `client` sources, or from the application.
    fn name_identities(&self, id: &str, source: &Source) -> Vec<String> {
        let claim = self.claim_value_of(id);
        let is_claim = claim.is_some();
        let name = claim.unwrap_or_else(|| self.normalize_client_name(id));
        let mut identities = Vec::new();
        for counted in self.sources_of_names(source) {
            if counted.reads_claim() == is_claim {
                let value = counted.normalize(Cow::Borrowed(&name));
                identities.push(self.source_identity(counted, &value));
            }
        }
        if *source == Source::Client && !is_claim {
            identities.push(format_identity(Label::CALLER, &name));
        }
        identities
    }

    /// A key has a name's own hash. That of a claim or an address is another, which only its full
    /// id gives.
    fn hashed_identities(&self, id: &str, source: &Source) -> Vec<String> {
        let mut identities = Vec::new();
        if let Some((prefix, hash)) = parse_hashed_id(id)
            && self.is_start_of_name(prefix)
        {
            for counted in self.sources_of_names(source) {
                if self.is_hashed(counted) {
                    let label = counted.label();
                    identities.push(join_hashed_identity(label, prefix.as_bytes(), hash));
                }
            }
        }
        identities
    }

    /// Whether a hashed id with this prefix can only be a name's, and has its first bytes intact.
    fn is_start_of_name(&self, prefix: &str) -> bool {
        let is_in_address = |c: char| c.is_ascii_hexdigit() || c == '.' || c == ':';
        let may_be_address = self.is_hashed(&Source::Ip) && prefix.chars().all(is_in_address);
        let may_be_claim = self.hashed.iter().any(Source::reads_claim);
        !may_be_address && !may_be_claim && !prefix.contains(char::REPLACEMENT_CHARACTER)
    }

    /// Where a rule that counts by `source` could find a client's name.
    fn sources_of_names<'a>(&'a self, source: &'a Source) -> Vec<&'a Source> {
        if *source == Source::Client {
            return self.client_name_sources().collect();
        }
        let mut name_sources = self.block_sources.iter();
        let names_clients = name_sources.any(|other| other.base() == source.base());
        // Nobody could work a hashed source's key out from the id by hand.
        if names_clients || (self.is_hashed(source) && *source.base() != Source::Ip) {
            return vec![source];
        }
        Vec::new()
    }
}
