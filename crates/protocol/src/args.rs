//! A request's arguments, borrowed from the bytes that were scanned.

use std::ops::{Index, Range};

/// The arguments of one request.
#[derive(Clone, Copy, Debug)]
pub struct Args<'a> {
    /// The request as it was sent. For an inline command, its unquoted arguments end to end.
    pub(crate) bytes: &'a [u8],
    /// Where each argument lies in `bytes`.
    pub(crate) spans: &'a [Range<usize>],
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

    /// The arguments after the first `count`.
    #[inline]
    pub fn skip(self, count: usize) -> Args<'a> {
        Args {
            bytes: self.bytes,
            spans: self.spans.get(count..).unwrap_or_default(),
        }
    }

    /// Each argument.
    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = &'a [u8]> + Clone {
        self.spans.iter().map(|span| &self.bytes[span.clone()])
    }
}

impl Index<usize> for Args<'_> {
    type Output = [u8];

    #[inline]
    fn index(&self, index: usize) -> &[u8] {
        &self.bytes[self.spans[index].clone()]
    }
}
