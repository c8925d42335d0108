//! Puts a version of the rules in force.

use crate::active_rules::ActiveRules;
use crate::db::versions::{self, VersionSummary};
use crate::db::{blocks, clients, terms};
use crate::problem::Problem;
use crate::refusals;
use crate::service::Control;

impl Control {
    /// Saves a new version and puts it in force, if `may_replace` accepts the version in force.
    /// The text that is in force already makes no version.
    pub(crate) fn set_rules(
        &self,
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
                terms::rehash(db, change, |id| new.rules.client_subject(id))?;
                blocks::rehash(db, change, |id| new.rules.subject(id))?;
            }
            Ok(versions::add(db, change, &new.text, restored_from)?)
        })?;
        let version = committed.value.version;
        tracing::info!(version, rules = new.rules.rules().len(), "rules changed");
        self.put_in_force(new.saved_as(version, committed.change_id));
        Ok(committed.value)
    }
}

/// A checkout on Windows changes every line's end, which is no change to the rules.
fn has_same_lines(one: &str, other: &str) -> bool {
    one.replace("\r\n", "\n") == other.replace("\r\n", "\n")
}
