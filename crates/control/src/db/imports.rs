//! Makes one atomic change out of the many transactions of an import.
//!
//! SQLite has one writer, so an import in one transaction would hold up every other write. An import
//! instead writes its rows in place, a few at a time, and saves the rows that it writes over. While
//! it is pending, the `current_*` views show those in place of its own. One small transaction then
//! publishes it. If that never comes, the saved rows are put back.
//!
//! Another write to a row wins over the pending import, whichever of them reaches the row first.

use rusqlite::{Connection, OptionalExtension, Result, Statement, ToSql, params};
use tollgate_rules::TierAssignment;

use super::changes::Change;
use super::clients::{self, ENTRY_COLUMNS, UPSERT, entry_from_row};
use super::replaced::{ACCOUNTS, CLIENTS};
use crate::entry::Entry;

/// How many rows one transaction puts back or deletes.
const CLEAN_UP_ROWS: usize = 5_000;

/// An import that has begun.
#[derive(Clone, Copy)]
pub(crate) struct PendingImport {
    seq: i64,
}

/// What the last import left must have been cleaned up.
pub(crate) fn begin(db: &Connection, change: Change) -> Result<PendingImport> {
    db.execute("INSERT INTO imports (seq) VALUES (?)", [change.seq])?;
    Ok(PendingImport { seq: change.seq })
}

/// Makes an import's rows visible. Returns how many clients were new or different.
pub(crate) fn publish(db: &Connection, import: PendingImport, change: Change) -> Result<i64> {
    let sql = "SELECT count(*) FROM clients WHERE seq = ?";
    let written: i64 = db.query_row(sql, [import.seq], |row| row.get(0))?;
    let sql = "SELECT count(*) FROM replaced_clients WHERE tier IS NOT NULL";
    let replaced: i64 = db.query_row(sql, [], |row| row.get(0))?;
    clients::add_to_count(db, written - replaced)?;
    let sql = "UPDATE imports SET published_seq = ? WHERE seq = ?";
    db.execute(sql, [change.seq, import.seq])?;
    Ok(written)
}

/// A client that an import has added or changed.
pub(crate) struct ChangedClient {
    pub(crate) old: Option<Entry>,
    pub(crate) new: Entry,
}

/// The old entries are known until the import is cleaned up.
pub(crate) fn changed_clients(
    db: &Connection,
    import: PendingImport,
) -> Result<Vec<ChangedClient>> {
    let mut written = db.prepare(&format!(
        "SELECT {ENTRY_COLUMNS} FROM clients WHERE seq = ?"
    ))?;
    let mut replaced = db.prepare(&format!(
        "SELECT {ENTRY_COLUMNS} FROM replaced_clients WHERE digest = ? AND tier IS NOT NULL"
    ))?;
    let mut changed = Vec::new();
    for new in written.query_map([import.seq], entry_from_row)? {
        let new = new?;
        let old = replaced
            .query_row([new.digest.0], entry_from_row)
            .optional()?;
        changed.push(ChangedClient { old, new });
    }
    Ok(changed)
}

/// The `seq` of each import that was pending at a change, and has been published since.
pub(super) fn published_after(db: &Connection, change: Change) -> Result<Vec<i64>> {
    let sql = "SELECT seq FROM imports WHERE published_seq > ?1 AND +seq <= ?1";
    db.prepare(sql)?
        .query_map([change.seq], |row| row.get(0))?
        .collect()
}

pub(super) fn prune(db: &Connection, up_to_seq: i64) -> Result<()> {
    db.execute("DELETE FROM imports WHERE published_seq <= ?", [up_to_seq])?;
    Ok(())
}

/// Undoes a part of the pending import, or else drops some rows that a published one has saved.
/// Returns whether nothing is left to do.
pub(crate) fn clean_up_some(db: &Connection) -> Result<bool> {
    let pending: Option<i64> = db
        .query_row("SELECT seq FROM pending_import", [], |row| row.get(0))
        .optional()?;
    for table in [CLIENTS, ACCOUNTS] {
        if pending.is_some() {
            table.restore_first(db, CLEAN_UP_ROWS)?;
        }
        if table.forget_first(db, CLEAN_UP_ROWS)? > 0 {
            return Ok(false);
        }
        if let Some(seq) = pending
            && table.delete_written(db, seq, CLEAN_UP_ROWS)? > 0
        {
            return Ok(false);
        }
    }
    db.execute("DELETE FROM imports WHERE published_seq IS NULL", [])?;
    Ok(true)
}

/// Writes the pending import's clients, within one transaction. Each may be written once.
pub(crate) struct ClientWriter<'a> {
    import: PendingImport,
    select: Statement<'a>,
    save: Statement<'a>,
    upsert: Statement<'a>,
}

/// A row of `clients`, as it was before the import.
pub(crate) struct OldClient {
    seq: i64,
    /// A tombstone has none.
    pub(crate) entry: Option<Entry>,
}

impl<'a> ClientWriter<'a> {
    pub(crate) fn new(db: &'a Connection, import: PendingImport) -> Result<ClientWriter<'a>> {
        let select =
            format!("SELECT {ENTRY_COLUMNS}, seq, tier IS NOT NULL FROM clients WHERE digest = ?");
        Ok(ClientWriter {
            import,
            select: db.prepare(&select)?,
            save: CLIENTS.prepare_save(db)?,
            upsert: db.prepare(UPSERT)?,
        })
    }

    pub(crate) fn find(&mut self, entry: &Entry) -> Result<Option<OldClient>> {
        let old = self.select.query_row([entry.digest.0], |row| {
            let has_entry: bool = row.get(6)?;
            Ok(OldClient {
                seq: row.get(5)?,
                entry: has_entry.then(|| entry_from_row(row)).transpose()?,
            })
        });
        old.optional()
    }

    /// `old` is what `find` gave. Returns false if another write has won.
    pub(crate) fn write(&mut self, entry: &Entry, old: Option<&OldClient>) -> Result<bool> {
        if let Some(old) = old {
            if old.seq > self.import.seq {
                return Ok(false);
            }
            if old.entry.as_ref().is_some_and(|old| old.has_plan_of(entry)) {
                return Ok(true);
            }
            self.save.execute([entry.digest.0])?;
        }
        let TierAssignment { tier, account } = &entry.assignment;
        let start = &entry.billing_start;
        let seq = self.import.seq;
        self.upsert
            .execute(params![entry.digest.0, entry.id, tier, account, start, seq])?;
        Ok(true)
    }
}

/// Writes the billing starts of the pending import's accounts, within one transaction. Each may be
/// written once.
pub(crate) struct AccountWriter<'a> {
    import: PendingImport,
    is_kept: Statement<'a>,
    save: Statement<'a>,
    replace: Statement<'a>,
}

impl<'a> AccountWriter<'a> {
    pub(crate) fn new(db: &'a Connection, import: PendingImport) -> Result<AccountWriter<'a>> {
        let is_kept =
            "SELECT 1 FROM accounts WHERE name = ?1 AND (billing_start IS ?2 OR seq > ?3)";
        Ok(AccountWriter {
            import,
            is_kept: db.prepare(is_kept)?,
            save: ACCOUNTS.prepare_save(db)?,
            replace: db.prepare(super::accounts::REPLACE)?,
        })
    }

    pub(crate) fn write(&mut self, name: &str, start: Option<&str>) -> Result<()> {
        let values: [&dyn ToSql; 3] = [&name, &start, &self.import.seq];
        if !self.is_kept.exists(values.as_slice())? {
            self.save.execute([name])?;
            self.replace.execute(values.as_slice())?;
        }
        Ok(())
    }
}
