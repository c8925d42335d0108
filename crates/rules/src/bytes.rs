//! Splits byte strings, as `str` can split text. A request need not be UTF-8.

/// The bytes before and after the first `separator`, if there is one.
pub(crate) fn split_once(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let index = bytes.iter().position(|byte| *byte == separator)?;
    Some((&bytes[..index], &bytes[index + 1..]))
}

/// The bytes before the first `separator`, or all of them if there is none.
pub(crate) fn before(bytes: &[u8], separator: u8) -> &[u8] {
    match split_once(bytes, separator) {
        Some((start, _)) => start,
        None => bytes,
    }
}
