//! Parses single values of a rules file, and gives errors their position.

use std::fmt::Display;

use toml::Spanned;

use super::syntax::{List, Text};
use crate::error::{RulesError, excerpt};

const MAX_LIST_LEN: usize = 1024;
/// Serde's messages quote a value whole, however long it is.
const MAX_CAUSE_BYTES: usize = 2000;

/// An error at a byte offset of the file. [`CompileError::locate`] finds its line and column.
pub(super) struct CompileError {
    offset: usize,
    cause: String,
}

impl CompileError {
    pub(super) fn at<T>(value: &Spanned<T>, cause: impl Display) -> CompileError {
        CompileError::at_offset(value.span().start, cause)
    }

    pub(super) fn at_offset(offset: usize, cause: impl Display) -> CompileError {
        CompileError {
            offset,
            cause: cause.to_string(),
        }
    }

    /// An error in the file as a whole.
    pub(super) fn at_start(cause: impl Display) -> CompileError {
        CompileError::at_offset(0, cause)
    }

    /// An error whose message starts by quoting the bad value.
    pub(super) fn quoting(text: &Text, cause: impl Display) -> CompileError {
        let quoted = excerpt(text.get_ref());
        CompileError::at(text, format_args!("{quoted:?}: {cause}"))
    }

    pub(super) fn locate(self, file_text: &str) -> RulesError {
        let before = &file_text[..file_text.floor_char_boundary(self.offset)];
        let start_of_line = before.rsplit('\n').next().unwrap_or_default();
        let cause = &self.cause[..self.cause.floor_char_boundary(MAX_CAUSE_BYTES)];
        RulesError {
            line: before.matches('\n').count() + 1,
            column: start_of_line.chars().count() + 1,
            cause: cause.trim().replace(char::is_control, " "),
        }
    }
}

/// Takes only the message. The `toml` crate's full report quotes the line, which may hold an API key.
impl From<toml::de::Error> for CompileError {
    fn from(error: toml::de::Error) -> CompileError {
        CompileError::at_offset(error.span().unwrap_or_default().start, error.message())
    }
}

/// Parses a string, without the white space around it.
pub(super) fn parse_value<T, E: Display>(
    text: &Text,
    parse: impl FnOnce(&str) -> Result<T, E>,
) -> Result<T, CompileError> {
    parse(text.get_ref().trim()).map_err(|cause| CompileError::quoting(text, cause))
}

/// Parses a string that may be left out.
pub(super) fn parse_optional<T, E: Display>(
    text: &Option<Text>,
    parse: impl FnOnce(&str) -> Result<T, E>,
) -> Result<Option<T>, CompileError> {
    match text {
        Some(text) => Ok(Some(parse_value(text, parse)?)),
        None => Ok(None),
    }
}

pub(super) fn parse_each<T, E: Display>(
    texts: &[Text],
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<Vec<T>, CompileError> {
    texts.iter().map(|text| parse_value(text, &parse)).collect()
}

/// Parses a list such as `methods`. The result is empty only if the list is left out: a list that is
/// written as `[]` would match nothing, so it is refused.
pub(super) fn parse_optional_list<T, E: Display>(
    list: &Option<List>,
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<Vec<T>, CompileError> {
    let Some(list) = list else {
        return Ok(Vec::new());
    };
    let texts = list.get_ref();
    if texts.is_empty() || texts.len() > MAX_LIST_LEN {
        let cause = format!("this list must have 1 to {MAX_LIST_LEN} entries, or be left out");
        return Err(CompileError::at(list, cause));
    }
    parse_each(texts, parse)
}
