//! One client's plan: its tier, its limits under each rule, and the keys that count it.

use std::sync::Arc;
use std::time::SystemTime;

use tollgate_core::Limit;

use crate::client_id::ClientId;
use crate::client_limits::ClientEntry;
use crate::client_table::TierAssignment;
use crate::key::StoreKey;
use crate::rule::Rule;
use crate::ruleset::{RuleSet, UnknownClients};
use crate::source::Source;
use crate::subject::{Subject, SubjectKind};
use crate::terms_record::TermsRecord;

/// How the rules treat one client just now.
#[derive(Debug)]
pub struct ClientPlan {
    /// Its tier and account. A client that is not listed has its network's tier, or the default.
    pub assignment: TierAssignment,
    /// Where its tier comes from.
    pub tier_source: TierSource,
    /// Whether a proxy or a token can put a request in another tier.
    pub tier_may_vary: bool,
    /// Whether it is counted by its address, because it is not listed.
    pub is_counted_by_address: bool,
    /// Whether only an application can give a request this name, since `client` reads none.
    pub needs_caller: bool,
    /// Its account's, or else its own.
    pub billing_start: Option<String>,
    /// Its terms in the rules file.
    pub file_terms: TermsRecord,
    /// One for each rule.
    pub rules: Vec<ClientRule>,
}

/// Where a client's tier comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TierSource {
    /// Its entry at the rules service.
    Service,
    /// The file's `[clients]`.
    File,
    /// The file's `[networks]`.
    Network,
    /// The file's `default_tier`.
    Default,
}

/// How one rule treats a client.
#[derive(Debug)]
pub struct ClientRule {
    /// The rule.
    pub rule: Arc<Rule>,
    /// There are none if the client is unlimited.
    pub limits: Vec<Limit>,
    /// Whether those are an override's.
    pub is_overridden: bool,
    /// Where its requests are counted.
    pub counted: Counted,
}

/// Where a rule counts a client's requests.
#[derive(Debug, PartialEq, Eq)]
pub enum Counted {
    /// On keys of its own: one for each source that could name it.
    Alone(Vec<StoreKey>),
    /// On its account's key.
    WithAccount(StoreKey),
    /// On the key that all requests share.
    WithEveryone(StoreKey),
    /// On keys that also have a second identity. It has the rule's `by`.
    WithOtherIdentity(String),
    /// By something other than this id. It has the cause.
    Elsewhere(String),
}

impl Counted {
    /// The keys that can be worked out from the id.
    pub fn keys(&self) -> &[StoreKey] {
        match self {
            Counted::Alone(keys) => keys,
            Counted::WithAccount(key) | Counted::WithEveryone(key) => std::slice::from_ref(key),
            Counted::WithOtherIdentity(_) | Counted::Elsewhere(_) => &[],
        }
    }

    /// Why no key counts only the client or its account.
    pub fn cause_of_no_own_key(&self) -> Option<String> {
        match self {
            Counted::Alone(_) | Counted::WithAccount(_) => None,
            Counted::WithEveryone(_) => Some("all clients share its counters".to_owned()),
            Counted::WithOtherIdentity(by) => Some(format!(
                "it counts by {by} together, on keys that `rules explain` can work out"
            )),
            Counted::Elsewhere(cause) => Some(cause.clone()),
        }
    }
}

impl ClientPlan {
    /// Why requests that carry the id may be known by their address instead.
    pub fn address_warning(&self) -> Option<&'static str> {
        if self.needs_caller {
            return Some(
                "These rules know clients only by address, unless an application names the caller: \
                 add the id's source to `client`.",
            );
        }
        if self.is_counted_by_address {
            return Some("This client is not listed, so it counts by its address.");
        }
        None
    }

    /// Whether no rule limits it.
    pub fn is_unlimited(&self) -> bool {
        !self.tier_may_vary && self.rules.iter().all(|own| own.limits.is_empty())
    }
}

impl ClientRule {
    /// Whether a ban on the client's keys would deny all of its requests, by this rule alone.
    pub fn bans_every_request(&self) -> bool {
        let rule = &self.rule;
        self.counted.cause_of_no_own_key().is_none()
            && !self.limits.is_empty()
            && !rule.shadow
            && rule.matches_every_request()
    }
}

impl RuleSet {
    /// How these rules treat a client. The rules service's state must have been added to them.
    pub fn client_plan(&self, subject: &Subject) -> ClientPlan {
        let listed = self.assignment_of(subject.digest);
        let assignment = listed.cloned().unwrap_or_else(|| TierAssignment {
            tier: self.unlisted_tier(subject.address()).to_owned(),
            account: match &subject.kind {
                SubjectKind::Account(name) => Some(name.clone()),
                SubjectKind::Client | SubjectKind::Address(_) | SubjectKind::Network(_) => None,
            },
        });
        let is_counted_by_address = listed.is_none()
            && subject.kind == SubjectKind::Client
            && self.claim_value_of(&subject.id).is_none()
            && self.unknown_clients == UnknownClients::CountByAddress;
        // A gateway looks such a client's terms up under its address.
        let entry = ClientEntry {
            id: (!is_counted_by_address).then_some(subject.digest),
            assignment: Some(&assignment),
        };
        let needs_caller =
            subject.kind == SubjectKind::Client && self.client_name_sources().next().is_none();
        let now = SystemTime::now();
        let mut rules = Vec::new();
        for rule in &self.rules {
            let has_override = |id| self.terms.override_of(id, rule, || now).is_some();
            let account = assignment.account.as_deref();
            let mut counted = self.where_counted(rule, subject, account);
            if is_counted_by_address && rule.by.contains(&Source::Client) {
                let cause = "this client is not listed, so it counts by its address";
                counted = Counted::Elsewhere(cause.to_owned());
            }
            // The id is then only a value that the rule counts, and picks no limits.
            let (tier, entry) = if needs_caller && !rule.by.contains(&Source::Client) {
                (self.unlisted_tier(None), ClientEntry::default())
            } else {
                (assignment.tier.as_str(), entry)
            };
            rules.push(ClientRule {
                rule: Arc::clone(rule),
                limits: self.client_limits(rule, tier, entry, || now).into(),
                is_overridden: entry.id.is_some_and(has_override),
                counted,
            });
        }
        let file_terms = self.terms.file.get(subject.digest);
        ClientPlan {
            billing_start: self.billing_start(entry).map(ToString::to_string),
            tier_source: self.tier_source(subject),
            tier_may_vary: self.tier_header.is_some() || self.tier_from.is_some(),
            file_terms: file_terms.map(TermsRecord::of).unwrap_or_default(),
            assignment,
            is_counted_by_address,
            needs_caller,
            rules,
        }
    }

    /// The clients that the file puts in an account.
    pub fn file_clients_in(&self, account: &str) -> impl Iterator<Item = ClientId> {
        let clients = self.file_clients.iter();
        clients
            .filter(move |(_, assignment)| assignment.account.as_deref() == Some(account))
            .map(|(id, _)| id)
    }

    fn tier_source(&self, subject: &Subject) -> TierSource {
        let has_network_tier = |address| self.network_tiers.get(address).is_some();
        if self.service_clients.get(subject.digest).is_some() {
            TierSource::Service
        } else if self.file_clients.get(subject.digest).is_some() {
            TierSource::File
        } else if subject.address().is_some_and(has_network_tier) {
            TierSource::Network
        } else {
            TierSource::Default
        }
    }

    fn where_counted(&self, rule: &Rule, subject: &Subject, account: Option<&str>) -> Counted {
        let key_of = |identities| StoreKey::for_identities(rule.key_scope(), identities);
        if rule.by.is_empty() {
            return Counted::WithEveryone(key_of(Vec::new()));
        }
        let mut identities = Vec::new();
        for source in &rule.by {
            identities.extend(self.possible_identities(subject, account, source));
        }
        let sources: Vec<String> = rule.by.iter().map(Source::to_string).collect();
        let by = sources.join(" and ");
        if identities.is_empty() {
            let cause = format!("it counts by {by}, and this id does not give that value");
            return Counted::Elsewhere(cause);
        }
        if rule.by.len() > 1 {
            return Counted::WithOtherIdentity(by);
        }
        if account.is_some() && rule.by[0] == Source::Client {
            return Counted::WithAccount(key_of(identities));
        }
        identities.sort_unstable();
        identities.dedup();
        Counted::Alone(
            identities
                .into_iter()
                .map(|one| key_of(vec![one]))
                .collect(),
        )
    }
}
