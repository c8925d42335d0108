//! Records a change that was made on the nodes.

use crate::db::audit;
use crate::problem::Problem;
use crate::roles::Caller;
use crate::service::Control;

impl Control {
    /// Gateways are not told, since nothing that they hold has changed.
    pub(crate) fn record(&self, caller: &Caller, entry: audit::Entry) -> Result<(), Problem> {
        Ok(self
            .lock_writer()
            .transact(|db| audit::record(db, caller, entry))?)
    }
}
