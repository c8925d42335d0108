//! The updates that the rules service sends to gateways, which also keep them on disk.
//!
//! The encoding is postcard's, so the order of these fields is the format. Clients appear only as
//! hashes of their ids.

use serde::{Deserialize, Serialize};

use crate::client_table::{ClientId, ClientTable, TierAssignment};
use crate::compile::without_clients;
use crate::error::RulesError;
use crate::ruleset::RuleSet;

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
    file_clients: Vec<(ClientId, TierAssignment)>,
}

impl PublishedRules {
    /// Takes the text of a file, and the rules that it was compiled to.
    pub fn new(text: &str, rules: &RuleSet) -> Result<PublishedRules, RulesError> {
        let text = without_clients(text)?;
        let file_clients = rules
            .file_clients
            .iter()
            .map(|(id, assignment)| (id, assignment.clone()))
            .collect();
        Ok(PublishedRules {
            change_id: 0,
            text,
            file_clients,
        })
    }

    /// The rules, with the file's clients.
    pub fn compile(&self) -> Result<RuleSet, RulesError> {
        let mut rules = RuleSet::parse(&self.text)?;
        for (id, assignment) in &self.file_clients {
            rules.file_clients.insert(*id, assignment.clone());
        }
        Ok(rules)
    }
}

/// Changes to the rules service's clients, encoded one after another.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClientChanges(#[serde(with = "serde_bytes")] Vec<u8>);

/// One of [`ClientChanges`], decoded.
#[derive(Deserialize)]
struct ClientChange {
    id: ClientId,
    /// `None` removes the client.
    assignment: Option<TierAssignment>,
}

impl ClientChanges {
    /// Adds a client with its tier and account. `None` records that the client was removed.
    pub fn push(&mut self, id: ClientId, assignment: Option<(&str, Option<&str>)>) {
        // Postcard encodes these tuples as it would a `ClientChange`, and they need no copies.
        postcard::to_io(&(id, assignment), &mut self.0).expect("a vector takes every write");
    }

    fn apply_to(&self, clients: &mut ClientTable) -> postcard::Result<()> {
        let mut unread = &self.0[..];
        while !unread.is_empty() {
            let (change, rest) = postcard::take_from_bytes::<ClientChange>(unread)?;
            match change.assignment {
                Some(assignment) => clients.insert(change.id, assignment),
                None => clients.remove(change.id),
            }
            unread = rest;
        }
        Ok(())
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

impl Update {
    /// The update as it is sent and stored.
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("a vector takes every write")
    }

    /// Reads an update. It gives `None` unless `bytes` is exactly one update.
    pub fn decode(bytes: &[u8]) -> Option<Update> {
        match postcard::take_from_bytes(bytes) {
            Ok((update, [])) => Some(update),
            Ok(_) | Err(_) => None,
        }
    }
}

impl RuleSet {
    /// These rules, with the service's clients taken from `earlier` and then updated. It gives
    /// `None` if the update's clients cannot be decoded.
    pub fn with_update(mut self, earlier: &RuleSet, update: &Update) -> Option<RuleSet> {
        self.service_clients = match update.since {
            Some(_) => earlier.service_clients.clone(),
            None => ClientTable::default(),
        };
        update.clients.apply_to(&mut self.service_clients).ok()?;
        Some(self)
    }

    /// Every client that the service has assigned.
    pub fn export_service_clients(&self) -> ClientChanges {
        let mut changes = ClientChanges::default();
        for (id, TierAssignment { tier, account }) in self.service_clients.iter() {
            changes.push(id, Some((tier, account.as_deref())));
        }
        changes
    }
}
