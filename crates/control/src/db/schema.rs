//! The database's formats, and the migration from each to the next.

use rusqlite::Connection;

use crate::error::OpenErrorKind;
use crate::sqlite::read_pragma;

/// "Toll", in SQLite's header.
const APPLICATION_ID: i32 = 0x546f_6c6c;

const FORMAT_1: &[&str] = &[include_str!("schema/format_1.sql")];
const FORMAT_2: &[&str] = &[
    // What format 2 adds, by topic.
    include_str!("schema/clients.sql"),
    include_str!("schema/overrides.sql"),
    include_str!("schema/blocks.sql"),
    include_str!("schema/audit.sql"),
];
/// The scripts that make each format from the one before. A released format's never change.
const FORMATS: &[&[&str]] = &[FORMAT_1, FORMAT_2];

/// Brings a blank or older database to the latest format, in one transaction.
pub(super) fn migrate(connection: &mut Connection) -> Result<(), OpenErrorKind> {
    let format = read_format(connection)?;
    if format == FORMATS.len() {
        return Ok(());
    }
    let transaction = connection.transaction()?;
    for script in FORMATS[format..].concat() {
        transaction.execute_batch(script)?;
    }
    transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    transaction.pragma_update(None, "user_version", FORMATS.len() as i32)?;
    transaction.commit()?;
    if format > 0 {
        let to = FORMATS.len();
        tracing::info!(from = format, to, "the database has a new format");
    }
    Ok(())
}

/// A blank database has format 0.
fn read_format(connection: &Connection) -> Result<usize, OpenErrorKind> {
    let application_id = read_pragma(connection, "application_id")?;
    let user_version = read_pragma(connection, "user_version")?;
    let schema_version = read_pragma(connection, "schema_version")?;
    if application_id == 0 && user_version == 0 && schema_version == 0 {
        return Ok(0);
    }
    if application_id != APPLICATION_ID {
        return Err(OpenErrorKind::OtherProgram);
    }
    match usize::try_from(user_version) {
        Ok(format) if (1..=FORMATS.len()).contains(&format) => Ok(format),
        Ok(_) | Err(_) => Err(OpenErrorKind::NewerFormat),
    }
}
