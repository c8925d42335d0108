//! Looks a client up by the id that an operator types: its tier, and the keys that count it.

use std::net::IpAddr;
use std::time::SystemTime;

use tollgate_core::Limit;

use crate::client_limits::ClientEntry;
use crate::client_table::TierAssignment;
use crate::key::{Label, StoreKey, format_identity};
use crate::ruleset::{RuleSet, UnknownClients};
use crate::source::Source;

/// How the rules treat one client, for support staff to look at.
#[derive(Debug)]
pub struct Profile {
    /// Its tier and account. A client that is not listed has its network's tier, or the default.
    pub assignment: TierAssignment,
    /// Whether it is counted by its address, because it is not listed.
    pub is_counted_by_address: bool,
    /// Its limits just now, under every rule. Each has its rule's name.
    pub limits: Vec<Limit>,
    /// Whether no rule limits it.
    pub is_unlimited: bool,
    /// The keys that count only this client or its account. Keys with several sources are left out.
    pub keys: Vec<String>,
}

/// The client that a profile is about.
struct Subject<'a> {
    /// Its id, as a request would give it.
    name: &'a [u8],
    /// Whether its id was written `jwt:VALUE`.
    is_claim: bool,
    /// Its id, if that is an address.
    address: Option<IpAddr>,
    account: Option<&'a str>,
}

impl RuleSet {
    /// How the rules treat a client. `assigned` is the rules service's entry for it, if it has one.
    pub fn profile(&self, id: &str, assigned: Option<TierAssignment>) -> Profile {
        let address = match id.trim().parse::<IpAddr>() {
            Ok(address) => Some(address.to_canonical()),
            Err(_) => None,
        };
        let listed = assigned.or_else(|| self.assignment_of(self.client_id(id)).cloned());
        let claim = self.claim_value_of(id);
        let is_claim = claim.is_some();
        let is_counted_by_address = listed.is_none()
            && !is_claim
            && address.is_none()
            && self.unknown_clients == UnknownClients::CountByAddress;
        let assignment = listed.unwrap_or_else(|| TierAssignment {
            tier: self.unlisted_tier(address).to_owned(),
            account: None,
        });
        let keys = self.keys_of(&Subject {
            name: &claim.unwrap_or_else(|| self.normalize_client_name(id)),
            is_claim,
            address,
            account: assignment.account.as_deref(),
        });
        let entry = ClientEntry {
            id: Some(self.client_id(id)),
            assignment: Some(&assignment),
        };
        let mut limits = Vec::new();
        for rule in &self.rules {
            let own = self.client_limits(rule, &assignment.tier, entry, SystemTime::now);
            limits.extend_from_slice(&own);
        }
        Profile {
            // A proxy or a token could put the client in another tier.
            is_unlimited: limits.is_empty()
                && self.tier_header.is_none()
                && self.tier_from.is_none(),
            limits,
            assignment,
            is_counted_by_address,
            keys,
        }
    }

    fn keys_of(&self, subject: &Subject) -> Vec<String> {
        let mut keys = Vec::new();
        for rule in &self.rules {
            let [source] = &rule.by[..] else { continue };
            for identity in self.possible_identities(subject, source) {
                let key = StoreKey::for_identities(rule.key_scope(), vec![identity]);
                keys.push(key.to_string());
            }
        }
        keys.sort_unstable();
        keys.dedup();
        keys
    }

    /// The identities that a source can give for this client's requests.
    fn possible_identities(&self, subject: &Subject, source: &Source) -> Vec<String> {
        if *source == Source::Client
            && let Some(account) = subject.account
        {
            return vec![format_identity(Label::ACCOUNT, account.as_bytes())];
        }
        if let Some(address) = subject.address {
            if matches!(source, Source::Client | Source::Ip) {
                return vec![self.address_identity(address)];
            }
            return Vec::new();
        }
        // The name can arrive in any of the `client` sources, or from the application.
        let mut identities = Vec::new();
        for name_source in self.client_name_sources() {
            let counted = match source {
                Source::Client => name_source,
                other => other,
            };
            if counted.base() == name_source.base() && counted.reads_claim() == subject.is_claim {
                let value = counted.normalize(subject.name.into());
                identities.push(self.source_identity(counted, &value));
            }
        }
        if *source == Source::Client && !subject.is_claim {
            identities.push(format_identity(Label::CALLER, subject.name));
        } else if self.is_hashed(source) && source.reads_claim() == subject.is_claim {
            // Nobody could work this key out from the id by hand.
            identities.push(self.source_identity(source, &source.normalize(subject.name.into())));
        }
        identities
    }
}
