//! Splits an inline command into arguments, with Redis's quoting.

use std::ops::Range;

/// Writes the arguments of `line` to `out`, and where they lie to `spans`. `None` for bad quotes.
pub(crate) fn split(
    mut line: &[u8],
    out: &mut Vec<u8>,
    spans: &mut Vec<Range<usize>>,
) -> Option<()> {
    out.clear();
    loop {
        line = line.trim_ascii_start();
        if line.is_empty() {
            return Some(());
        }
        let start = out.len();
        line = argument(line, out)?;
        spans.push(start..out.len());
    }
}

/// Copies one argument, and gives the rest of the line.
fn argument<'a>(line: &'a [u8], out: &mut Vec<u8>) -> Option<&'a [u8]> {
    let bare = line
        .iter()
        .position(|b| b.is_ascii_whitespace() || matches!(b, b'"' | b'\''))
        .unwrap_or(line.len());
    out.extend_from_slice(&line[..bare]);
    let [quote @ (b'"' | b'\''), quoted @ ..] = &line[bare..] else {
        return Some(&line[bare..]);
    };
    let hex = |digit: &u8| char::from(*digit).to_digit(16).unwrap_or(0) as u8;
    let mut rest = quoted;
    loop {
        let (byte, after) = match (quote, rest) {
            (_, []) => return None,
            (_, [close, after @ ..]) if close == quote => {
                return after
                    .first()
                    .is_none_or(u8::is_ascii_whitespace)
                    .then_some(after);
            }
            (b'"', [b'\\', b'x', high, low, after @ ..])
                if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() =>
            {
                (hex(high) << 4 | hex(low), after)
            }
            (b'"', [b'\\', b'n', after @ ..]) => (b'\n', after),
            (b'"', [b'\\', b'r', after @ ..]) => (b'\r', after),
            (b'"', [b'\\', b't', after @ ..]) => (b'\t', after),
            (b'"', [b'\\', b'b', after @ ..]) => (8, after),
            (b'"', [b'\\', b'a', after @ ..]) => (7, after),
            (b'"', [b'\\', byte, after @ ..])
            | (_, [b'\\', byte @ b'\'', after @ ..] | [byte, after @ ..]) => (*byte, after),
        };
        out.push(byte);
        rest = after;
    }
}
