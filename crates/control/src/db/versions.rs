//! The table of every version of the rules.

use rusqlite::{Connection, OptionalExtension, Result, Row, params};
use serde::Serialize;
use tollgate_rules::ChangeId;

use super::changes::Change;

const PAGE_SIZE: i64 = 1000;
const SUMMARY_COLUMNS: &str = "version, created_at, restored_from, octet_length(text)";

/// A version without its text, as the API shows it.
#[derive(Serialize)]
pub(crate) struct VersionSummary {
    pub(crate) version: i64,
    created_at: String,
    restored_from: Option<i64>,
    bytes: i64,
    /// Whether a write found this version in force with the same text.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unchanged: bool,
}

/// A version with its text.
pub(crate) struct StoredVersion {
    pub(crate) version: i64,
    /// The change that added it.
    pub(crate) change_id: ChangeId,
    pub(crate) text: String,
}

fn summary_from_row(row: &Row) -> Result<VersionSummary> {
    Ok(VersionSummary {
        version: row.get(0)?,
        created_at: row.get(1)?,
        restored_from: row.get(2)?,
        bytes: row.get(3)?,
        unchanged: false,
    })
}

fn stored_from_row(row: &Row) -> Result<StoredVersion> {
    let change_id: i64 = row.get(1)?;
    Ok(StoredVersion {
        version: row.get(0)?,
        change_id: change_id as ChangeId,
        text: row.get(2)?,
    })
}

pub(crate) fn add(
    db: &Connection,
    change: Change,
    text: &str,
    restored_from: Option<i64>,
) -> Result<VersionSummary> {
    let sql = format!(
        "INSERT INTO versions (mark, restored_from, text) VALUES (?, ?, ?)
         RETURNING {SUMMARY_COLUMNS}"
    );
    let values = params![change.id as i64, restored_from, text];
    db.query_row(&sql, values, summary_from_row)
}

/// The answer to a write of the text that a version has already.
pub(crate) fn unchanged(db: &Connection, version: i64) -> Result<VersionSummary> {
    let sql = format!("SELECT {SUMMARY_COLUMNS} FROM versions WHERE version = ?");
    Ok(VersionSummary {
        unchanged: true,
        ..db.query_row(&sql, [version], summary_from_row)?
    })
}

/// One page of the versions below `before`, newest first.
pub(crate) fn list(db: &Connection, before: i64) -> Result<Vec<VersionSummary>> {
    let sql = format!(
        "SELECT {SUMMARY_COLUMNS} FROM versions WHERE version < ?
         ORDER BY version DESC LIMIT {PAGE_SIZE}"
    );
    db.prepare(&sql)?
        .query_map([before], summary_from_row)?
        .collect()
}

pub(crate) fn get(db: &Connection, version: i64) -> Result<Option<StoredVersion>> {
    let sql = "SELECT version, mark, text FROM versions WHERE version = ?";
    db.query_row(sql, [version], stored_from_row).optional()
}

/// The version that a change made.
pub(crate) fn made_by(db: &Connection, change_id: ChangeId) -> Result<Option<i64>> {
    let sql = "SELECT version FROM versions WHERE mark = ? ORDER BY version DESC LIMIT 1";
    db.query_row(sql, [change_id as i64], |row| row.get(0))
        .optional()
}

/// The version in force.
pub(crate) fn latest(db: &Connection) -> Result<Option<StoredVersion>> {
    let sql = "SELECT version, mark, text FROM versions ORDER BY version DESC LIMIT 1";
    db.query_row(sql, [], stored_from_row).optional()
}
