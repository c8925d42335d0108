//! Splits CSV text into rows and cells.

use csv::{ReaderBuilder, StringRecord, Trim};

pub(super) struct Row {
    /// The byte at which the previous row ended. `line_at` turns it into a line number.
    pub(super) offset: usize,
    pub(super) cells: StringRecord,
}

impl Row {
    /// The text in a column, which is empty if the row is too short to have the column.
    pub(super) fn cell(&self, column: usize) -> &str {
        unquote(self.cells.get(column).unwrap_or_default())
    }
}

/// The rows that have something in them.
pub(super) fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let reader = ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .delimiter(separator)
        .from_reader(text.as_bytes());
    reader
        .into_records()
        // No read can fail: the text is in memory, and rows may have any length.
        .flatten()
        .filter(|cells| cells.iter().any(|cell| !cell.is_empty()))
        .map(|cells| Row {
            offset: cells.position().map_or(0, |start| start.byte() as usize),
            cells,
        })
}

/// The CSV reader leaves quotes in a cell if a space comes before them, as in `a, "b"`.
pub(super) fn unquote(cell: &str) -> &str {
    cell.strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
        .unwrap_or(cell)
}
