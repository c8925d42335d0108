//! Decodes an uploaded file, and finds line numbers in it.

use std::borrow::Cow;
use std::io::{self, BufRead};

use crate::problem::Problem;

/// Decodes UTF-8, or UTF-16 if a byte order mark says so.
pub(crate) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Problem> {
    let (text, _encoding, had_errors) = encoding_rs::UTF_8.decode(bytes);
    if had_errors && let Some(offset) = text.find(char::REPLACEMENT_CHARACTER) {
        let line = line_at(text.as_bytes(), offset as u64).map_err(Problem::internal)?;
        let cause = "this is not UTF-8: save the file as UTF-8";
        return Err(Problem::at_line(line, cause));
    }
    Ok(text)
}

/// The line number of the first character at or after `offset` that is not a line break.
/// A line may end in LF, CR or CRLF.
pub(crate) fn line_at(text: impl BufRead, offset: u64) -> io::Result<usize> {
    let mut line = 1;
    let mut previous = 0;
    for (position, byte) in (0..).zip(text.bytes()) {
        let byte = byte?;
        match byte {
            b'\n' if previous == b'\r' => {}
            b'\r' | b'\n' => line += 1,
            _ if position >= offset => break,
            _ => {}
        }
        previous = byte;
    }
    Ok(line)
}
