//! Splits an inline command into arguments, with Redis's quoting.

use std::ops::Range;

use crate::framing::ProtocolError;

const BELL: u8 = 0x07;
const BACKSPACE: u8 = 0x08;

/// Writes the arguments of `line` to `out`, and where they lie to `spans`.
pub(crate) fn split(
    mut line: &[u8],
    out: &mut Vec<u8>,
    spans: &mut Vec<Range<usize>>,
) -> Result<(), ProtocolError> {
    out.clear();
    loop {
        line = line.trim_ascii_start();
        if line.is_empty() {
            return Ok(());
        }
        let start = out.len();
        line = copy_argument(line, out)?;
        spans.push(start..out.len());
    }
}

/// Copies one argument, and returns the rest of the line. A quote may open in mid-argument.
fn copy_argument<'a>(line: &'a [u8], out: &mut Vec<u8>) -> Result<&'a [u8], ProtocolError> {
    let bare_len = line
        .iter()
        .position(|byte| byte.is_ascii_whitespace() || matches!(byte, b'"' | b'\''))
        .unwrap_or(line.len());
    let (bare, rest) = line.split_at(bare_len);
    out.extend_from_slice(bare);
    match rest {
        [quote @ (b'"' | b'\''), quoted @ ..] => copy_quoted(*quote, quoted, out),
        _ => Ok(rest),
    }
}

/// Copies up to the closing quote, which must end the argument, and returns the rest of the line.
fn copy_quoted<'a>(
    quote: u8,
    mut text: &'a [u8],
    out: &mut Vec<u8>,
) -> Result<&'a [u8], ProtocolError> {
    loop {
        let (byte, rest) = match text {
            [] => return Err(ProtocolError::Quotes),
            [byte, rest @ ..] if *byte == quote => {
                return match rest.first() {
                    Some(next) if !next.is_ascii_whitespace() => Err(ProtocolError::Quotes),
                    _ => Ok(rest),
                };
            }
            [b'\\', escape, rest @ ..] if quote == b'"' => unescape(*escape, rest),
            // This is the only escape between single quotes.
            [b'\\', b'\'', rest @ ..] => (b'\'', rest),
            [byte, rest @ ..] => (*byte, rest),
        };
        out.push(byte);
        text = rest;
    }
}

/// The byte that a backslash and `escape` stand for between double quotes, and the text after it.
fn unescape(escape: u8, rest: &[u8]) -> (u8, &[u8]) {
    if escape == b'x'
        && let [high, low, rest @ ..] = rest
        && let Some(high) = char::from(*high).to_digit(16)
        && let Some(low) = char::from(*low).to_digit(16)
    {
        return ((high * 16 + low) as u8, rest);
    }
    let byte = match escape {
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'b' => BACKSPACE,
        b'a' => BELL,
        other => other,
    };
    (byte, rest)
}
