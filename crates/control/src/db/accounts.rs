//! The table of the billing starts that accounts share among their clients.

use rusqlite::{Connection, OptionalExtension, Result, params};

use super::changes::Change;
use super::replaced::ACCOUNTS;

pub(super) const REPLACE: &str =
    "INSERT OR REPLACE INTO accounts (name, billing_start, seq) VALUES (?1, ?2, ?3)";

pub(crate) fn billing_start(db: &Connection, name: &str) -> Result<Option<String>> {
    let sql = "SELECT billing_start FROM current_accounts WHERE name = ?";
    let found = db
        .prepare_cached(sql)?
        .query_row([name], |row| row.get(0))
        .optional()?;
    Ok(found.flatten())
}

/// What a client's own billing start has become, since another of its account may have changed it.
pub(super) fn start_in_force(
    db: &Connection,
    account: Option<&str>,
    own_start: Option<String>,
) -> Result<Option<String>> {
    match account {
        Some(name) if own_start.is_some() => billing_start(db, name),
        Some(_) | None => Ok(own_start),
    }
}

/// Returns whether that is a change.
pub(super) fn set_billing_start(
    db: &Connection,
    change: Change,
    name: &str,
    start: Option<&str>,
) -> Result<bool> {
    if billing_start(db, name)?.as_deref() == start {
        return Ok(false);
    }
    ACCOUNTS.forget(db, name)?;
    db.execute(REPLACE, params![name, start, change.seq])?;
    Ok(true)
}

pub(super) fn prune_tombstones(db: &Connection, up_to_seq: i64) -> Result<()> {
    let sql = "DELETE FROM accounts INDEXED BY removed_accounts
               WHERE billing_start IS NULL AND seq <= ?";
    db.execute(sql, [up_to_seq])?;
    Ok(())
}
