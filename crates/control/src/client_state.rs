//! All that the database has under one id, and the ETag that guards it.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use rusqlite::Connection;
use serde::Serialize;
use sha2::{Digest, Sha256};
use tollgate_rules::{ClientChanges, ClientPlan, RuleSet, Subject, TermsRecord, Update};

use crate::db::blocks::{self, Block};
use crate::db::overrides::{self, Override};
use crate::db::{accounts, clients};
use crate::entry::Entry;
use crate::precondition::IfMatch;
use crate::problem::Problem;

/// A client's entry, as the API and the audit log show it.
#[derive(Clone, PartialEq, Serialize)]
pub(crate) struct EntryView {
    pub(crate) tier: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) account: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) billing_start: Option<String>,
}

impl From<Entry> for EntryView {
    fn from(entry: Entry) -> EntryView {
        EntryView {
            tier: entry.assignment.tier,
            account: entry.assignment.account,
            billing_start: entry.billing_start,
        }
    }
}

pub(crate) struct ClientState {
    /// Whom the id names. A hashed id gives way to the full one, if an entry has that.
    pub(crate) subject: Subject,
    /// Whom a block on the id covers.
    pub(crate) block_subject: Subject,
    pub(crate) entry: Option<EntryView>,
    pub(crate) overrides: BTreeMap<String, Override>,
    pub(crate) block: Option<Block>,
    /// Whether the service or the file has an entry for it.
    pub(crate) is_listed: bool,
}

impl ClientState {
    pub(crate) fn load(
        db: &Connection,
        rules: &RuleSet,
        id: &str,
    ) -> rusqlite::Result<ClientState> {
        let digest = rules.client_id(id);
        let entry = clients::get_entry(db, digest)?;
        let overrides = overrides::get(db, digest)?;
        let is_listed = entry.is_some() || rules.assignment_of(digest).is_some();
        // The id of a known client may look like an account's or a network's.
        let subject = match &entry {
            Some(entry) => rules.client_subject(&entry.id),
            None if is_listed || !overrides.is_empty() => rules.client_subject(id),
            None => rules.subject(id),
        };
        let block_subject = rules.subject_to_block(id);
        Ok(ClientState {
            block: blocks::get(db, block_subject.digest)?,
            entry: entry.map(EntryView::from),
            subject,
            block_subject,
            overrides,
            is_listed,
        })
    }

    /// Refuses a write whose `If-Match` names another state.
    pub(crate) fn check_unchanged(&self, if_match: &IfMatch) -> Result<(), Problem> {
        let exists = self.entry.is_some() || !self.overrides.is_empty() || self.block.is_some();
        if !if_match.allows(&self.etag(), exists) {
            let detail = "this client has changed since it was read";
            return Err(Problem::new(StatusCode::PRECONDITION_FAILED, detail));
        }
        Ok(())
    }

    /// In quotes. It is a hash of the content, so an id with nothing stored has one too.
    pub(crate) fn etag(&self) -> String {
        let content = serde_json::json!([self.entry, self.overrides, self.block]);
        let hash = Sha256::digest(content.to_string());
        let start = u64::from_be_bytes(std::array::from_fn(|index| hash[index]));
        format!("\"{start:016x}\"")
    }

    /// The plan that a gateway would work out, from the update that it would be sent.
    pub(crate) fn plan(&self, db: &Connection, rules: &RuleSet) -> Result<ClientPlan, Problem> {
        let digest = self.subject.digest;
        let mut changes = ClientChanges::default();
        let mut own_terms = TermsRecord::default();
        let mut account = rules
            .assignment_of(digest)
            .and_then(|own| own.account.as_deref());
        if let Some(entry) = &self.entry {
            account = entry.account.as_deref();
            changes.push(digest, Some((&entry.tier, account)));
            own_terms.billing_start = entry.billing_start.clone();
        }
        for (rule, own) in self.overrides.clone() {
            own_terms.overrides.push(own.into_record(rule));
        }
        changes.push_terms(digest, Some(&own_terms));
        if let Some(name) = account {
            let shared_terms = TermsRecord {
                billing_start: accounts::billing_start(db, name)?,
                overrides: Vec::new(),
            };
            changes.push_terms(Subject::of_account(name).digest, Some(&shared_terms));
        }
        let update = Update {
            since: None,
            change_id: 0,
            rules: None,
            clients: changes,
        };
        match rules.clone().with_update(rules, &update) {
            Some(rules) => Ok(rules.client_plan(&self.subject)),
            None => Err(Problem::internal("a client's stored terms cannot be read")),
        }
    }

    /// The blocks that cover it: its own, its networks' and its account's.
    pub(crate) fn covering_blocks(
        &self,
        db: &Connection,
        plan: &ClientPlan,
    ) -> rusqlite::Result<Vec<(Subject, Block)>> {
        let mut subjects = self.subject.with_supernets();
        subjects.extend(self.block_subject.with_supernets());
        subjects.extend(plan.assignment.account.as_deref().map(Subject::of_account));
        let mut found: Vec<(Subject, Block)> = Vec::new();
        for subject in subjects {
            if found
                .iter()
                .all(|(other, _)| other.digest != subject.digest)
                && let Some(block) = blocks::get(db, subject.digest)?
            {
                found.push((subject, block));
            }
        }
        Ok(found)
    }
}

/// How many clients are in an account. It reads every client.
pub(crate) fn account_size(db: &Connection, rules: &RuleSet, name: &str) -> rusqlite::Result<i64> {
    let mut size = clients::count_in_account(db, name)?;
    for digest in rules.file_clients_in(name) {
        if clients::get(db, digest)?.is_none() {
            size += 1;
        }
    }
    Ok(size)
}
