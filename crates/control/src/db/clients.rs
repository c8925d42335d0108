//! The table of clients that have been given a tier.
//!
//! A removed client leaves a tombstone, a row with no tier, so that gateways learn of the removal.
//! Reads go through the view `current_clients`, which hides an import that has not ended.

use rusqlite::{Connection, OptionalExtension, Result, Row, params};
use tollgate_rules::{ClientId, TierAssignment};

use super::accounts;
use super::changes::Change;
use super::replaced::CLIENTS;
use crate::entry::Entry;

/// Writes a row whole. A client that has a billing start is marked as having had one.
pub(super) const UPSERT: &str = "
    INSERT INTO clients (digest, id, tier, account, billing_start, had_billing_start, seq)
    VALUES (?1, ?2, ?3, ?4, ?5, ?5 IS NOT NULL, ?6)
    ON CONFLICT DO UPDATE SET id = ?2, tier = ?3, account = ?4, billing_start = ?5,
        had_billing_start = had_billing_start OR ?5 IS NOT NULL, seq = ?6";
pub(crate) const ENTRY_COLUMNS: &str = "digest, id, tier, account, billing_start";

pub(crate) fn entry_from_row(row: &Row) -> Result<Entry> {
    Ok(Entry {
        digest: ClientId(row.get(0)?),
        id: row.get(1)?,
        assignment: TierAssignment {
            tier: row.get(2)?,
            account: row.get(3)?,
        },
        billing_start: row.get(4)?,
    })
}

fn get_as_written(db: &Connection, digest: ClientId) -> Result<Option<Entry>> {
    let sql = format!(
        "SELECT {ENTRY_COLUMNS} FROM current_clients WHERE digest = ? AND tier IS NOT NULL"
    );
    db.prepare_cached(&sql)?
        .query_row([digest.0], entry_from_row)
        .optional()
}

pub(crate) fn get_entry(db: &Connection, digest: ClientId) -> Result<Option<Entry>> {
    let Some(mut entry) = get_as_written(db, digest)? else {
        return Ok(None);
    };
    let account = entry.assignment.account.as_deref();
    entry.billing_start = accounts::start_in_force(db, account, entry.billing_start)?;
    Ok(Some(entry))
}

pub(crate) fn get(db: &Connection, digest: ClientId) -> Result<Option<TierAssignment>> {
    Ok(get_entry(db, digest)?.map(|entry| entry.assignment))
}

/// Writes an entry, and gives its account its billing start. Returns whether that is a change.
/// If it is not, gateways are not sent the client again.
pub(crate) fn put(db: &Connection, change: Change, entry: &Entry) -> Result<bool> {
    let old = get_as_written(db, entry.digest)?;
    let mut is_changed = write_row(db, change, entry, old.as_ref())?;
    if let Some(account) = entry.account_to_update(old.as_ref()) {
        let start = entry.billing_start.as_deref();
        is_changed |= accounts::set_billing_start(db, change, account, start)?;
    }
    Ok(is_changed)
}

fn write_row(db: &Connection, change: Change, entry: &Entry, old: Option<&Entry>) -> Result<bool> {
    match old {
        Some(old) if old.has_plan_of(entry) => return Ok(false),
        Some(_) => {}
        None => add_to_count(db, 1)?,
    }
    CLIENTS.forget(db, entry.digest.0)?;
    let TierAssignment { tier, account } = &entry.assignment;
    let start = &entry.billing_start;
    let values = params![entry.digest.0, entry.id, tier, account, start, change.seq];
    db.prepare_cached(UPSERT)?.execute(values)?;
    Ok(true)
}

/// Returns whether the client had an entry.
pub(crate) fn remove(db: &Connection, change: Change, digest: ClientId) -> Result<bool> {
    if get_as_written(db, digest)?.is_none() {
        return Ok(false);
    }
    CLIENTS.forget(db, digest.0)?;
    let sql = "UPDATE clients
               SET id = NULL, tier = NULL, account = NULL, billing_start = NULL, seq = ?
               WHERE digest = ?";
    db.prepare_cached(sql)?
        .execute(params![change.seq, digest.0])?;
    add_to_count(db, -1)?;
    Ok(true)
}

pub(super) fn prune_tombstones(db: &Connection, up_to_seq: i64) -> Result<()> {
    let sql = "DELETE FROM clients INDEXED BY removed_clients WHERE tier IS NULL AND seq <= ?";
    db.execute(sql, [up_to_seq])?;
    Ok(())
}

/// Moves each client whose id is now read differently to its new digest.
pub(crate) fn rehash(
    db: &Connection,
    change: Change,
    digest_of: impl Fn(&str) -> ClientId,
) -> Result<()> {
    let sql = format!("SELECT {ENTRY_COLUMNS} FROM current_clients WHERE tier IS NOT NULL");
    let mut entries = Vec::new();
    for entry in db.prepare(&sql)?.query_map([], entry_from_row)? {
        let entry = entry?;
        if digest_of(&entry.id) != entry.digest {
            entries.push(entry);
        }
    }
    for entry in &mut entries {
        remove(db, change, entry.digest)?;
        entry.digest = digest_of(&entry.id);
    }
    for entry in &entries {
        let old = get_as_written(db, entry.digest)?;
        write_row(db, change, entry, old.as_ref())?;
    }
    Ok(())
}

pub(crate) fn count(db: &Connection) -> Result<i64> {
    db.query_row("SELECT count FROM client_count", [], |row| row.get(0))
}

pub(super) fn add_to_count(db: &Connection, added: i64) -> Result<()> {
    let sql = "UPDATE client_count SET count = count + ?";
    db.prepare_cached(sql)?.execute([added])?;
    Ok(())
}

/// It reads every client.
pub(crate) fn count_in_tier(db: &Connection, tier: &str) -> Result<i64> {
    let sql = "SELECT count(*) FROM current_clients WHERE tier = ?";
    db.query_row(sql, [tier], |row| row.get(0))
}

/// It reads every client.
pub(crate) fn count_in_account(db: &Connection, account: &str) -> Result<i64> {
    let sql = "SELECT count(*) FROM current_clients WHERE account = ?";
    db.query_row(sql, [account], |row| row.get(0))
}
