//! Writes and removes one client's entry. Its overrides and its block stay.

use serde::Deserialize;
use serde_json::{Value, json};

use super::one_client::{ClientWrite, Written};
use crate::client_state::{ClientState, EntryView};
use crate::db::audit::{self, Action};
use crate::db::clients;
use crate::entry::{Entry, MAX_CLIENTS};
use crate::problem::Problem;
use crate::service::Control;

/// The body of a `PUT` of a client.
#[derive(Deserialize)]
// `expecting` is the released wording of the error for a body that is not an object.
#[serde(deny_unknown_fields, expecting = "struct Deal")]
pub(crate) struct NewEntry {
    tier: String,
    account: Option<String>,
    billing_start: Option<String>,
    /// These two are accepted unchanged, so that a program can send back what it has read.
    #[serde(default)]
    overrides: Option<Value>,
    #[serde(default)]
    block: Option<Value>,
}

impl NewEntry {
    fn check_rest_is_unchanged(&self, old: &ClientState) -> Result<(), Problem> {
        let differs =
            |sent: &Option<Value>, stored| sent.as_ref().is_some_and(|sent| *sent != stored);
        if differs(&self.overrides, json!(old.overrides)) || differs(&self.block, json!(old.block))
        {
            let detail = "this route cannot change `overrides` or `block`: they have their own";
            return Err(Problem::bad_request(detail));
        }
        Ok(())
    }
}

impl Control {
    pub(crate) fn put_client(
        &self,
        request: &ClientWrite,
        new: &NewEntry,
    ) -> Result<Written, Problem> {
        let written = self.write_client(request, |db, change, rules, old| {
            new.check_rest_is_unchanged(&old)?;
            let mut entry = Entry::new(rules, &request.id, &new.tier, new.account.as_deref())
                .and_then(|entry| entry.with_billing_start(new.billing_start.as_deref()))
                .map_err(Problem::bad_request)?;
            if old.entry.is_some() && rules.client_subject(&entry.id).is_hashed() {
                entry.id = old.subject.id;
            }
            let is_changed = clients::put(db, change, &entry)?;
            check_client_count(clients::count(db)?)?;
            if is_changed {
                let record = audit::Entry::new(Action::Plan)
                    .client(rules.client_subject(&entry.id).shown)
                    .from(old.entry)
                    .to(EntryView::from(entry));
                audit::record(db, &request.caller, record)?;
            }
            Ok(Vec::new())
        })?;
        tracing::info!("a client was written");
        Ok(written)
    }

    pub(crate) fn remove_client(&self, request: &ClientWrite) -> Result<Written, Problem> {
        let written = self.write_client(request, |db, change, _, old| {
            let entry = old.entry.ok_or_else(client_not_found)?;
            clients::remove(db, change, old.subject.digest)?;
            let record = audit::Entry::new(Action::Remove)
                .client(old.subject.shown)
                .from(entry);
            audit::record(db, &request.caller, record)?;
            Ok(Vec::new())
        })?;
        tracing::info!("a client was removed");
        Ok(written)
    }
}

pub(crate) fn check_client_count(count: i64) -> Result<(), Problem> {
    if count > MAX_CLIENTS as i64 {
        let detail = format!("there may be {MAX_CLIENTS} clients at most");
        return Err(Problem::conflict(detail));
    }
    Ok(())
}

pub(crate) fn client_not_found() -> Problem {
    Problem::not_found("the service has no entry for this client")
}
