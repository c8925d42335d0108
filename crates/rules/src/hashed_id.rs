//! The id of a client whose name is a secret: the start of the name, and the client's hash.

use crate::client_id::ClientId;
use crate::key::{SHOWN_SECRET_BYTES, shown_prefix};

const HASH_DIGITS: usize = 32;

/// An id that hides a client's name, such as `ke+9f2c…`.
pub(crate) fn format_hashed_id(value: &[u8], id: ClientId) -> String {
    let prefix = String::from_utf8_lossy(shown_prefix(value));
    let prefix = prefix.replace(char::is_control, "\u{fffd}");
    format!("{prefix}+{:032x}", u128::from_be_bytes(id.0))
}

/// The prefix and the hash of such an id.
pub(crate) fn parse_hashed_id(id: &str) -> Option<(&str, ClientId)> {
    let (prefix, digits) = id.trim().rsplit_once('+')?;
    let is_digit = |byte: u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    if digits.len() != HASH_DIGITS
        || !digits.bytes().all(is_digit)
        || prefix.chars().count() > SHOWN_SECRET_BYTES
    {
        return None;
    }
    let hash = u128::from_str_radix(digits, 16).ok()?;
    Some((prefix, ClientId(hash.to_be_bytes())))
}
