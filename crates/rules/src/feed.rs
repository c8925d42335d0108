//! What the rules service tells gateways, which they also keep on disk. No client's id shows in it.
//!
//! The encoding is postcard's, so the order of these fields is the format.

use serde::{Deserialize, Serialize};

use crate::error::Fault;
use crate::roster::Roster;
use crate::{ClientId, RuleSet, RulesError, TierAssignment};

/// Names one change at the rules service. It is random, so that a database that was restored or
/// replaced does not give the name to another change.
pub type ChangeId = u64;

/// A rules file, without its comments, and with its clients hashed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edition {
    /// The change that made it, once there is one.
    pub mark: ChangeId,
    text: String,
    listed: Vec<(ClientId, TierAssignment)>,
}

/// Client entries, packed. One with no member removes its client.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entries(#[serde(with = "serde_bytes")] Vec<u8>);

/// What has changed since a gateway last asked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Update {
    /// The change that it follows. With none, it has every client.
    pub since: Option<ChangeId>,
    /// The last change in it.
    pub mark: ChangeId,
    /// The rules, unless the gateway has them.
    pub edition: Option<Edition>,
    /// The clients that changed.
    pub clients: Entries,
}

impl Edition {
    /// From the text of a file, and the rules that it was compiled to.
    pub fn new(text: &str, rules: &RuleSet) -> Result<Edition, RulesError> {
        let text = text.trim_start_matches('\u{feff}');
        let mut file: toml::Table = text
            .parse()
            .map_err(|error| Fault::from(error).locate(text))?;
        file.remove("clients");
        let listed = rules
            .listed
            .iter()
            .map(|(id, member)| (id, member.clone()))
            .collect();
        Ok(Edition {
            mark: 0,
            text: file.to_string(),
            listed,
        })
    }

    /// The rules, with the file's clients.
    pub fn compile(&self) -> Result<RuleSet, RulesError> {
        let mut rules = RuleSet::parse(&self.text)?;
        self.listed
            .iter()
            .for_each(|(id, member)| _ = rules.listed.set(*id, Some(member.clone())));
        Ok(rules)
    }
}

impl Entries {
    /// Adds a client's entry: its tier and account, if it has a tier.
    pub fn push(&mut self, id: ClientId, member: Option<(&str, Option<&str>)>) {
        postcard::to_io(&(id, member), &mut self.0).expect("a vector takes every write");
    }
}

impl Update {
    /// Its bytes.
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("a vector takes every write")
    }

    /// The update that is all of `bytes`.
    pub fn decode(bytes: &[u8]) -> Option<Update> {
        postcard::take_from_bytes(bytes)
            .ok()
            .and_then(|(update, rest)| rest.is_empty().then_some(update))
    }
}

impl RuleSet {
    /// These rules, with the service's clients as they are in `earlier` after an update, if that can be read.
    pub fn updated(mut self, earlier: &RuleSet, update: &Update) -> Option<RuleSet> {
        self.assigned = if update.since.is_some() {
            earlier.assigned.clone()
        } else {
            Roster::default()
        };
        let mut rest = &update.clients.0[..];
        while !rest.is_empty() {
            let (id, member);
            ((id, member), rest) = postcard::take_from_bytes(rest).ok()?;
            self.assigned.set(id, member);
        }
        Some(self)
    }

    /// Every client that the service has assigned.
    pub fn entries(&self) -> Entries {
        let mut entries = Entries::default();
        for (id, member) in self.assigned.iter() {
            entries.push(id, Some((&member.tier, member.account.as_deref())));
        }
        entries
    }
}
