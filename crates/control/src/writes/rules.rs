//! Puts a version of the rules in force.

use serde::Serialize;
use serde_json::json;

use crate::active_rules::ActiveRules;
use crate::db::audit::{self, Action};
use crate::db::versions::{self, VersionSummary};
use crate::db::{blocks, clients, overrides};
use crate::problem::Problem;
use crate::refusals;
use crate::roles::Caller;
use crate::rules_diff::RulesDiff;
use crate::service::Control;

/// A new version, as the audit log shows it.
#[derive(Serialize)]
struct NewVersion {
    version: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    restored_from: Option<i64>,
    #[serde(flatten)]
    diff: RulesDiff,
}

impl Control {
    /// Saves a new version and puts it in force, if `may_replace` accepts the version in force.
    /// The text that is in force already makes no version.
    pub(crate) fn set_rules(
        &self,
        caller: &Caller,
        text: String,
        restored_from: Option<i64>,
        may_replace: impl Fn(i64) -> bool,
    ) -> Result<VersionSummary, Problem> {
        let mut writer = self.lock_writer();
        let old = self.active_rules();
        if !may_replace(old.version) {
            return Err(refusals::stale_version(old.version));
        }
        if old.is_saved() && has_same_lines(&old.text, &text) {
            return Ok(versions::unchanged(&writer.connection, old.version)?);
        }
        let new = ActiveRules::compile(text)?;
        let committed = writer.commit::<_, Problem>(|db, change| {
            let conflicts = refusals::conflicts_with_clients(db, &old.rules, &new.rules)?;
            if let Some(conflict) = conflicts.into_iter().next() {
                return Err(conflict);
            }
            if !old.rules.reads_ids_like(&new.rules) {
                clients::rehash(db, change, |id| new.rules.client_id(id))?;
                overrides::rehash(db, change, |id| new.rules.client_subject(id))?;
                blocks::rehash(db, change, |id| new.rules.subject(id))?;
            }
            let saved = versions::add(db, change, &new.text, restored_from)?;
            let new_version = NewVersion {
                version: saved.version,
                restored_from,
                diff: RulesDiff::between(&old.published, &new.published),
            };
            audit::record(db, caller, audit_entry(&old, new_version))?;
            Ok(saved)
        })?;
        let version = committed.value.version;
        tracing::info!(version, rules = new.rules.rules().len(), "rules changed");
        self.put_in_force(new.saved_as(version, committed.change_id));
        Ok(committed.value)
    }
}

fn audit_entry(old: &ActiveRules, new: NewVersion) -> audit::Entry {
    let action = match new.restored_from {
        Some(_) => Action::Restore,
        None => Action::Rules,
    };
    let old_version = old.is_saved().then(|| json!({"version": old.version}));
    audit::Entry::new(action).from(old_version).to(new)
}

/// A checkout on Windows changes every line's end, which is no change to the rules.
fn has_same_lines(one: &str, other: &str) -> bool {
    one.replace("\r\n", "\n") == other.replace("\r\n", "\n")
}
