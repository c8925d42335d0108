//! What a gateway holds of the rules service's state.

use std::sync::Arc;

use tollgate_rules::{ChangeId, Edition, RuleSet, Update};

pub(super) struct Replica {
    /// The last rules that could be used, with the service's clients.
    pub(super) rules: Arc<RuleSet>,
    edition: Option<Edition>,
    /// The last change that it knows of.
    pub(super) mark: Option<ChangeId>,
    /// The last rules that it was sent, usable or not.
    pub(super) rules_mark: Option<ChangeId>,
    sees_responses: bool,
}

impl Replica {
    pub(super) fn empty(sees_responses: bool) -> Replica {
        let rules = RuleSet::parse("rules = []").expect("it is valid").into();
        Replica {
            rules,
            edition: None,
            mark: None,
            rules_mark: None,
            sees_responses,
        }
    }

    pub(super) fn has_rules(&self) -> bool {
        self.edition.is_some()
    }

    /// Makes the service send its rules again, if they are not the ones that are held.
    pub(super) fn forget_refusal(&mut self) {
        self.rules_mark = self.edition.as_ref().map(|edition| edition.mark);
    }

    /// Whether an update brings anything, and starts from what is held.
    pub(super) fn is_advanced_by(&self, update: &Update) -> bool {
        update.since.is_none()
            || update.since == self.mark
                && (update.since != Some(update.mark) || update.edition.is_some())
    }

    /// Takes an update. Rules that cannot be used are taken out of it, and its clients apply all the same.
    pub(super) fn apply(&mut self, update: &mut Update) -> Result<(), String> {
        let compiled = update
            .edition
            .as_ref()
            .map(|edition| self.compile(edition))
            .transpose();
        let (rules, outcome) = match compiled {
            Ok(rules) => (rules, Ok(())),
            Err(cause) => (
                None,
                Err(format!("the service's rules cannot be used here: {cause}")),
            ),
        };
        let rules = rules
            .unwrap_or_else(|| RuleSet::clone(&self.rules))
            .updated(&self.rules, update);
        self.rules = rules.ok_or("the service's clients cannot be read")?.into();
        self.mark = Some(update.mark);
        self.rules_mark = update
            .edition
            .as_ref()
            .map(|edition| edition.mark)
            .or(self.rules_mark);
        update.edition.take_if(|_| outcome.is_err());
        self.edition = update.edition.clone().or(self.edition.take());
        outcome
    }

    /// The lines in an error would be those of the text without its comments, so they are left out.
    fn compile(&self, edition: &Edition) -> Result<RuleSet, String> {
        let rules = edition.compile().map_err(|error| error.cause)?;
        rules
            .check_usable(crate::reload::visibility(self.sees_responses))
            .map_err(|error| error.cause)?;
        Ok(rules)
    }

    /// An update that has everything.
    pub(super) fn whole(&self) -> Update {
        Update {
            since: None,
            mark: self.mark.unwrap_or_default(),
            edition: self.edition.clone(),
            clients: self.rules.entries(),
        }
    }
}
