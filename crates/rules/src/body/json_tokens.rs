//! Splits JSON into tokens, and accepts what lenient backends do: `NaN`, comments, single quotes,
//! bare keys, control characters and bad UTF-8. A strict parser would miss a field that they find.

use std::borrow::Cow;

use memchr::{memchr2, memmem};

use super::without_bom;

#[derive(Clone, Copy)]
pub(super) enum Token<'a> {
    /// One of `{}[]:,`.
    Punctuation(u8),
    /// A string, without its quotes and with its escapes.
    Quoted(&'a [u8]),
    /// A number, or a word such as `true`.
    Bare(&'a [u8]),
}

/// The tokens of a text. They end early at a string or a comment that is not closed.
pub(super) struct Tokens<'a> {
    pub(super) rest: &'a [u8],
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        loop {
            self.rest = self.rest.trim_ascii_start();
            match self.rest {
                [] => return None,
                [b'/', b'*', rest @ ..] => self.rest = &rest[memmem::find(rest, b"*/")? + 2..],
                [b'/', b'/', rest @ ..] => self.rest = &rest[memchr2(b'\n', b'\r', rest)?..],
                [byte @ (b'{' | b'}' | b'[' | b']' | b':' | b','), rest @ ..] => {
                    self.rest = rest;
                    return Some(Token::Punctuation(*byte));
                }
                [quote @ (b'"' | b'\''), rest @ ..] => {
                    let len = quoted_len(rest, *quote)?;
                    self.rest = &rest[len + 1..];
                    return Some(Token::Quoted(&rest[..len]));
                }
                [_, rest @ ..] => {
                    let ends_word = |byte: &u8| b"{}[]:,/\"' \t\r\n".contains(byte);
                    let len = 1 + rest.iter().position(ends_word).unwrap_or(rest.len());
                    let (word, rest) = self.rest.split_at(len);
                    self.rest = rest;
                    return Some(Token::Bare(word));
                }
            }
        }
    }
}

fn quoted_len(text: &[u8], quote: u8) -> Option<usize> {
    let mut len = 0;
    loop {
        len += memchr2(quote, b'\\', text.get(len..)?)?;
        if text[len] == quote {
            return Some(len);
        }
        len += 2;
    }
}

/// The text of a [`Token::Quoted`].
pub(super) fn unescape(quoted: &[u8]) -> Cow<'_, [u8]> {
    if !quoted.contains(&b'\\') {
        return Cow::Borrowed(quoted);
    }
    let mut text = Vec::with_capacity(quoted.len());
    let mut rest = quoted;
    loop {
        let mut units = Vec::new();
        while let Some(unit) = unicode_escape(rest) {
            units.push(unit);
            rest = &rest[r"\u0000".len()..];
        }
        if !units.is_empty() {
            text.extend(String::from_utf16_lossy(&units).as_bytes());
        }
        let (byte, after) = match rest {
            [] => return Cow::Owned(text),
            [b'\\', b'b', after @ ..] => (0x08, after),
            [b'\\', b'f', after @ ..] => (0x0c, after),
            [b'\\', b'n', after @ ..] => (b'\n', after),
            [b'\\', b'r', after @ ..] => (b'\r', after),
            [b'\\', b't', after @ ..] => (b'\t', after),
            [b'\\', byte, after @ ..] | [byte, after @ ..] => (*byte, after),
        };
        text.push(byte);
        rest = after;
    }
}

fn unicode_escape(text: &[u8]) -> Option<u16> {
    let digits = text.strip_prefix(br"\u")?.get(..4)?;
    u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

/// Converts UTF-16 and UTF-32, which Python and Jackson recognise by their first bytes.
pub(super) fn to_utf8(body: &[u8]) -> Cow<'_, [u8]> {
    let text = match body {
        [0, 0, ..] => from_utf32(body, u32::from_be_bytes),
        [_, 0, 0, 0, ..] | [0xff, 0xfe, 0, 0, ..] => from_utf32(body, u32::from_le_bytes),
        [0, ..] | [0xfe, 0xff, ..] => from_utf16(body, u16::from_be_bytes),
        [_, 0, ..] | [0xff, 0xfe, ..] => from_utf16(body, u16::from_le_bytes),
        _ => return Cow::Borrowed(without_bom(body)),
    };
    Cow::Owned(without_bom(text.as_bytes()).to_vec())
}

fn from_utf16(body: &[u8], read_unit: fn([u8; 2]) -> u16) -> String {
    let units = body.as_chunks().0.iter().copied().map(read_unit);
    char::decode_utf16(units)
        .map(|decoded| decoded.unwrap_or(char::REPLACEMENT_CHARACTER))
        .collect()
}

fn from_utf32(body: &[u8], read_unit: fn([u8; 4]) -> u32) -> String {
    let units = body.as_chunks().0.iter().copied().map(read_unit);
    units
        .map(|unit| char::from_u32(unit).unwrap_or(char::REPLACEMENT_CHARACTER))
        .collect()
}
