//! Writes and removes one client's entry.

use tollgate_rules::TierAssignment;

use crate::db::clients;
use crate::entry::{Entry, MAX_CLIENTS};
use crate::problem::Problem;
use crate::service::Control;

impl Control {
    /// Returns the assignment as it is stored, with the tier spelled as in the rules.
    pub(crate) fn put_client(
        &self,
        id: &str,
        tier: &str,
        account: Option<&str>,
    ) -> Result<TierAssignment, Problem> {
        let assignment = self.write(|db, change, active| {
            let entry =
                Entry::new(&active.rules, id, tier, account).map_err(Problem::bad_request)?;
            clients::put(db, change, &entry)?;
            check_client_count(clients::count(db)?)?;
            Ok(entry.assignment)
        })?;
        tracing::info!("a client was written");
        Ok(assignment)
    }

    pub(crate) fn remove_client(&self, id: &str) -> Result<(), Problem> {
        self.write(|db, change, active| {
            let was_present = clients::remove(db, change, active.rules.client_id(id))?;
            if !was_present {
                return Err(client_not_found());
            }
            Ok(())
        })?;
        tracing::info!("a client was removed");
        Ok(())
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
