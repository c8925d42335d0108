//! The SQLite file: opening it, and making one change to it.

pub(crate) mod clients;
pub(crate) mod versions;

use std::fs::{File, OpenOptions, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags, OptionalExtension, Transaction, TransactionBehavior};
use tollgate_rules::ChangeId;

use crate::problem::Outcome;

/// "Toll", in SQLite's header.
const APPLICATION_ID: i32 = 0x546f_6c6c;
const FORMAT: i32 = 1;
/// A gateway that is further behind than this gets every client again.
const KEPT_CHANGES: i64 = 100_000;

/// Why the database cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("cannot use {path}: {cause}")]
pub struct OpenError {
    pub(crate) path: PathBuf,
    pub(crate) cause: Box<dyn std::error::Error + Send + Sync>,
}

/// The one connection that writes.
pub(crate) struct Writer {
    pub(crate) connection: Connection,
    /// A second service on the file would not tell this one's gateways of its changes.
    _lock: File,
}

/// A change's place in their order, and its name.
#[derive(Clone, Copy)]
pub(crate) struct Change {
    pub(crate) seq: i64,
    pub(crate) mark: ChangeId,
}

impl Writer {
    pub(crate) fn open(path: &Path) -> Result<Writer, Box<dyn std::error::Error + Send + Sync>> {
        // Made here, since it holds clients' ids, and SQLite would let everybody read it.
        let create = |path: &Path| {
            OpenOptions::new()
                .append(true)
                .create(true)
                .mode(0o600)
                .open(path)
        };
        let lock = create(&path.with_added_extension("lock"))?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err("another rules service has it open".into());
        }
        create(path)?;
        let mut connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        let number =
            |pragma| connection.pragma_query_value(None, pragma, |row| row.get::<_, i32>(0));
        match (
            number("application_id")?,
            number("user_version")?,
            number("schema_version")?,
        ) {
            (APPLICATION_ID, FORMAT, _) => {}
            (APPLICATION_ID, ..) => return Err("a later release of Tollgate wrote it".into()),
            (0, 0, 0) => {
                let making = connection.transaction()?;
                making.execute_batch(include_str!("schema.sql"))?;
                making.pragma_update(None, "application_id", APPLICATION_ID)?;
                making.pragma_update(None, "user_version", FORMAT)?;
                making.commit()?;
            }
            _ => return Err("it is another program's database".into()),
        }
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -65536;
             PRAGMA journal_size_limit = 16777216",
        )?;
        Ok(Writer {
            connection,
            _lock: lock,
        })
    }

    /// Makes one change, all or none. It is on the disk when this returns.
    pub(crate) fn change<T>(
        &mut self,
        make: impl FnOnce(&Transaction, Change) -> Outcome<T>,
    ) -> Outcome<(T, ChangeId)> {
        let db = self
            .connection
            .transaction_with_behavior(TransactionBehavior::Immediate)?;
        let add =
            "INSERT INTO changes (mark) VALUES (random() & 0x7fffffffffffffff) RETURNING seq, mark";
        let change = db.query_row(add, [], |row| {
            Ok(Change {
                seq: row.get(0)?,
                mark: row.get::<_, i64>(1)? as ChangeId,
            })
        })?;
        let made = make(&db, change)?;
        let forgotten = [change.seq - KEPT_CHANGES];
        db.execute("DELETE FROM changes WHERE seq <= ?", forgotten)?;
        db.execute(
            "DELETE FROM clients INDEXED BY removed_clients WHERE tier IS NULL AND seq <= ?",
            forgotten,
        )?;
        db.commit()?;
        Ok((made, change.mark))
    }
}

/// A connection that sees the file as it is at its first query, whatever is written meanwhile.
pub(crate) fn reader(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    connection.execute_batch("BEGIN")?;
    Ok(connection)
}

pub(crate) fn last_mark(db: &Connection) -> rusqlite::Result<Option<ChangeId>> {
    let last = "SELECT mark FROM changes ORDER BY seq DESC LIMIT 1";
    db.query_row(last, [], |row| Ok(row.get::<_, i64>(0)? as ChangeId))
        .optional()
}

/// The place of a change, if it is remembered.
pub(crate) fn seq_of(db: &Connection, mark: ChangeId) -> rusqlite::Result<Option<i64>> {
    db.query_row(
        "SELECT seq FROM changes WHERE mark = ?",
        [mark as i64],
        |row| row.get(0),
    )
    .optional()
}
