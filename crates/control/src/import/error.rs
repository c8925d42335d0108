//! Why a file is not imported. No message shows a client's id.

use std::io;

use crate::entry::{EntryError, MAX_CLIENTS};

pub(super) const MAX_ROW_BYTES: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub(super) enum ImportError {
    /// A row is known by its offset in the text, since only an error needs its line.
    #[error("{cause}")]
    Row { offset: u64, cause: RowError },
    #[error("gives this {what}")]
    Conflict {
        offset: u64,
        earlier_offset: u64,
        what: &'static str,
    },
    #[error("the file has no clients")]
    NoClients,
    #[error("no header in the first 50 rows has {0}")]
    NoColumns(String),
    #[error("cannot keep the import in a temporary file: {0}")]
    Io(#[from] io::Error),
    #[error("cannot sort the import in a temporary file: {0}")]
    Sqlite(#[from] rusqlite::Error),
}

#[derive(Debug, thiserror::Error)]
pub(super) enum RowError {
    #[error("this is not UTF-8: save the file as UTF-8")]
    NotText,
    #[error("this row has more than {MAX_ROW_BYTES} bytes, or a quote is not closed")]
    TooLong,
    #[error("two columns could be the {0}: name one with ?{0}=COLUMN")]
    AmbiguousColumn(&'static str),
    #[error("the header has no column {0:?}")]
    MissingColumn(String),
    #[error("this client is above the header")]
    AboveHeader,
    #[error("there may be {MAX_CLIENTS} clients at most")]
    TooManyClients,
    #[error("this row has more than {}", tollgate_rules::plural(*expected as u64, "column"))]
    TooManyColumns { expected: usize },
    #[error("a quote is not closed")]
    UnclosedQuote,
    #[error("the file ends before this row's tier, so it may have been cut short")]
    CutShort,
    #[error("this row has no tier: to allow that, add ?blank=skip or ?blank=default")]
    NoTier,
    #[error("a spreadsheet has rounded this id: format the column as text")]
    RoundedId,
    /// The first row of a file with no header may be meant as one.
    #[error(
        "{0} (a header must name the columns client and tier, or give ?client=COLUMN&tier=COLUMN)"
    )]
    InFirstRow(Box<RowError>),
    #[error(transparent)]
    Entry(#[from] EntryError),
}

impl RowError {
    pub(super) fn at(self, offset: u64) -> ImportError {
        ImportError::Row {
            offset,
            cause: self,
        }
    }
}
