//! Finds which of many templates a request fits, without scanning it past its key.
//!
//! Real traffic mixes a few dozen plans and routes, each with its own list of limits.

use crate::framing::{CRLF, ProtocolError, scan_bulk, scan_header};
use crate::template::{RequestTemplate, TemplateMatch};
use crate::{MAX_ARGS, MAX_REQUEST_BYTES};

/// How many places a template may have.
const BUCKET_LEN: usize = 4;
/// The shortest argument that is not empty, with its framing.
const MIN_ARG_BYTES: usize = b"$1\r\nx\r\n".len();

/// A cache of templates. Each has a numbered place, so that the caller can keep what it has parsed.
#[derive(Debug)]
pub struct TemplateTable {
    places: Vec<RequestTemplate>,
    hasher: ahash::RandomState,
    /// The place that matched last. It is tried first, which needs no hash.
    last_place: usize,
    /// Chooses the place to replace in a full bucket.
    insert_count: usize,
}

impl Default for TemplateTable {
    fn default() -> TemplateTable {
        let mut places = Vec::new();
        places.resize_with(TemplateTable::PLACES, RequestTemplate::default);
        TemplateTable {
            places,
            hasher: ahash::RandomState::new(),
            last_place: 0,
            insert_count: 0,
        }
    }
}

impl TemplateTable {
    /// Every place is below this.
    pub const PLACES: usize = 512;

    /// Takes a template, and returns its place. `template` is left empty.
    pub fn insert(&mut self, template: &mut RequestTemplate) -> Option<usize> {
        let (before_key, after_key) = template.parts();
        let first = self.bucket_start(before_key, after_key)?;
        self.insert_count += 1;
        // A bucket fills from its start, so an equal template comes before any empty place.
        let free = (first..first + BUCKET_LEN).find(|place| {
            let other = &self.places[*place];
            other.is_empty() || other.parts() == template.parts()
        });
        let place = free.unwrap_or(first + self.insert_count % BUCKET_LEN);
        std::mem::swap(&mut self.places[place], template);
        template.clear();
        self.last_place = place;
        Some(place)
    }

    /// Makes nothing match.
    pub fn clear(&mut self) {
        for template in &mut self.places {
            template.clear();
        }
    }

    /// The request at the start of `input`, if it is whole and fits a template, and that one's place.
    #[inline]
    pub fn match_start<'a>(&mut self, input: &'a [u8]) -> Option<(TemplateMatch<'a>, usize)> {
        let found = match self.places[self.last_place].match_start(input) {
            Some(found) => found,
            None => self.search(input)?,
        };
        Some((found, self.last_place))
    }

    #[inline(never)]
    fn search<'a>(&mut self, input: &'a [u8]) -> Option<TemplateMatch<'a>> {
        let (before_key, after_key) = split_at_key(input)?;
        let first = self.bucket_start(before_key, after_key)?;
        for place in first..first + BUCKET_LEN {
            if let Some(found) = self.places[place].match_start(input) {
                self.last_place = place;
                return Some(found);
            }
        }
        None
    }

    /// `after_key` may run on into later requests. So only as much of it is hashed as any request
    /// with this many arguments must have.
    #[inline]
    fn bucket_start(&self, before_key: &[u8], after_key: &[u8]) -> Option<usize> {
        let (arg_count, _) = array_header(before_key)?;
        let own_bytes = after_key.get(..arg_count.checked_sub(2)? * MIN_ARG_BYTES)?;
        let hash = self.hasher.hash_one((before_key, own_bytes)) as usize;
        Some(hash % (TemplateTable::PLACES / BUCKET_LEN) * BUCKET_LEN)
    }
}

/// The bytes before the second argument of the request at the start of `input`, and all after it.
#[inline]
fn split_at_key(input: &[u8]) -> Option<(&[u8], &[u8])> {
    let (_, name_start) = array_header(input)?;
    let key_start = bulk_end(input, name_start)?;
    let key_end = bulk_end(input, key_start)?;
    Some((&input[..key_start], &input[key_end..]))
}

/// An array's length, and where its first element starts.
#[inline]
fn array_header(input: &[u8]) -> Option<(usize, usize)> {
    if input.first() != Some(&b'*') {
        return None;
    }
    let header = scan_header(input, 1, MAX_ARGS, ProtocolError::ArrayLength).ok()??;
    Some((header.len, header.end))
}

#[inline]
fn bulk_end(input: &[u8], start: usize) -> Option<usize> {
    let contents = scan_bulk(input, start, MAX_REQUEST_BYTES).ok()??;
    Some(contents.end + CRLF.len())
}
