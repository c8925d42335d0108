//! What a gateway holds of the rules service's state.

use std::sync::Arc;

use tollgate_rules::{Edition, RuleSet, RulesError, Update, Visibility};

use super::client::Position;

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
    edition: Option<Edition>,
    visibility: Visibility,
}

impl Replica {
    pub(super) fn empty(visibility: Visibility) -> Replica {
        Replica {
            rules: Arc::new(RuleSet::parse("rules = []").expect("it is valid")),
            position: Position::default(),
            edition: None,
            visibility,
        }
    }

    pub(super) fn has_rules(&self) -> bool {
        self.edition.is_some()
    }

    /// Makes the service send its rules again, if they are not the ones that are in use.
    pub(super) fn forget_refused_rules(&mut self) {
        self.position.last_rules = self.edition.as_ref().map(|edition| edition.mark);
    }

    /// Whether an update starts from what is held, and brings anything.
    pub(super) fn is_advanced_by(&self, update: &Update) -> bool {
        let Some(since) = update.since else {
            return true;
        };
        let brings_anything = update.mark != since || update.edition.is_some();
        self.position.last_change == Some(since) && brings_anything
    }

    /// Applies an update. Rules that cannot be used are taken out of it, and its clients still apply.
    pub(super) fn apply(&mut self, update: &mut Update) -> Result<(), UpdateError> {
        let compiled = update.edition.as_ref().map(|edition| self.compile(edition));
        let (rules, result) = match compiled {
            Some(Ok(rules)) => (rules, Ok(())),
            Some(Err(error)) => (RuleSet::clone(&self.rules), Err(UpdateError::Rules(error))),
            None => (RuleSet::clone(&self.rules), Ok(())),
        };
        let rules = rules.updated(&self.rules, update);
        self.rules = Arc::new(rules.ok_or(UpdateError::Clients)?);
        self.position.last_change = Some(update.mark);
        if let Some(edition) = &update.edition {
            self.position.last_rules = Some(edition.mark);
            if result.is_ok() {
                self.edition = Some(edition.clone());
            } else {
                update.edition = None;
            }
        }
        result
    }

    /// An update that has everything.
    pub(super) fn to_update(&self) -> Update {
        Update {
            since: None,
            mark: self.position.last_change.unwrap_or_default(),
            edition: self.edition.clone(),
            clients: self.rules.entries(),
        }
    }

    fn compile(&self, edition: &Edition) -> Result<RuleSet, RulesError> {
        let rules = edition.compile()?;
        rules.check_usable(self.visibility)?;
        Ok(rules)
    }
}
