//! The updates that the rules service sends to gateways, which also keep them on disk.
//!
//! The encoding is postcard's, so the order of these fields is the format. What format 1 cannot
//! carry is skipped here, and added by `format.rs`. Clients appear only as hashes of their ids.

mod changes;
mod format;
mod table;

use serde::{Deserialize, Serialize};

pub use self::changes::ClientChanges;
use self::changes::TermsChanges;
pub use self::format::FeedFormat;
use crate::blocks::Blocks;
use crate::client_table::{ClientTable, TierAssignment};
use crate::compile::without_clients;
use crate::error::RulesError;
use crate::ruleset::RuleSet;
use crate::terms::{Terms, TermsTable};

/// Identifies one change at the rules service. It is random, so that a database that was restored
/// or replaced does not reuse an id.
pub type ChangeId = u64;

/// A rules file as gateways get it: without its comments, and with its clients hashed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PublishedRules {
    /// The change that stored this file. It is 0 until then.
    pub change_id: ChangeId,
    /// The file, without its `[clients]` table.
    text: String,
    /// It shares its memory with the compiled rules.
    #[serde(with = "table")]
    file_clients: ClientTable,
    #[serde(skip)]
    file_terms: TermsChanges,
}

impl PublishedRules {
    /// Takes the text of a file, and the rules that it was compiled to.
    pub fn new(text: &str, rules: &RuleSet) -> Result<PublishedRules, RulesError> {
        Ok(PublishedRules {
            change_id: 0,
            text: without_clients(text, rules)?,
            file_clients: rules.file_clients.clone(),
            file_terms: TermsChanges::of(&rules.terms.file),
        })
    }

    /// The rules, with the file's clients.
    pub fn compile(&self) -> Result<RuleSet, RulesError> {
        let mut rules = RuleSet::parse(&self.text)?;
        rules.file_clients = self.file_clients.clone();
        let mut terms = TermsTable::default();
        self.file_terms.apply_to(&mut terms)?;
        if rules.requests_only_error.is_none() {
            rules.requests_only_error = terms.requests_only_cause().map(RulesError::unplaced);
        }
        rules.terms = Terms::new(terms, TermsTable::default(), &rules.rules);
        Ok(rules)
    }

    /// The file, without its comments and its `[clients]` table.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether both files have the same `[clients]`.
    pub fn has_clients_of(&self, other: &PublishedRules) -> bool {
        self.file_clients == other.file_clients && self.file_terms == other.file_terms
    }

    /// The oldest format that carries all of it.
    pub fn least_format(&self) -> FeedFormat {
        if self.file_terms.is_empty() {
            FeedFormat::V1
        } else {
            FeedFormat::V2
        }
    }
}

/// What has changed since a gateway last polled.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Update {
    /// The change that this update follows. With `None`, the update has every client.
    pub since: Option<ChangeId>,
    /// The last change in this update.
    pub change_id: ChangeId,
    /// The rules, unless the gateway has them.
    pub rules: Option<PublishedRules>,
    /// The clients that changed.
    pub clients: ClientChanges,
}

impl RuleSet {
    /// These rules, with the service's clients taken from `earlier` and then updated. It gives
    /// `None` if the update's clients cannot be decoded.
    pub fn with_update(mut self, earlier: &RuleSet, update: &Update) -> Option<RuleSet> {
        let mut clients = ClientTable::default();
        let mut terms = TermsTable::default();
        let mut blocks = Blocks::default();
        if update.since.is_some() {
            blocks = earlier.blocks.clone();
            clients = earlier.service_clients.clone();
            terms = earlier.terms.service.clone();
        }
        update.clients.apply_to(&mut clients).ok()?;
        update.clients.terms.apply_to(&mut terms).ok()?;
        update.clients.apply_to_blocks(&mut blocks)?;
        self.service_clients = clients;
        self.blocks = blocks;
        self.terms = Terms::new(self.terms.file, terms, &self.rules);
        Some(self)
    }

    /// Every client that the service has assigned, given terms or blocked.
    pub fn export_service_clients(&self) -> ClientChanges {
        let mut changes = ClientChanges::default();
        for (id, TierAssignment { tier, account }) in self.service_clients.iter() {
            changes.push(id, Some((tier, account.as_deref())));
        }
        changes.terms = TermsChanges::of(&self.terms.service);
        for (target, end) in self.blocks.iter() {
            changes.push_block(target, Some(end));
        }
        changes
    }
}
