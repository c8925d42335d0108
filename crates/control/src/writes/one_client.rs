//! What the writes to one client have in common.

use rusqlite::Transaction;
use tollgate_rules::RuleSet;

use crate::client_state::ClientState;
use crate::db::changes::Change;
use crate::precondition::IfMatch;
use crate::problem::Problem;
use crate::roles::Caller;
use crate::service::Control;

/// Who writes to which id.
pub(crate) struct ClientWrite {
    pub(crate) caller: Caller,
    pub(crate) id: String,
    pub(crate) if_match: IfMatch,
}

/// The result of a write.
pub(crate) struct Written {
    /// The client after it.
    pub(crate) state: ClientState,
    /// Where it will have no effect.
    pub(crate) warnings: Vec<String>,
}

impl Control {
    /// Gives `write` the client as it is, unless that is not what the caller last read. `write`
    /// returns its warnings.
    pub(super) fn write_client(
        &self,
        request: &ClientWrite,
        write: impl FnOnce(&Transaction, Change, &RuleSet, ClientState) -> Result<Vec<String>, Problem>,
    ) -> Result<Written, Problem> {
        self.write(|db, change, active| {
            let rules = &active.rules;
            let old = ClientState::load(db, rules, &request.id)?;
            old.check_unchanged(&request.if_match)?;
            let warnings = write(db, change, rules, old)?;
            let state = ClientState::load(db, rules, &request.id)?;
            Ok(Written { state, warnings })
        })
    }
}
