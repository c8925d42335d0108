//! Decodes an uploaded file, and finds line numbers in it.

use std::borrow::Cow;

use crate::problem::Problem;

pub(crate) const LINE_BREAKS: [char; 2] = ['\r', '\n'];

/// Decodes UTF-8, or UTF-16 if a byte order mark says so.
pub(crate) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Problem> {
    let (text, _encoding, had_errors) = encoding_rs::UTF_8.decode(bytes);
    if had_errors && let Some(offset) = text.find(char::REPLACEMENT_CHARACTER) {
        let cause = "this is not UTF-8: save the file as UTF-8";
        return Err(Problem::at_line(line_at(&text, offset), cause));
    }
    Ok(text)
}

/// The line number of the first character at or after `offset` that is not a line break.
/// A line may end in LF, CR or CRLF.
pub(crate) fn line_at(text: &str, offset: usize) -> usize {
    let rest = text[offset..].trim_start_matches(LINE_BREAKS);
    let before = &text[..text.len() - rest.len()];
    let line_ends = before.matches(LINE_BREAKS).count() - before.matches("\r\n").count();
    line_ends + 1
}
