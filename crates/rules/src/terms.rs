//! A client's terms: its billing start, and its own limits for some rules.
//!
//! Terms are kept apart from tiers, so a client that has none takes no more memory, and a change of
//! tier leaves them alone. An account's billing start is kept under an id of the account's own.

use std::sync::Arc;
use std::time::SystemTime;

use ahash::AHashSet;
use tollgate_core::{Algorithm, Start};

use crate::client_id::ClientId;
use crate::client_map::ClientMap;
use crate::limit_list::LimitList;
use crate::rule::Rule;
use crate::ruleset::OTHER_FRONT_ENDS;

pub(crate) const UNSUITED_TO_SYNC: &str =
    "a rule with `sync` cannot have a leaky or concurrent limit";

#[derive(Debug)]
pub(crate) struct ClientTerms {
    pub(crate) billing_start: Option<Start>,
    /// Sorted by the name of their rule.
    pub(crate) overrides: Box<[Override]>,
}

#[derive(Debug)]
pub(crate) struct Override {
    /// Clients with the same deal share this.
    pub(crate) limits: Arc<RuleLimits>,
    /// The first instant at which it no longer applies.
    pub(crate) until: Option<SystemTime>,
}

/// Limits that take the place of a rule's.
#[derive(Debug)]
pub(crate) struct RuleLimits {
    pub(crate) rule_name: String,
    pub(crate) list: LimitList,
}

impl RuleLimits {
    pub(crate) fn suits(&self, rule: &Rule) -> bool {
        rule.sync.is_none()
            || !(self.list.has(Algorithm::Concurrent) || self.list.has(Algorithm::Leaky))
    }

    /// Why forward-auth cannot apply them.
    pub(crate) fn requests_only_cause(&self) -> Option<String> {
        if !self.list.has(Algorithm::Concurrent) {
            return None;
        }
        Some(format!(
            "in an override of the rule {:?}, `concurrent` needs a front end that sees responses: \
             {OTHER_FRONT_ENDS}",
            self.rule_name
        ))
    }
}

impl ClientTerms {
    pub(crate) fn new(billing_start: Option<Start>, mut overrides: Vec<Override>) -> ClientTerms {
        overrides.sort_by(|one, other| one.limits.rule_name.cmp(&other.limits.rule_name));
        ClientTerms {
            billing_start,
            overrides: overrides.into(),
        }
    }

    /// Its limits for a rule, unless they have ended. The clock is read only if they can end.
    fn limits_for(&self, rule: &Rule, now: impl FnOnce() -> SystemTime) -> Option<&LimitList> {
        let index = self
            .overrides
            .binary_search_by_key(&&rule.name, |entry| &entry.limits.rule_name)
            .ok()?;
        let entry = &self.overrides[index];
        // The rule may have gained `sync` since the service accepted the override.
        if !entry.limits.suits(rule) || entry.until.is_some_and(|until| now() >= until) {
            return None;
        }
        Some(&entry.limits.list)
    }
}

/// The terms from one source: the file, or the rules service.
#[derive(Clone, Default)]
pub(crate) struct TermsTable {
    clients: ClientMap<ClientTerms>,
    /// The rules that have, or once had, an override here.
    overridden_rules: Arc<AHashSet<String>>,
}

impl TermsTable {
    pub(crate) fn get(&self, id: ClientId) -> Option<&ClientTerms> {
        self.clients.get(id)
    }

    pub(crate) fn insert(&mut self, id: ClientId, terms: ClientTerms) {
        for entry in &terms.overrides {
            let name = &entry.limits.rule_name;
            if !self.overridden_rules.contains(name) {
                Arc::make_mut(&mut self.overridden_rules).insert(name.clone());
            }
        }
        self.clients.insert(id, Arc::new(terms));
    }

    pub(crate) fn remove(&mut self, id: ClientId) {
        self.clients.remove(id);
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (ClientId, &ClientTerms)> {
        self.clients.iter()
    }

    /// Why forward-auth cannot apply one of the overrides.
    pub(crate) fn requests_only_cause(&self) -> Option<String> {
        let mut overrides = self.iter().flat_map(|(_, terms)| &terms.overrides);
        overrides.find_map(|entry| entry.limits.requests_only_cause())
    }
}

/// The terms of all clients. The service's billing start or override wins over the file's, one by
/// one.
#[derive(Clone, Default)]
pub(crate) struct Terms {
    pub(crate) file: TermsTable,
    pub(crate) service: TermsTable,
    /// By the index of a rule, so that a rule with no overrides costs no look-up.
    is_overridden: Vec<bool>,
}

impl Terms {
    pub(crate) fn new(file: TermsTable, service: TermsTable, rules: &[Arc<Rule>]) -> Terms {
        let mut is_overridden = Vec::new();
        for rule in rules {
            let is_in = |table: &TermsTable| table.overridden_rules.contains(&rule.name);
            is_overridden.push(is_in(&file) || is_in(&service));
        }
        Terms {
            file,
            service,
            is_overridden,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.file.clients.len() == 0 && self.service.clients.len() == 0
    }

    pub(crate) fn is_overridden(&self, rule: &Rule) -> bool {
        self.is_overridden.get(rule.index) == Some(&true)
    }

    pub(crate) fn billing_start(&self, id: ClientId) -> Option<&Start> {
        self.of(id).find_map(|terms| terms.billing_start.as_ref())
    }

    pub(crate) fn override_of(
        &self,
        id: ClientId,
        rule: &Rule,
        now: impl Fn() -> SystemTime,
    ) -> Option<&LimitList> {
        self.of(id).find_map(|terms| terms.limits_for(rule, &now))
    }

    fn of(&self, id: ClientId) -> impl Iterator<Item = &ClientTerms> {
        self.service.get(id).into_iter().chain(self.file.get(id))
    }
}
