//! Finds the requests in a stream of bytes.
//!
//! A request is a flat array of bulk strings, or an inline command. The scanner notes where the
//! arguments lie and copies nothing. It never trusts a declared length with memory, and a request
//! that arrives in pieces is not scanned again for each piece.

use std::ops::Range;

use crate::inline;

/// The longest argument.
pub const MAX_ARG_BYTES: usize = 1 << 20;
/// The most arguments in a request, with the command's name.
pub const MAX_ARGS: usize = 1 << 17;
/// The longest request.
pub const MAX_REQUEST_BYTES: usize = 4 << 20;
/// The longest inline command.
pub const MAX_INLINE_BYTES: usize = 64 << 10;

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

/// The arguments of one request.
#[derive(Clone, Copy, Debug)]
pub struct Args<'a> {
    bytes: &'a [u8],
    spans: &'a [Range<usize>],
}

impl<'a> Args<'a> {
    /// How many there are.
    #[inline]
    pub fn len(self) -> usize {
        self.spans.len()
    }

    /// Whether there are none, as for a blank line.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.spans.is_empty()
    }

    /// The argument at `index`.
    #[inline]
    pub fn get(self, index: usize) -> Option<&'a [u8]> {
        self.spans.get(index).map(|span| &self.bytes[span.clone()])
    }

    /// The arguments from `index` on.
    #[inline]
    pub fn from(self, index: usize) -> Args<'a> {
        Args {
            bytes: self.bytes,
            spans: self.spans.get(index..).unwrap_or_default(),
        }
    }

    /// The frame's bytes before and after its second bulk string.
    #[inline]
    pub(crate) fn around_second(self) -> Option<(&'a [u8], &'a [u8])> {
        // An inline command's arguments start at 0, where an array has its header.
        let [first @ Range { start: 1.., .. }, second, ..] = self.spans else {
            return None;
        };
        Some((
            &self.bytes[..first.end + 2],
            &self.bytes[second.end + 2..self.spans.last()?.end + 2],
        ))
    }

    /// Each argument.
    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = &'a [u8]> + Clone {
        self.spans.iter().map(|span| &self.bytes[span.clone()])
    }
}

impl std::ops::Index<usize> for Args<'_> {
    type Output = [u8];

    #[inline]
    fn index(&self, index: usize) -> &[u8] {
        &self.bytes[self.spans[index].clone()]
    }
}

/// Scans one stream, a request at a time.
#[derive(Debug, Default)]
pub struct Scanner {
    spans: Vec<Range<usize>>,
    /// An inline command's arguments, without their quotes and escapes.
    unquoted: Vec<u8>,
    /// How much of an unfinished request has been checked.
    checked: usize,
    /// How many of its arguments lie beyond that.
    unchecked_args: usize,
}

/// `None` means that more bytes are needed.
type Scanned<T> = Result<Option<T>, ProtocolError>;

/// Reads digits and CRLF from `at`, and gives the number and where the line ends.
#[inline(always)]
fn length(input: &[u8], at: usize, most: usize, error: ProtocolError) -> Scanned<(usize, usize)> {
    let (mut number, mut end) = (0, at);
    while let Some(digit @ b'0'..=b'9') = input.get(end) {
        number = number * 10 + usize::from(digit - b'0');
        end += 1;
        if number > most || end - at > 20 {
            return Err(error);
        }
    }
    match &input[end..] {
        [b'\r', b'\n', ..] if end > at => Ok(Some((number, end + 2))),
        [] | [b'\r'] => Ok(None),
        _ => Err(error),
    }
}

/// Reads the bulk string at `at`, and gives where its contents lie.
#[inline(always)]
pub(crate) fn bulk(input: &[u8], at: usize, max_bytes: usize) -> Scanned<Range<usize>> {
    match input.get(at) {
        Some(b'$') => {}
        Some(other) => return Err(ProtocolError::NotBulk(*other)),
        None => return Ok(None),
    }
    let Some((len, start)) = length(input, at + 1, MAX_ARG_BYTES, ProtocolError::BulkLength)?
    else {
        return Ok(None);
    };
    let end = start + len;
    if end + 2 > max_bytes {
        return Err(ProtocolError::RequestSize(max_bytes));
    }
    match input.get(end..end + 2) {
        Some(b"\r\n") => Ok(Some(start..end)),
        Some(_) => Err(ProtocolError::BulkEnd),
        None => Ok(None),
    }
}

impl Scanner {
    /// Reads the request at the start of `input`, and gives its arguments and its length in bytes.
    ///
    /// After `None`, call again with the same bytes and more. `max_bytes` bounds the request.
    #[inline]
    pub fn scan<'a>(&'a mut self, input: &'a [u8], max_bytes: usize) -> Scanned<(Args<'a>, usize)> {
        self.spans.clear();
        let (end, bytes) = match input.first() {
            Some(b'*') => (self.array(input, max_bytes)?, input),
            Some(_) => (
                self.line(input, max_bytes.min(MAX_INLINE_BYTES))?,
                &self.unquoted[..],
            ),
            None => (None, input),
        };
        Ok(end.map(|end| {
            (
                Args {
                    bytes,
                    spans: &self.spans,
                },
                end,
            )
        }))
    }

    /// Whether the last scan stopped inside a request, which the next must start with.
    #[inline]
    pub fn is_midway(&self) -> bool {
        self.checked > 0
    }

    /// Gives back the memory that an unusually large request took.
    pub fn shrink(&mut self) {
        self.spans.clear();
        self.spans.shrink_to(64);
        self.unquoted.clear();
        self.unquoted.shrink_to(1024);
    }

    #[inline(always)]
    fn array(&mut self, input: &[u8], max_bytes: usize) -> Scanned<usize> {
        if self.checked > 0 && !self.resume(input, max_bytes)? {
            return Ok(None);
        }
        let negative = input.get(1) == Some(&b'-');
        let header = length(
            input,
            1 + usize::from(negative),
            MAX_ARGS,
            ProtocolError::ArrayLength,
        )?;
        let Some((count, mut at)) = header else {
            return Ok(None);
        };
        for left in (1..=if negative { 0 } else { count }).rev() {
            let Some(span) = bulk(input, at, max_bytes)? else {
                (self.checked, self.unchecked_args) = (at, left);
                return Ok(None);
            };
            at = span.end + 2;
            self.spans.push(span);
        }
        Ok(Some(at))
    }

    /// Checks more of an unfinished array, and says whether it is now whole.
    #[cold]
    fn resume(&mut self, input: &[u8], max_bytes: usize) -> Result<bool, ProtocolError> {
        while self.unchecked_args > 0 {
            let Some(span) = bulk(input, self.checked, max_bytes)? else {
                return Ok(false);
            };
            (self.checked, self.unchecked_args) = (span.end + 2, self.unchecked_args - 1);
        }
        self.checked = 0;
        Ok(true)
    }

    fn line(&mut self, input: &[u8], max_bytes: usize) -> Scanned<usize> {
        let window = &input[..input.len().min(max_bytes)];
        let Some(offset) = memchr::memchr(b'\n', &window[self.checked..]) else {
            self.checked = window.len();
            return if window.len() == max_bytes {
                Err(ProtocolError::InlineSize(max_bytes))
            } else {
                Ok(None)
            };
        };
        let end = std::mem::take(&mut self.checked) + offset;
        inline::split(&input[..end], &mut self.unquoted, &mut self.spans)
            .ok_or(ProtocolError::Quotes)?;
        Ok(Some(end + 1))
    }
}
