//! Opens the database, for one writer and any number of readers.

use std::fs::{File, TryLockError};
use std::path::Path;

use rusqlite::{Connection, OpenFlags, Transaction, TransactionBehavior};
use tollgate_rules::ChangeId;

use super::changes::{self, Change};
use super::{accounts, blocks, clients, imports, overrides, schema};
use crate::error::OpenErrorKind;
use crate::sqlite::open_private;

/// A gateway that is further behind than this gets every client again.
const KEPT_CHANGES: i64 = 100_000;
const WRITER_PRAGMAS: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA cache_size = -65536; -- 64 MiB
    PRAGMA journal_size_limit = 16777216;";

/// The one connection that writes.
pub(crate) struct Writer {
    pub(crate) connection: Connection,
    /// Keeps a second service out, whose changes would not be announced to this one's gateways.
    _lock: File,
}

/// The result of a write that is on the disk.
pub(crate) struct Committed<T> {
    pub(crate) value: T,
    pub(crate) change_id: ChangeId,
}

impl Writer {
    /// Creates the database if it is missing.
    pub(crate) fn open(path: &Path) -> Result<Writer, OpenErrorKind> {
        let lock = open_private(&path.with_added_extension("lock"))?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(OpenErrorKind::InUse);
        }
        // The file holds clients' ids, and SQLite would create it readable by everybody.
        open_private(path)?;
        let mut connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        // It is a setting of the process. It also covers the sorts of imports and exports.
        let folder = folder_of(path).to_string_lossy();
        connection.pragma_update(None, "temp_store_directory", folder)?;
        // A listing reads every client, a page at a time. A database that exists keeps its size.
        connection.pragma_update(None, "page_size", 16384)?;
        schema::migrate(&mut connection)?;
        connection.execute_batch(WRITER_PRAGMAS)?;
        let mut writer = Writer {
            connection,
            _lock: lock,
        };
        // An import may have been cut short by a crash.
        while !writer.transact(|db| imports::clean_up_some(db))? {}
        Ok(writer)
    }

    /// Runs `write` in a transaction, as one new change. An error rolls all of it back.
    pub(crate) fn commit<T, E: From<rusqlite::Error>>(
        &mut self,
        write: impl FnOnce(&Transaction, Change) -> Result<T, E>,
    ) -> Result<Committed<T>, E> {
        let transaction = self
            .connection
            .transaction_with_behavior(TransactionBehavior::Immediate)?;
        let change = changes::append(&transaction)?;
        let value = write(&transaction, change)?;
        let expired_seq = change.seq - KEPT_CHANGES;
        changes::prune(&transaction, expired_seq)?;
        clients::prune_tombstones(&transaction, expired_seq)?;
        accounts::prune_tombstones(&transaction, expired_seq)?;
        overrides::TABLE.prune(&transaction, change, expired_seq)?;
        blocks::TABLE.prune(&transaction, change, expired_seq)?;
        imports::prune(&transaction, expired_seq)?;
        transaction.commit()?;
        Ok(Committed {
            value,
            change_id: change.id,
        })
    }

    /// Runs `write` in a transaction that is no change for gateways.
    pub(crate) fn transact<T, E: From<rusqlite::Error>>(
        &mut self,
        write: impl FnOnce(&Transaction) -> Result<T, E>,
    ) -> Result<T, E> {
        let transaction = self
            .connection
            .transaction_with_behavior(TransactionBehavior::Immediate)?;
        let value = write(&transaction)?;
        transaction.commit()?;
        Ok(value)
    }
}

/// Opens a connection that reads one snapshot of the database, taken at its first query.
pub(crate) fn open_reader(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    connection.execute_batch("BEGIN")?;
    Ok(connection)
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    match path.parent() {
        Some(folder) if folder != "" => folder,
        Some(_) | None => Path::new("."),
    }
}
