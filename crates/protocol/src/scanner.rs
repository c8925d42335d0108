//! Finds the requests in a stream of bytes.
//!
//! A request is a flat array of bulk strings, or an inline command. The scanner notes where the
//! arguments lie and copies nothing. It never allocates for a declared length. A request that
//! arrives in pieces is not scanned again for each piece.

use std::ops::Range;

use crate::args::Args;
use crate::framing::{
    CRLF, MAX_ARGS, MAX_INLINE_BYTES, ProtocolError, Scanned, scan_bulk, scan_header,
};
use crate::inline;

/// The room that [`Scanner::shrink`] keeps.
const KEPT_SPANS: usize = 64;
const KEPT_INLINE_BYTES: usize = 1024;

/// Scans one stream, a request at a time.
#[derive(Debug, Default)]
pub struct Scanner {
    spans: Vec<Range<usize>>,
    /// An inline command's arguments, without their quotes and escapes.
    unquoted: Vec<u8>,
    /// How much of an unfinished request has been checked.
    checked_bytes: usize,
    /// How many of its arguments lie beyond that.
    unchecked_args: usize,
}

impl Scanner {
    /// Reads the request at the start of `input`, and returns its arguments and its length in bytes.
    ///
    /// After `None`, call again with the same bytes and more. `max_bytes` bounds the request.
    #[inline]
    pub fn scan<'a>(&'a mut self, input: &'a [u8], max_bytes: usize) -> Scanned<(Args<'a>, usize)> {
        self.spans.clear();
        let (len, bytes) = match input.first() {
            Some(b'*') => (self.scan_array(input, max_bytes)?, input),
            Some(_) => (self.scan_inline(input, max_bytes)?, &self.unquoted[..]),
            None => return Ok(None),
        };
        let args = Args {
            bytes,
            spans: &self.spans,
        };
        Ok(len.map(|len| (args, len)))
    }

    /// Whether the last scan stopped inside a request, which the next scan must start with.
    #[inline]
    pub fn is_mid_request(&self) -> bool {
        self.checked_bytes > 0
    }

    /// Frees the memory that an unusually large request took.
    pub fn shrink(&mut self) {
        self.spans.clear();
        self.spans.shrink_to(KEPT_SPANS);
        self.unquoted.clear();
        self.unquoted.shrink_to(KEPT_INLINE_BYTES);
    }

    /// Fills `spans`, and returns the request's length.
    #[inline(always)]
    fn scan_array(&mut self, input: &[u8], max_bytes: usize) -> Scanned<usize> {
        if self.is_mid_request() && !self.resume_array(input, max_bytes)? {
            return Ok(None);
        }
        let is_negative = input.get(1) == Some(&b'-');
        let digits_start = if is_negative { 2 } else { 1 };
        let header = scan_header(input, digits_start, MAX_ARGS, ProtocolError::ArrayLength)?;
        let Some(header) = header else {
            return Ok(None);
        };
        // Redis takes an array of negative length for an empty one.
        let mut args_left = if is_negative { 0 } else { header.len };
        let mut end = header.end;
        while args_left > 0 {
            let Some(span) = scan_bulk(input, end, max_bytes)? else {
                self.checked_bytes = end;
                self.unchecked_args = args_left;
                return Ok(None);
            };
            end = span.end + CRLF.len();
            self.spans.push(span);
            args_left -= 1;
        }
        Ok(Some(end))
    }

    /// Checks more of an unfinished array, and returns whether it is now whole.
    #[cold]
    fn resume_array(&mut self, input: &[u8], max_bytes: usize) -> Result<bool, ProtocolError> {
        while self.unchecked_args > 0 {
            let Some(span) = scan_bulk(input, self.checked_bytes, max_bytes)? else {
                return Ok(false);
            };
            self.checked_bytes = span.end + CRLF.len();
            self.unchecked_args -= 1;
        }
        self.checked_bytes = 0;
        Ok(true)
    }

    /// Fills `unquoted` and `spans`, and returns the request's length.
    fn scan_inline(&mut self, input: &[u8], max_bytes: usize) -> Scanned<usize> {
        let max_bytes = max_bytes.min(MAX_INLINE_BYTES);
        let input = &input[..input.len().min(max_bytes)];
        let Some(offset) = memchr::memchr(b'\n', &input[self.checked_bytes..]) else {
            self.checked_bytes = input.len();
            if input.len() == max_bytes {
                return Err(ProtocolError::InlineSize(max_bytes));
            }
            return Ok(None);
        };
        let line = &input[..self.checked_bytes + offset];
        self.checked_bytes = 0;
        inline::split(line, &mut self.unquoted, &mut self.spans)?;
        Ok(Some(line.len() + 1))
    }
}
