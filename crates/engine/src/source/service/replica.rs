//! What a gateway holds of the rules service's state.

use std::path::Path;
use std::sync::Arc;

use tollgate_rules::{
    ChangeId, ClientChanges, PublishedRules, RuleSet, RulesError, Update, Visibility,
};

use super::client::{Position, RulesStatus};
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
    /// Why the last rules that were sent cannot be used.
    rules_fault: Option<String>,
    visibility: Visibility,
    kept: Option<KeptClients>,
}

/// The clients of an earlier database, while the service has one with none. It has probably lost
/// them, and every customer would fall to the default tier.
///
/// Meanwhile the gateway asks for everything at each poll, so the first update that has clients
/// replaces these whole.
struct KeptClients {
    /// Only its clients matter.
    rules: Arc<RuleSet>,
    /// The last change of the new database that has been applied on top of them.
    last_change: ChangeId,
}

impl Replica {
    pub(super) fn empty(visibility: Visibility) -> Replica {
        Replica {
            rules: Arc::new(RuleSet::parse("rules = []").expect("it is valid")),
            position: Position::default(),
            published: None,
            rules_fault: None,
            visibility,
            kept: None,
        }
    }

    pub(super) fn has_rules(&self) -> bool {
        self.published.is_some()
    }

    pub(super) fn is_keeping_clients(&self) -> bool {
        self.kept.is_some()
    }

    pub(super) fn status(&self) -> RulesStatus {
        let mut fault = self.rules_fault.clone();
        if fault.is_none() && self.is_keeping_clients() {
            fault = Some("it keeps an earlier database's clients, since this one has none".into());
        }
        RulesStatus {
            in_force: self.published.as_ref().map(|published| published.change_id),
            fault,
            keeps_clients: self.is_keeping_clients(),
        }
    }

    /// Makes the service send its rules again, if they are not the ones that are in use.
    pub(super) fn forget_refused_rules(&mut self) {
        self.position.last_rules = self.published.as_ref().map(|published| published.change_id);
    }

    /// Whether an update starts from what is held, and brings anything.
    pub(super) fn is_advanced_by(&self, update: &Update) -> bool {
        let Some(since) = update.since else {
            let last_change = self.kept.as_ref().map(|kept| kept.last_change);
            return last_change != Some(update.change_id) || update.rules.is_some();
        };
        let brings_anything = update.change_id != since
            || update.rules.is_some()
            || update.clients != ClientChanges::default();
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
        self.apply_clients(rules, update)?;
        if let Some(published) = &update.rules {
            self.position.last_rules = Some(published.change_id);
            self.rules_fault = result.as_ref().err().map(ToString::to_string);
            if result.is_ok() {
                self.published = Some(published.clone());
            } else {
                update.rules = None;
            }
        }
        result
    }

    fn apply_clients(&mut self, rules: RuleSet, update: &Update) -> Result<(), UpdateError> {
        let earlier = self.own_clients().clone();
        let mut rules = rules
            .with_update(&earlier, update)
            .ok_or(UpdateError::Clients)?;
        if update.since.is_none() && has_lost_clients(&earlier, &rules) {
            // The new database's blocks and overrides still apply.
            let on_top = Update {
                since: Some(update.change_id),
                ..update.clone()
            };
            rules = rules
                .with_update(&earlier, &on_top)
                .ok_or(UpdateError::Clients)?;
            self.position.last_change = None;
            self.kept = Some(KeptClients {
                rules: earlier,
                last_change: update.change_id,
            });
        } else {
            self.position.last_change = Some(update.change_id);
            self.kept = None;
        }
        self.rules = Arc::new(rules);
        Ok(())
    }

    /// The rules that have the clients of one database, and nothing of another.
    fn own_clients(&self) -> &Arc<RuleSet> {
        match &self.kept {
            Some(kept) => &kept.rules,
            None => &self.rules,
        }
    }

    /// An update that has everything. With kept clients it has a change that no database knows, so a
    /// gateway that starts from it also asks for everything.
    pub(super) fn to_update(&self) -> Update {
        Update {
            since: None,
            change_id: self.position.last_change.unwrap_or_default(),
            rules: self.published.clone(),
            clients: self.own_clients().export_service_clients(),
        }
    }

    fn compile(&self, published: &PublishedRules) -> Result<RuleSet, RulesError> {
        let mut rules = published.compile()?.for_front_end(self.visibility)?;
        load_keys(&mut rules, Path::new(""))?;
        telemetry::rules_warnings(&rules);
        Ok(rules)
    }
}

/// Overrides and blocks count as clients only where the service has never had entries.
fn has_lost_clients(earlier: &RuleSet, new: &RuleSet) -> bool {
    if new.service_client_count() > 0 {
        return false;
    }
    let is_empty = |rules: &RuleSet| rules.export_service_clients() == ClientChanges::default();
    earlier.service_client_count() > 0 || (is_empty(new) && !is_empty(earlier))
}
