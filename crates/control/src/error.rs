//! Why the service cannot start.

use std::path::PathBuf;

use tollgate_rules::RulesError;

/// The database cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("cannot use {path}: {kind}")]
pub struct OpenError {
    /// The database file.
    pub path: PathBuf,
    /// What is wrong with it.
    pub kind: OpenErrorKind,
}

/// What is wrong with a database file.
#[derive(Debug, thiserror::Error)]
pub enum OpenErrorKind {
    /// Another process holds its lock file.
    #[error("another rules service has it open")]
    InUse,
    /// Its format is newer than this release knows.
    #[error("a later release of Tollgate wrote it")]
    NewerFormat,
    /// It is an SQLite file, but Tollgate did not create it.
    #[error("it is another program's database")]
    OtherProgram,
    /// It, or its lock file, cannot be created or opened.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// SQLite cannot open it.
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    /// The rules in it cannot be read.
    #[error("the database failed: {0}")]
    UnreadableRules(rusqlite::Error),
    /// The rules in it do not compile.
    #[error(transparent)]
    InvalidRules(#[from] RulesError),
}

/// The operating system gave no random numbers to make a token from.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct RandomError(pub(crate) getrandom::Error);
