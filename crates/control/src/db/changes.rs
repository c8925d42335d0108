//! The log of recent changes, which tells what a gateway has missed.
//!
//! The schema calls a `ChangeId` a `mark`.

use rusqlite::{Connection, OptionalExtension, Result, Row};
use tollgate_rules::ChangeId;

/// One committed write to the database.
#[derive(Clone, Copy)]
pub(crate) struct Change {
    /// Its position in the log.
    pub(crate) seq: i64,
    /// It is random, so that another database does not mistake it for one of its own.
    pub(crate) id: ChangeId,
}

fn from_row(row: &Row) -> Result<Change> {
    let id: i64 = row.get(1)?;
    Ok(Change {
        seq: row.get(0)?,
        id: id as ChangeId,
    })
}

pub(crate) fn append(db: &Connection) -> Result<Change> {
    let sql =
        "INSERT INTO changes (mark) VALUES (random() & 0x7fffffffffffffff) RETURNING seq, mark";
    db.query_row(sql, [], from_row)
}

pub(crate) fn latest(db: &Connection) -> Result<Option<Change>> {
    let sql = "SELECT seq, mark FROM changes ORDER BY seq DESC LIMIT 1";
    db.query_row(sql, [], from_row).optional()
}

/// Returns `None` for a change that has been pruned, or that another database made.
pub(crate) fn find(db: &Connection, id: ChangeId) -> Result<Option<Change>> {
    let sql = "SELECT seq, mark FROM changes WHERE mark = ?";
    db.query_row(sql, [id as i64], from_row).optional()
}

pub(crate) fn prune(db: &Connection, up_to_seq: i64) -> Result<()> {
    db.execute("DELETE FROM changes WHERE seq <= ?", [up_to_seq])?;
    Ok(())
}
