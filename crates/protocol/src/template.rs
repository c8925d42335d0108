//! Recognises a request that differs from an earlier one only in its key.
//!
//! A pipeline often applies one limit to many clients. Comparing bytes is several times cheaper
//! than scanning and parsing them again.

use tollgate_core::{MAX_KEY_BYTES, same_bytes};

use crate::args::Args;
use crate::framing::{CRLF, scan_bulk};

/// It bounds the memory of a table of templates. Sixteen limits with short names fit.
const MAX_TEMPLATE_BYTES: usize = 2048;

/// The bytes of a request, with a gap for its key.
#[derive(Debug, Default)]
pub struct RequestTemplate {
    /// Empty when there is no template.
    before_key: Vec<u8>,
    after_key: Vec<u8>,
}

/// A request that fits a template.
#[derive(Debug, PartialEq, Eq)]
pub struct TemplateMatch<'a> {
    /// The request's key.
    pub key: &'a [u8],
    /// The request's length in bytes.
    pub len: usize,
}

impl RequestTemplate {
    /// Makes this the template of a request. It is empty if the request is inline, or very long.
    #[inline]
    pub fn set(&mut self, args: Args) {
        self.clear();
        let [name, key, rest @ ..] = args.spans else {
            return;
        };
        // An array has its header before the name.
        let is_inline = name.start == 0;
        if is_inline {
            return;
        }
        let last = rest.last().unwrap_or(key);
        let before_key = &args.bytes[..name.end + CRLF.len()];
        let after_key = &args.bytes[key.end + CRLF.len()..last.end + CRLF.len()];
        if before_key.len() + after_key.len() <= MAX_TEMPLATE_BYTES {
            self.before_key.extend_from_slice(before_key);
            self.after_key.extend_from_slice(after_key);
        }
    }

    /// Whether nothing matches it.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.before_key.is_empty()
    }

    /// The bytes before its key, and those after.
    pub(crate) fn parts(&self) -> (&[u8], &[u8]) {
        (&self.before_key, &self.after_key)
    }

    /// Makes nothing match.
    #[inline]
    pub fn clear(&mut self) {
        self.before_key.clear();
        self.after_key.clear();
    }

    /// The request at the start of `input`, if it is whole and fits the template.
    #[inline]
    pub fn match_start<'a>(&self, input: &'a [u8]) -> Option<TemplateMatch<'a>> {
        if self.is_empty() {
            return None;
        }
        let before_key = input.get(..self.before_key.len())?;
        if !same_bytes(before_key, &self.before_key) {
            return None;
        }
        let Ok(Some(key)) = scan_bulk(input, before_key.len(), usize::MAX) else {
            return None;
        };
        if key.len() > MAX_KEY_BYTES {
            return None;
        }
        let key_end = key.end + CRLF.len();
        let after_key = input[key_end..].get(..self.after_key.len())?;
        if !same_bytes(after_key, &self.after_key) {
            return None;
        }
        Some(TemplateMatch {
            key: &input[key],
            len: key_end + after_key.len(),
        })
    }
}
