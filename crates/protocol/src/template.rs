//! Recognises a request that differs from an earlier one only in its key and its reservation's id.
//!
//! A pipeline often applies one limit to many clients. Comparing bytes is several times cheaper
//! than scanning and parsing them again.

use tollgate_core::{MAX_ID_BYTES, MAX_KEY_BYTES, same_bytes};

use crate::args::Args;
use crate::framing::{CRLF, scan_bulk};
use crate::keyword::id_position;

/// It bounds the memory of a table of templates. Sixteen limits with short names fit.
const MAX_TEMPLATE_BYTES: usize = 2048;

/// The bytes of a request, with a gap for its key and perhaps one for its id.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct RequestTemplate {
    /// Empty when there is no template.
    pub(crate) before_key: Vec<u8>,
    /// Up to the id, or else to the end.
    pub(crate) after_key: Vec<u8>,
    has_id: bool,
    pub(crate) after_id: Vec<u8>,
}

/// A request that fits a template.
#[derive(Debug, PartialEq, Eq)]
pub struct TemplateMatch<'a> {
    /// The request's key.
    pub key: &'a [u8],
    /// Its id, which is empty if it has none.
    pub id: &'a [u8],
    /// The request's length in bytes.
    pub len: usize,
}

impl RequestTemplate {
    /// Makes this the template of a request. It is empty if the request is inline, or very long.
    pub fn set(&mut self, args: Args) {
        self.clear();
        let [name, _key, ..] = args.spans else {
            return;
        };
        let end_of = |index: usize| args.spans[index].end + CRLF.len();
        // An array has its header before the name.
        let is_inline = name.start == 0;
        if is_inline {
            return;
        }
        let before_key = &args.bytes[..end_of(0)];
        let end = end_of(args.len() - 1);
        if before_key.len() + (end - end_of(1)) > MAX_TEMPLATE_BYTES {
            return;
        }

        let position = if has_id_after_key(before_key) {
            (args.len() > 2).then_some(0)
        } else {
            id_position(args.skip(2).iter())
        };
        let (id_start, id_end) = match position {
            Some(position) => (end_of(position + 1), end_of(position + 2)),
            None => (end, end),
        };
        self.before_key.extend_from_slice(before_key);
        self.after_key
            .extend_from_slice(&args.bytes[end_of(1)..id_start]);
        self.has_id = position.is_some();
        self.after_id.extend_from_slice(&args.bytes[id_end..end]);
    }

    /// Whether nothing matches it.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.before_key.is_empty()
    }

    /// Makes nothing match.
    pub fn clear(&mut self) {
        self.before_key.clear();
        self.after_key.clear();
        self.has_id = false;
        self.after_id.clear();
    }

    /// The request at the start of `input`, if it is whole and fits the template.
    #[inline(always)]
    pub fn match_start<'a>(&self, input: &'a [u8]) -> Option<TemplateMatch<'a>> {
        if self.is_empty() {
            return None;
        }
        let rest = strip(input, &self.before_key)?;
        let (key, rest) = take_bulk(rest)?;
        self.match_after_key(input, key, rest)
    }

    /// The same, once all before the key has matched. `rest` is what follows the key in `input`.
    #[inline(always)]
    pub(crate) fn match_after_key<'a>(
        &self,
        input: &[u8],
        key: &'a [u8],
        rest: &'a [u8],
    ) -> Option<TemplateMatch<'a>> {
        let mut rest = strip(rest, &self.after_key)?;
        let mut id: &[u8] = &[];
        if self.has_id {
            (id, rest) = take_bulk(rest)?;
            rest = strip(rest, &self.after_id)?;
        }
        let is_id_valid = !self.has_id || (1..=MAX_ID_BYTES).contains(&id.len());
        let len = input.len() - rest.len();
        (key.len() <= MAX_KEY_BYTES && is_id_valid).then_some(TemplateMatch { key, id, len })
    }
}

/// Whether the bytes before a key end with the name `RL.SETTLE` or `RL.CANCEL`, in any letter case.
#[inline]
pub(crate) fn has_id_after_key(before_key: &[u8]) -> bool {
    let lower_case = |bytes: &[u8; 8]| u64::from_ne_bytes(*bytes) | u64::from_ne_bytes([0x20; 8]);
    let end = before_key.last_chunk().map(lower_case);
    end == Some(lower_case(b"settle\r\n")) || end == Some(lower_case(b"cancel\r\n"))
}

/// The contents of the bulk string at the start of `input`, and what follows it.
#[inline(always)]
pub(crate) fn take_bulk(input: &[u8]) -> Option<(&[u8], &[u8])> {
    let contents = scan_bulk(input, 0, usize::MAX).ok()??;
    let rest = &input[contents.end + CRLF.len()..];
    Some((&input[contents], rest))
}

#[inline(always)]
fn strip<'a>(input: &'a [u8], prefix: &[u8]) -> Option<&'a [u8]> {
    let (start, rest) = input.split_at_checked(prefix.len())?;
    same_bytes(start, prefix).then_some(rest)
}
