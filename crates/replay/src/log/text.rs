//! Takes words and quoted fields off the start of a line.

use std::borrow::Cow;

use memchr::{memchr, memchr2};

pub(super) fn take_word<'a>(text: &mut &'a [u8]) -> &'a [u8] {
    let trimmed = text.trim_ascii_start();
    let end = memchr(b' ', trimmed).unwrap_or(trimmed.len());
    *text = &trimmed[end..];
    &trimmed[..end]
}

/// The next field in quotes, with its escapes.
pub(super) fn take_quoted<'a>(text: &mut &'a [u8]) -> Option<&'a [u8]> {
    let inside = &text[memchr(b'"', text)? + 1..];
    let mut end = 0;
    loop {
        end += memchr2(b'"', b'\\', inside.get(end..)?)?;
        if inside[end] == b'"' {
            *text = &inside[end + 1..];
            return Some(&inside[..end]);
        }
        // A backslash, and the byte that it escapes.
        end += 2;
    }
}

/// Undoes `\"`, `\\` and `\xHH`.
pub(super) fn unescape(mut field: &[u8]) -> Cow<'_, [u8]> {
    if !field.contains(&b'\\') {
        return field.into();
    }
    let mut plain = Vec::with_capacity(field.len());
    loop {
        let (byte, len) = match field {
            [b'\\', b'x', _, _, ..] if let Some(byte) = parse_hex(&field[2..4]) => (byte, 4),
            [b'\\', byte @ (b'"' | b'\\'), ..] => (*byte, 2),
            [byte, ..] => (*byte, 1),
            [] => return plain.into(),
        };
        plain.push(byte);
        field = &field[len..];
    }
}

fn parse_hex(digits: &[u8]) -> Option<u8> {
    u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

pub(super) fn parse_number(field: &[u8]) -> Option<f64> {
    let number: f64 = str::from_utf8(field).ok()?.parse().ok()?;
    number.is_finite().then_some(number)
}
