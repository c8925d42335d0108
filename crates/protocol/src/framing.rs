//! The parts of a RESP request, and the limits on their sizes.

use std::ops::Range;

/// The longest argument.
pub const MAX_ARG_BYTES: usize = 1 << 20;
/// The most arguments in a request, with the command's name.
pub const MAX_ARGS: usize = 1 << 17;
/// The longest request.
pub const MAX_REQUEST_BYTES: usize = 4 << 20;
/// The longest inline command.
pub const MAX_INLINE_BYTES: usize = 64 << 10;

pub(crate) const CRLF: &[u8; 2] = b"\r\n";
/// Stops an endless run of leading zeros.
const MAX_LENGTH_DIGITS: usize = 20;

/// Why a stream cannot be read any further.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProtocolError {
    /// An array's header is malformed, or declares too many elements.
    #[error("invalid multibulk length (at most {MAX_ARGS} arguments)")]
    ArrayLength,
    /// A bulk string's header is malformed, or declares too many bytes.
    #[error("invalid bulk length (at most {MAX_ARG_BYTES} bytes)")]
    BulkLength,
    /// An element is not a bulk string.
    #[error("expected '$', got '{}'", .0.escape_ascii())]
    NotBulk(u8),
    /// A bulk string is longer than it declared.
    #[error("bulk string is not followed by CRLF")]
    BulkEnd,
    /// The request is too long.
    #[error("too big request (at most {0} bytes)")]
    RequestSize(usize),
    /// The inline command is too long.
    #[error("too big inline request (at most {0} bytes)")]
    InlineSize(usize),
    /// The inline command's quotes do not close, or are not followed by a space.
    #[error("unbalanced quotes in request")]
    Quotes,
}

/// `Ok(None)` means that more bytes are needed.
pub(crate) type Scanned<T> = Result<Option<T>, ProtocolError>;

/// The first line of an array or a bulk string.
pub(crate) struct Header {
    /// How many elements or bytes it declares.
    pub(crate) len: usize,
    /// Where the line ends, after its CRLF.
    pub(crate) end: usize,
}

/// Reads a header's digits and CRLF from `start`. A faulty header gives `error`.
///
/// `max_len` must be at least 99.
#[inline(always)]
pub(crate) fn scan_header(
    input: &[u8],
    start: usize,
    max_len: usize,
    error: ProtocolError,
) -> Scanned<Header> {
    let value = |digit: u8| usize::from(digit - b'0');
    // Nearly every length has one or two digits.
    match input[start..] {
        [ones @ b'0'..=b'9', b'\r', b'\n', ..] => Ok(Some(Header {
            len: value(ones),
            end: start + 1 + CRLF.len(),
        })),
        [tens @ b'0'..=b'9', ones @ b'0'..=b'9', b'\r', b'\n', ..] => Ok(Some(Header {
            len: value(tens) * 10 + value(ones),
            end: start + 2 + CRLF.len(),
        })),
        _ => scan_any_header(input, start, max_len, error),
    }
}

fn scan_any_header(
    input: &[u8],
    start: usize,
    max_len: usize,
    error: ProtocolError,
) -> Scanned<Header> {
    let mut len = 0;
    let mut end = start;
    while let Some(digit @ b'0'..=b'9') = input.get(end) {
        len = len * 10 + usize::from(digit - b'0');
        end += 1;
        if len > max_len || end - start > MAX_LENGTH_DIGITS {
            return Err(error);
        }
    }
    match &input[end..] {
        [b'\r', b'\n', ..] if end > start => Ok(Some(Header {
            len,
            end: end + CRLF.len(),
        })),
        [] | [b'\r'] => Ok(None),
        _ => Err(error),
    }
}

/// Reads the bulk string at `start`, and returns where its contents lie.
/// The string must end within the first `max_bytes` of `input`.
#[inline(always)]
pub(crate) fn scan_bulk(input: &[u8], start: usize, max_bytes: usize) -> Scanned<Range<usize>> {
    match input.get(start) {
        Some(b'$') => {}
        Some(other) => return Err(ProtocolError::NotBulk(*other)),
        None => return Ok(None),
    }
    let header = scan_header(input, start + 1, MAX_ARG_BYTES, ProtocolError::BulkLength)?;
    let Some(header) = header else {
        return Ok(None);
    };
    let contents = header.end..header.end + header.len;
    let end = contents.end + CRLF.len();
    if end > max_bytes {
        return Err(ProtocolError::RequestSize(max_bytes));
    }
    match input.get(contents.end..end) {
        Some(b"\r\n") => Ok(Some(contents)),
        Some(_) => Err(ProtocolError::BulkEnd),
        None => Ok(None),
    }
}
