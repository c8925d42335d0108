//! What a gateway holds of the rules service's state.

use std::path::Path;
use std::sync::Arc;

use tollgate_rules::{PublishedRules, RuleSet, RulesError, Update, Visibility};

use super::client::Position;
use crate::source::keys::load_keys;
use crate::telemetry;

/// Why an update, or a part of it, was not applied.
#[derive(Debug, thiserror::Error)]
pub(super) enum UpdateError {
    /// The line is left out, since it would be that of the text without its comments.
    #[error("the service's rules cannot be used here: {}", .0.cause)]
    Rules(RulesError),
    #[error("the service's clients cannot be read")]
    Clients,
}

pub(super) struct Replica {
    /// The last rules that could be used, with the service's clients.
    pub(super) rules: Arc<RuleSet>,
    pub(super) position: Position,
    /// What `rules` were compiled from.
    published: Option<PublishedRules>,
    visibility: Visibility,
}

impl Replica {
    pub(super) fn empty(visibility: Visibility) -> Replica {
        Replica {
            rules: Arc::new(RuleSet::parse("rules = []").expect("it is valid")),
            position: Position::default(),
            published: None,
            visibility,
        }
    }

    pub(super) fn has_rules(&self) -> bool {
        self.published.is_some()
    }

    /// Makes the service send its rules again, if they are not the ones that are in use.
    pub(super) fn forget_refused_rules(&mut self) {
        self.position.last_rules = self.published.as_ref().map(|published| published.change_id);
    }

    /// Whether an update starts from what is held, and brings anything.
    pub(super) fn is_advanced_by(&self, update: &Update) -> bool {
        let Some(since) = update.since else {
            return true;
        };
        let brings_anything = update.change_id != since || update.rules.is_some();
        self.position.last_change == Some(since) && brings_anything
    }

    /// Applies an update. Rules that cannot be used are taken out of it, and its clients still apply.
    pub(super) fn apply(&mut self, update: &mut Update) -> Result<(), UpdateError> {
        let compiled = update
            .rules
            .as_ref()
            .map(|published| self.compile(published));
        let (rules, result) = match compiled {
            Some(Ok(rules)) => (rules, Ok(())),
            Some(Err(error)) => (RuleSet::clone(&self.rules), Err(UpdateError::Rules(error))),
            None => (RuleSet::clone(&self.rules), Ok(())),
        };
        let rules = rules.with_update(&self.rules, update);
        self.rules = Arc::new(rules.ok_or(UpdateError::Clients)?);
        self.position.last_change = Some(update.change_id);
        if let Some(published) = &update.rules {
            self.position.last_rules = Some(published.change_id);
            if result.is_ok() {
                self.published = Some(published.clone());
            } else {
                update.rules = None;
            }
        }
        result
    }

    /// An update that has everything.
    pub(super) fn to_update(&self) -> Update {
        Update {
            since: None,
            change_id: self.position.last_change.unwrap_or_default(),
            rules: self.published.clone(),
            clients: self.rules.export_service_clients(),
        }
    }

    fn compile(&self, published: &PublishedRules) -> Result<RuleSet, RulesError> {
        let mut rules = published.compile()?;
        rules.check_usable(self.visibility)?;
        load_keys(&mut rules, Path::new(""))?;
        telemetry::rules_warnings(&rules);
        Ok(rules)
    }
}
