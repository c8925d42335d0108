//! Checks the names that a rules file uses.

use http::HeaderName;
use tollgate_core::MAX_NAME_BYTES;

use crate::error::InvalidName;

/// The name of a rule, a tier or an account.
pub(crate) fn parse_name(text: &str) -> Result<String, InvalidName> {
    if text.is_empty() || text.len() > MAX_NAME_BYTES || text.contains(char::is_control) {
        return Err(InvalidName);
    }
    Ok(text.to_owned())
}

pub(crate) fn parse_header_name(text: &str) -> Result<HeaderName, &'static str> {
    text.parse().map_err(|_| "expected the name of a header")
}

/// Whether `text` can name a method or a path parameter.
pub(crate) fn is_word(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    !text.is_empty() && text.bytes().all(is_allowed)
}
