//! What a block on an id would reach, so that none is called done that does nothing.

use crate::access::AccessEntry;
use crate::ruleset::RuleSet;
use crate::source::Source;
use crate::subject::{Subject, SubjectKind};

/// A block could match no request, since they are all exempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an [[exempt]] entry covers all of its requests, and a block does not apply to those")]
pub struct AllExempt;

impl RuleSet {
    /// Refuses a block that could match no request, or else says what it would miss. The id of a
    /// client that `is_listed` is taken to be a real one.
    pub fn check_block(
        &self,
        subject: &Subject,
        is_listed: bool,
    ) -> Result<Vec<String>, AllExempt> {
        let mut warnings = Vec::new();
        if subject.kind == SubjectKind::Client && !is_listed && !subject.is_hashed() {
            warnings.extend(self.unread_sources_warning());
        }
        let mut entries = self
            .access
            .exempt
            .iter()
            .filter(|entry| names(entry, subject));
        if entries.clone().any(has_one_condition) {
            return Err(AllExempt);
        }
        if entries.next().is_some() {
            warnings.push("Its requests that an [[exempt]] entry covers still pass.".to_owned());
        }
        if self.block_sources.iter().any(Source::reads_body) && subject.kind == SubjectKind::Client
        {
            warnings.push("An id in a body is seen only where a rule reads that body.".to_owned());
        }
        Ok(warnings)
    }

    /// An id that is not listed may be the value of a source that blocks do not read.
    fn unread_sources_warning(&self) -> Option<String> {
        if self.block_sources.is_empty() {
            let text = "These rules know clients only by address. This block applies only where an \
                        application names the caller.";
            return Some(text.to_owned());
        }
        let is_read = |source: &Source| {
            matches!(source.base(), Source::Client | Source::Ip)
                || self
                    .block_sources
                    .iter()
                    .any(|read| read.base() == source.base())
        };
        let mut counted = self.rules.iter().flat_map(|rule| &rule.by);
        let unread = counted.find(|source| !is_read(source))?;
        Some(format!(
            "This id is compared with the sources in `client`, and not with others such as {unread}."
        ))
    }
}

/// Whether an entry has the subject in its `clients` or its `networks`.
fn names(entry: &AccessEntry, subject: &Subject) -> bool {
    if entry.clients.contains(&subject.digest) {
        return true;
    }
    let Some(networks) = &entry.networks else {
        return false;
    };
    let mut exempt = networks.iter().map(|(network, ())| network);
    match &subject.kind {
        SubjectKind::Address(address) => networks.get(*address).is_some(),
        SubjectKind::Network(blocked) => exempt.any(|network| network.contains(blocked)),
        SubjectKind::Client | SubjectKind::Account(_) => false,
    }
}

fn has_one_condition(entry: &AccessEntry) -> bool {
    entry.paths.is_empty()
        && entry.hosts.is_empty()
        && entry.methods.is_any()
        && (entry.clients.is_empty() || entry.networks.is_none())
}
