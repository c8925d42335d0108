//! Changes to clients, encoded one after another.

use serde::{Deserialize, Serialize};

use crate::blocks::{BlockEnd, BlockTarget, Blocks};
use crate::client_id::ClientId;
use crate::client_table::{ClientTable, TierAssignment};
use crate::compile::TermsCompiler;
use crate::error::RulesError;
use crate::terms::TermsTable;
use crate::terms_record::TermsRecord;

/// Changes to the rules service's clients. A client's tier, terms and block change apart.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClientChanges {
    #[serde(with = "serde_bytes")]
    assignments: Vec<u8>,
    #[serde(skip)]
    pub(super) terms: TermsChanges,
    #[serde(skip)]
    pub(super) blocks: Vec<u8>,
}

/// One change, decoded.
#[derive(Deserialize)]
struct Change<T> {
    id: ClientId,
    /// `None` removes what the client had.
    value: Option<T>,
}

impl ClientChanges {
    /// Adds a client with its tier and account. `None` records that the client was removed.
    pub fn push(&mut self, id: ClientId, assignment: Option<(&str, Option<&str>)>) {
        // Postcard encodes these tuples as it would a `Change`, and they need no copies.
        append(&mut self.assignments, &(id, assignment));
    }

    /// Replaces a client's terms. With `None`, only those in the file are left.
    pub fn push_terms(&mut self, id: ClientId, terms: Option<&TermsRecord>) {
        append(&mut self.terms.0, &(id, terms));
    }

    /// Adds or replaces a block. `None` records that it was removed.
    pub fn push_block(&mut self, target: BlockTarget, end: Option<BlockEnd>) {
        append(&mut self.blocks, &(target, end));
    }

    pub(super) fn apply_to_blocks(&self, blocks: &mut Blocks) -> Option<()> {
        let mut unread = &self.blocks[..];
        while !unread.is_empty() {
            let ((target, end), rest) = postcard::take_from_bytes(unread).ok()?;
            blocks.set(target, end)?;
            unread = rest;
        }
        Some(())
    }

    pub(super) fn apply_to(&self, clients: &mut ClientTable) -> postcard::Result<()> {
        let mut unread = &self.assignments[..];
        while !unread.is_empty() {
            let (change, rest) = postcard::take_from_bytes::<Change<TierAssignment>>(unread)?;
            match change.value {
                Some(assignment) => clients.insert(change.id, assignment),
                None => clients.remove(change.id),
            }
            unread = rest;
        }
        Ok(())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct TermsChanges(pub(super) Vec<u8>);

impl TermsChanges {
    /// The changes that fill an empty table like this one.
    pub(super) fn of(table: &TermsTable) -> TermsChanges {
        let mut bytes = Vec::new();
        for (id, terms) in table.iter() {
            append(&mut bytes, &(id, Some(TermsRecord::of(terms))));
        }
        TermsChanges(bytes)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn apply_to(&self, table: &mut TermsTable) -> Result<(), RulesError> {
        let mut compiler = TermsCompiler::default();
        let mut unread = &self.0[..];
        while !unread.is_empty() {
            let (change, rest) = postcard::take_from_bytes::<Change<TermsRecord>>(unread)
                .map_err(|_| RulesError::unplaced("the clients' terms cannot be read".into()))?;
            match change.value {
                Some(record) => table.insert(change.id, compiler.compile_record(record)?),
                None => table.remove(change.id),
            }
            unread = rest;
        }
        Ok(())
    }
}

fn append(bytes: &mut Vec<u8>, change: &impl Serialize) {
    postcard::to_io(change, bytes).expect("a vector takes every write");
}
