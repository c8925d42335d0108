//! Splits CSV text into rows and cells.

use std::io::{self, Read, Take};

use csv::{Reader, ReaderBuilder, StringRecord};

use super::error::{ImportError, MAX_ROW_BYTES, RowError};

#[derive(Default)]
pub(super) struct Row {
    /// The byte at which the previous row ended. `line_at` turns it into a line number.
    pub(super) offset: u64,
    record: StringRecord,
}

impl Row {
    pub(super) fn width(&self) -> usize {
        self.record.len()
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = &str> {
        self.record.iter().map(str::trim)
    }

    /// The text in a column, which is empty if the row is too short to have the column.
    pub(super) fn cell(&self, column: usize) -> &str {
        unquote(self.record.get(column).unwrap_or_default().trim())
    }
}

/// Reads one row at a time, of a bounded size.
pub(super) struct Rows<R> {
    reader: Reader<Take<R>>,
    row: Row,
}

impl<R: Read> Rows<R> {
    pub(super) fn new(text: R, separator: u8) -> Rows<R> {
        let reader = ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(separator)
            .from_reader(text.take(0));
        Rows {
            reader,
            row: Row::default(),
        }
    }

    /// The next row that has something in it.
    pub(super) fn next_row(&mut self) -> Result<Option<&Row>, ImportError> {
        loop {
            self.row.offset = self.reader.position().byte();
            // The reader would hold a row of any size. This shows it an end of file past the limit.
            self.reader.get_mut().set_limit(2 * MAX_ROW_BYTES);
            let result = self.reader.read_record(&mut self.row.record);
            if self.reader.position().byte() - self.row.offset > MAX_ROW_BYTES {
                return Err(RowError::TooLong.at(self.row.offset));
            }
            if !result.map_err(io::Error::from)? {
                return Ok(None);
            }
            if self.row.cells().any(|cell| !cell.is_empty()) {
                return Ok(Some(&self.row));
            }
        }
    }
}

/// The CSV reader leaves quotes in a cell if a space comes before them, as in `a, "b"`.
pub(super) fn unquote(cell: &str) -> &str {
    cell.strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
        .unwrap_or(cell)
}
