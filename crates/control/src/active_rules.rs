//! The version of the rules that is in force, compiled.

use rusqlite::Connection;
use tollgate_rules::{ChangeId, PublishedRules, RuleSet, RulesError};

use crate::db::versions;
use crate::error::OpenErrorKind;

/// The service shows these rules, as this version, until the first are saved.
const PLACEHOLDER_TEXT: &str = "rules = []\n";
const UNSAVED_VERSION: i64 = 0;

pub(crate) struct ActiveRules {
    pub(crate) version: i64,
    pub(crate) text: String,
    pub(crate) rules: RuleSet,
    /// The rules as gateways are sent them.
    pub(crate) published: PublishedRules,
}

impl ActiveRules {
    /// The result has no version until `saved_as` gives it one.
    pub(crate) fn compile(text: String) -> Result<ActiveRules, RulesError> {
        let rules = RuleSet::parse(&text)?;
        let published = PublishedRules::new(&text, &rules)?;
        Ok(ActiveRules {
            version: UNSAVED_VERSION,
            text,
            rules,
            published,
        })
    }

    pub(crate) fn load(db: &Connection) -> Result<ActiveRules, OpenErrorKind> {
        let Some(stored) = versions::latest(db).map_err(OpenErrorKind::UnreadableRules)? else {
            return Ok(ActiveRules::compile(PLACEHOLDER_TEXT.into())?);
        };
        Ok(ActiveRules::compile(stored.text)?.saved_as(stored.version, stored.change_id))
    }

    pub(crate) fn saved_as(mut self, version: i64, change_id: ChangeId) -> ActiveRules {
        self.version = version;
        self.published.change_id = change_id;
        self
    }

    pub(crate) fn is_saved(&self) -> bool {
        self.version != UNSAVED_VERSION
    }
}
