//! The table of clients that have been given a tier.
//!
//! A removed client leaves a tombstone, a row with no tier, so that gateways learn of the removal.

use rusqlite::{Connection, OptionalExtension, Result, Row, Rows, params};
use tollgate_rules::{ClientChanges, ClientId, TierAssignment};

use super::changes::Change;
use crate::entry::Entry;

fn assignment_from_row(row: &Row) -> Result<TierAssignment> {
    Ok(TierAssignment {
        tier: row.get("tier")?,
        account: row.get("account")?,
    })
}

fn entry_from_row(row: &Row) -> Result<Entry> {
    Ok(Entry {
        digest: ClientId(row.get("digest")?),
        id: row.get("id")?,
        assignment: assignment_from_row(row)?,
    })
}

pub(crate) fn get(db: &Connection, digest: ClientId) -> Result<Option<TierAssignment>> {
    let sql = "SELECT tier, account FROM clients WHERE digest = ? AND tier IS NOT NULL";
    db.query_row(sql, [digest.0], assignment_from_row)
        .optional()
}

/// Returns how many entries were new or different. The others are not sent to gateways again.
pub(crate) fn put(db: &Connection, change: Change, entries: &[Entry]) -> Result<usize> {
    let mut upsert = db.prepare(
        "INSERT INTO clients (digest, id, tier, account, seq) VALUES (?1, ?2, ?3, ?4, ?5)
         ON CONFLICT DO UPDATE SET id = ?2, tier = ?3, account = ?4, seq = ?5
         WHERE tier IS NOT ?3 OR account IS NOT ?4",
    )?;
    let mut changed = 0;
    for entry in entries {
        let TierAssignment { tier, account } = &entry.assignment;
        changed += upsert.execute(params![entry.digest.0, entry.id, tier, account, change.seq])?;
    }
    Ok(changed)
}

/// Returns whether the client had an entry.
pub(crate) fn remove(db: &Connection, change: Change, digest: ClientId) -> Result<bool> {
    let sql = "UPDATE clients SET id = NULL, tier = NULL, account = NULL, seq = ?
               WHERE digest = ? AND tier IS NOT NULL";
    Ok(db.execute(sql, params![change.seq, digest.0])? > 0)
}

pub(crate) fn prune_tombstones(db: &Connection, up_to_seq: i64) -> Result<()> {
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
    let sql = "SELECT digest, id, tier, account FROM clients WHERE tier IS NOT NULL";
    let mut entries = Vec::new();
    for entry in db.prepare(sql)?.query_map([], entry_from_row)? {
        let entry = entry?;
        if digest_of(&entry.id) != entry.digest {
            entries.push(entry);
        }
    }
    for entry in &mut entries {
        remove(db, change, entry.digest)?;
        entry.digest = digest_of(&entry.id);
    }
    put(db, change, &entries)?;
    Ok(())
}

pub(crate) fn count(db: &Connection) -> Result<i64> {
    // SQLite answers both counts from indexes. `WHERE tier IS NOT NULL` would read every row.
    let sql =
        "SELECT (SELECT count(*) FROM clients) - (SELECT count(*) FROM clients WHERE tier IS NULL)";
    db.query_row(sql, [], |row| row.get(0))
}

pub(crate) fn count_in_tier(db: &Connection, tier: &str) -> Result<i64> {
    let sql = "SELECT count(*) FROM clients WHERE tier = ?";
    db.query_row(sql, [tier], |row| row.get(0))
}

/// Every client, packed for the feed.
pub(crate) fn all(db: &Connection) -> Result<ClientChanges> {
    let sql = "SELECT digest, tier, account FROM clients WHERE tier IS NOT NULL";
    pack(db.prepare(sql)?.query([])?)
}

/// The clients that were written or removed after a change, packed for the feed.
pub(crate) fn changed_after(db: &Connection, change: Change) -> Result<ClientChanges> {
    let sql = "SELECT digest, tier, account FROM clients INDEXED BY clients_by_seq WHERE seq > ?";
    pack(db.prepare(sql)?.query([change.seq])?)
}

fn pack(mut rows: Rows) -> Result<ClientChanges> {
    let mut entries = ClientChanges::default();
    while let Some(row) = rows.next()? {
        let digest = ClientId(row.get(0)?);
        let tier = row.get_ref(1)?.as_str_or_null()?;
        let account = row.get_ref(2)?.as_str_or_null()?;
        entries.push(digest, tier.map(|tier| (tier, account)));
    }
    Ok(entries)
}
