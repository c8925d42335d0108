//! Recognises a request that differs from an earlier one only in its key.
//!
//! A pipeline often applies one limit to many clients. Comparing bytes is several times cheaper
//! than scanning and parsing them again.

use tollgate_core::{MAX_KEY_BYTES, same_bytes};

use crate::Args;
use crate::scanner::bulk;

/// The bytes of a request before and after its second argument.
#[derive(Debug, Default)]
pub struct Pattern {
    /// Empty when there is no pattern.
    before: Vec<u8>,
    after: Vec<u8>,
}

impl Pattern {
    /// Takes the pattern of a request that has a key. An inline command has none.
    #[inline]
    pub fn learn(&mut self, args: Args) {
        self.before.clear();
        self.after.clear();
        if let Some((before, after)) = args.around_second() {
            self.before.extend_from_slice(before);
            self.after.extend_from_slice(after);
        }
    }

    /// The key and length of the request at the start of `input`, if it is whole and fits the pattern.
    #[inline]
    pub fn find<'a>(&self, input: &'a [u8]) -> Option<(&'a [u8], usize)> {
        if self.before.is_empty() || !same_bytes(input.get(..self.before.len())?, &self.before) {
            return None;
        }
        let key = bulk(input, self.before.len(), usize::MAX).ok()??;
        let rest = key.end + 2;
        (key.len() <= MAX_KEY_BYTES
            && same_bytes(input[rest..].get(..self.after.len())?, &self.after))
        .then(|| (&input[key], rest + self.after.len()))
    }
}
