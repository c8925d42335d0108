//! What the tables of blocks and overrides share: a row can have an end.
//!
//! A removed row leaves a tombstone, a row with no id, so that gateways learn of the removal.

use rusqlite::{Connection, Result, params};

use super::changes::Change;
use crate::time::Time;

/// A table with the columns `id`, `until` and `seq`, and an index `removed_NAME` of its tombstones.
pub(crate) struct ExpiringTable {
    pub(super) name: &'static str,
    /// The assignments that make a row a tombstone.
    pub(super) cleared_columns: &'static str,
}

impl ExpiringTable {
    /// A statement that removes the rows that meet `condition`. Its `?1` is the change's `seq`.
    pub(super) fn removal_sql(&self, condition: &str) -> String {
        let name = self.name;
        let cleared_columns = self.cleared_columns;
        format!("UPDATE {name} SET {cleared_columns}, seq = ?1 WHERE {condition}")
    }

    /// Removes the rows that have ended, and forgets removals up to a change.
    pub(super) fn prune(&self, db: &Connection, change: Change, up_to_seq: i64) -> Result<()> {
        let sql = self.removal_sql("until <= ?2");
        db.execute(&sql, params![change.seq, Time::now()])?;
        let name = self.name;
        let sql =
            format!("DELETE FROM {name} INDEXED BY removed_{name} WHERE id IS NULL AND seq <= ?");
        db.execute(&sql, [up_to_seq])?;
        Ok(())
    }

    /// The rows that are not tombstones.
    pub(crate) fn count(&self, db: &Connection) -> Result<i64> {
        let name = self.name;
        let sql = format!(
            "SELECT (SELECT count(*) FROM {name}) - (SELECT count(*) FROM {name} WHERE id IS NULL)"
        );
        db.query_row(&sql, [], |row| row.get(0))
    }
}
