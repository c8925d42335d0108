//! Every version of the rules.

use rusqlite::{Connection, OptionalExtension, Result, Row, params};
use serde::Serialize;
use tollgate_rules::ChangeId;

use super::Change;

const PAGE: i64 = 1000;
const COLUMNS: &str = "version, created_at, restored_from, octet_length(text)";

#[derive(Serialize)]
pub(crate) struct Version {
    pub(crate) version: i64,
    created_at: String,
    restored_from: Option<i64>,
    bytes: i64,
}

fn version(row: &Row) -> Result<Version> {
    Ok(Version {
        version: row.get(0)?,
        created_at: row.get(1)?,
        restored_from: row.get(2)?,
        bytes: row.get(3)?,
    })
}

pub(crate) fn add(
    db: &Connection,
    change: Change,
    text: &str,
    restored_from: Option<i64>,
) -> Result<Version> {
    let add = format!(
        "INSERT INTO versions (mark, restored_from, text) VALUES (?, ?, ?) RETURNING {COLUMNS}"
    );
    db.query_row(
        &add,
        params![change.mark as i64, restored_from, text],
        version,
    )
}

/// A page of those before a version, newest first.
pub(crate) fn list(db: &Connection, before: i64) -> Result<Vec<Version>> {
    let list = format!(
        "SELECT {COLUMNS} FROM versions WHERE version < ? ORDER BY version DESC LIMIT {PAGE}"
    );
    db.prepare(&list)?.query_map([before], version)?.collect()
}

pub(crate) fn text(db: &Connection, version: i64) -> Result<Option<String>> {
    db.query_row(
        "SELECT text FROM versions WHERE version = ?",
        [version],
        |row| row.get(0),
    )
    .optional()
}

/// The number and the mark of the one in force.
pub(crate) fn last(db: &Connection) -> Result<Option<(i64, ChangeId)>> {
    let last = "SELECT version, mark FROM versions ORDER BY version DESC LIMIT 1";
    db.query_row(last, [], |row| {
        Ok((row.get(0)?, row.get::<_, i64>(1)? as ChangeId))
    })
    .optional()
}
