//! A file's clients, in a temporary database of their own.
//!
//! They are sorted there by key. That brings a client's rows together, and it is the order that the
//! service's database writes fastest.

use std::collections::BTreeSet;

use rusqlite::{Connection, Result, Row, Statement, params};
use tollgate_rules::TierAssignment;

use super::error::ImportError;
use crate::db::clients::{ENTRY_COLUMNS, entry_from_row};
use crate::entry::Entry;

/// Nothing is ever committed, since the database is deleted when it is closed.
const SCHEMA: &str = "
    PRAGMA journal_mode = OFF;
    PRAGMA cache_size = -8192; -- 8 MiB, which also bounds a sort
    BEGIN;
    CREATE TABLE clients (digest, id, tier, account, billing_start, offset);
    CREATE TABLE accounts (name, billing_start, offset);";
const INDEXES: &str = "
    CREATE INDEX sorted_clients ON clients (digest, offset, tier, account, billing_start, id);
    CREATE INDEX sorted_accounts ON accounts (name, offset, billing_start);";

/// A file that has no fault.
pub(crate) struct StagedFile {
    pub(crate) staging: Staging,
    /// Those that its clients have.
    pub(crate) tiers: BTreeSet<String>,
    /// Whether it has that column.
    pub(crate) has_billing_starts: bool,
    /// Whether its clients stay in the accounts that they have.
    pub(crate) keeps_accounts: bool,
    /// How many rows have a client.
    pub(crate) imported: usize,
    pub(crate) skipped: usize,
}

pub(crate) struct Staging {
    db: Connection,
}

pub(super) struct Appender<'a> {
    client: Statement<'a>,
    account: Statement<'a>,
}

impl Appender<'_> {
    pub(super) fn append(&mut self, entry: &Entry, offset: u64) -> Result<()> {
        let TierAssignment { tier, account } = &entry.assignment;
        let start = &entry.billing_start;
        let offset = offset as i64;
        let values = params![entry.digest.0, entry.id, tier, account, start, offset];
        self.client.execute(values)?;
        if account.is_some() && start.is_some() {
            self.account.execute(params![account, start, offset])?;
        }
        Ok(())
    }
}

/// An account, and the billing start that the import gives it.
pub(crate) struct StagedAccount {
    pub(crate) name: String,
    pub(crate) billing_start: Option<String>,
}

/// A row whose key must have the same value wherever it is listed.
struct Listing<K, V> {
    key: K,
    value: V,
    offset: i64,
}

impl Staging {
    pub(super) fn new() -> Result<Staging> {
        // With no name, SQLite uses a temporary file once its cache is full.
        let db = Connection::open("")?;
        db.execute_batch(SCHEMA)?;
        Ok(Staging { db })
    }

    pub(super) fn appender(&self) -> Result<Appender<'_>> {
        Ok(Appender {
            client: self
                .db
                .prepare("INSERT INTO clients VALUES (?, ?, ?, ?, ?, ?)")?,
            account: self.db.prepare("INSERT INTO accounts VALUES (?, ?, ?)")?,
        })
    }

    /// A client or an account may be listed twice, but only in the same way.
    pub(super) fn sort_and_check(&self) -> Result<(), ImportError> {
        self.db.execute_batch(INDEXES)?;
        let sql = "SELECT digest, tier, account, billing_start, offset FROM clients
                   ORDER BY digest, offset";
        let what = "client another tier or account, or another billing start";
        self.check_listings(sql, what, |row| {
            Ok(Listing::<[u8; 16], [Option<String>; 3]> {
                key: row.get(0)?,
                value: [row.get(1)?, row.get(2)?, row.get(3)?],
                offset: row.get(4)?,
            })
        })?;
        let sql = "SELECT name, billing_start, offset FROM accounts ORDER BY name, offset";
        self.check_listings(sql, "account another billing start", |row| {
            Ok(Listing::<String, String> {
                key: row.get(0)?,
                value: row.get(1)?,
                offset: row.get(2)?,
            })
        })
    }

    /// Reports the conflict that comes first in the file.
    fn check_listings<K: PartialEq, V: PartialEq>(
        &self,
        sql: &str,
        what: &'static str,
        read: impl Fn(&Row) -> Result<Listing<K, V>>,
    ) -> Result<(), ImportError> {
        let mut result = Ok(());
        let mut first_offset = i64::MAX;
        let mut previous: Option<Listing<K, V>> = None;
        for listing in self.db.prepare(sql)?.query_map([], read)? {
            let listing = listing?;
            if let Some(earlier) = previous
                && earlier.key == listing.key
                && earlier.value != listing.value
                && listing.offset < first_offset
            {
                first_offset = listing.offset;
                result = Err(ImportError::Conflict {
                    offset: listing.offset as u64,
                    earlier_offset: earlier.offset as u64,
                    what,
                });
            }
            previous = Some(listing);
        }
        result
    }

    /// Gives `read` each client once, in the order of their digests.
    pub(crate) fn read_clients<T, E: From<rusqlite::Error>>(
        &self,
        read: impl FnOnce(&mut dyn Iterator<Item = Result<Entry>>) -> Result<T, E>,
    ) -> Result<T, E> {
        let sql = format!("SELECT {ENTRY_COLUMNS} FROM clients GROUP BY digest ORDER BY digest");
        let mut statement = self.db.prepare(&sql)?;
        read(&mut statement.query_map([], entry_from_row)?)
    }

    /// Gives an account a billing start. Of several, the latest counts, and any counts before `None`.
    pub(crate) fn add_billing_start(&self, account: &str, start: Option<&str>) -> Result<()> {
        let sql = "INSERT INTO accounts (name, billing_start) VALUES (?, ?)";
        self.db
            .prepare_cached(sql)?
            .execute(params![account, start])?;
        Ok(())
    }

    /// Gives `read` each account once, in the order of their names.
    pub(crate) fn read_accounts<T, E: From<rusqlite::Error>>(
        &self,
        read: impl FnOnce(&mut dyn Iterator<Item = Result<StagedAccount>>) -> Result<T, E>,
    ) -> Result<T, E> {
        let sql = "SELECT name, max(billing_start) FROM accounts GROUP BY name ORDER BY name";
        let mut statement = self.db.prepare(sql)?;
        read(&mut statement.query_map([], |row| {
            Ok(StagedAccount {
                name: row.get(0)?,
                billing_start: row.get(1)?,
            })
        })?)
    }
}
