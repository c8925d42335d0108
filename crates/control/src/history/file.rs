//! Opens the history's SQLite file.

use std::fs;
use std::path::Path;

use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::error::OpenErrorKind;
use crate::sqlite::{open_private, read_pragma};

/// "TolH", in SQLite's header.
const APPLICATION_ID: i32 = 0x546f_6c48;
const FORMAT_VERSION: i32 = 1;
/// A power cut may lose the last few seconds, which is cheaper than a sync for each write.
const WRITER_PRAGMAS: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA cache_size = -16384; -- 16 MiB
    PRAGMA journal_size_limit = 16777216;";

pub(super) fn is_damage(error: &OpenErrorKind) -> bool {
    let OpenErrorKind::Sqlite(error) = error else {
        return false;
    };
    matches!(
        error.sqlite_error_code(),
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt)
    )
}

/// Creates the file if it is missing.
pub(super) fn open_writer(path: &Path) -> Result<Connection, OpenErrorKind> {
    // The file holds clients' ids, and SQLite would create it readable by everybody. One that exists
    // is not opened here, since closing it would drop this process's SQLite locks on it.
    if !path.exists() {
        open_private(path)?;
    }
    let mut db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    if read_pragma(&db, "schema_version")? == 0 {
        let transaction = db.transaction()?;
        transaction.execute_batch(include_str!("schema.sql"))?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", FORMAT_VERSION)?;
        transaction.commit()?;
    }
    check_format(&db)?;
    db.execute_batch(WRITER_PRAGMAS)?;
    Ok(db)
}

/// Opens a connection that reads one snapshot.
pub(super) fn open_reader(path: &Path) -> Result<Connection, OpenErrorKind> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let db = Connection::open_with_flags(path, flags)?;
    db.execute_batch("BEGIN")?;
    check_format(&db)?;
    Ok(db)
}

/// Renames a damaged file, so that a new history can start.
pub(super) fn set_aside(path: &Path) -> std::io::Result<()> {
    let damaged = path.with_added_extension("damaged");
    fs::rename(path, &damaged)?;
    for suffix in ["-wal", "-shm"] {
        let mut name = path.as_os_str().to_owned();
        name.push(suffix);
        let _ = fs::remove_file(name);
    }
    tracing::error!(
        "the history of traffic was damaged, and starts anew; the old file is {}",
        damaged.display()
    );
    Ok(())
}

/// The bytes in use. SQLite reuses the rest of the file before it grows.
pub(super) fn used_bytes(db: &Connection) -> rusqlite::Result<i64> {
    let pages = read_pragma(db, "page_count")? - read_pragma(db, "freelist_count")?;
    Ok(i64::from(pages) * i64::from(read_pragma(db, "page_size")?))
}

fn check_format(db: &Connection) -> Result<(), OpenErrorKind> {
    if read_pragma(db, "application_id")? != APPLICATION_ID {
        return Err(OpenErrorKind::OtherProgram);
    }
    if read_pragma(db, "user_version")? != FORMAT_VERSION {
        return Err(OpenErrorKind::NewerFormat);
    }
    Ok(())
}
