//! Finds which of many templates a request fits, without scanning it past its key.
//!
//! Real traffic mixes a few dozen plans and routes, each with its own list of limits.

use std::hash::{BuildHasher, Hasher};

use memchr::memmem::Finder;
use tollgate_core::same_bytes;

use crate::MAX_ARGS;
use crate::framing::{ProtocolError, scan_header};
use crate::template::{RequestTemplate, TemplateMatch, has_id_after_key, take_bulk};

/// How many places a template may have.
const BUCKET_LEN: usize = 4;
/// The shortest argument that is not empty, with its framing.
const MIN_ARG_BYTES: usize = b"$1\r\nx\r\n".len();

/// A cache of templates. Each has a numbered place, so that the caller can keep what it has parsed.
#[derive(Debug)]
pub struct TemplateTable {
    places: Vec<RequestTemplate>,
    hasher: ahash::RandomState,
    id_keyword: Finder<'static>,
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
            id_keyword: Finder::new(b"\nID\r"),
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
        let (arg_count, _) = array_header(&template.before_key)?;
        let limits = if has_id_after_key(&template.before_key) {
            &template.after_id
        } else {
            &template.after_key
        };
        let first = self.bucket_start(arg_count, &template.before_key, limits);
        self.insert_count += 1;
        // A bucket fills from its start, so an equal template comes before any empty place.
        let free = (first..first + BUCKET_LEN).find(|place| {
            let other = &self.places[*place];
            other.is_empty() || other == template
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
    #[inline(always)]
    pub fn match_start<'a>(&mut self, input: &'a [u8]) -> Option<(TemplateMatch<'a>, usize)> {
        let found = match self.places[self.last_place].match_start(input) {
            Some(found) => found,
            None => self.search(input)?,
        };
        Some((found, self.last_place))
    }

    #[inline(never)]
    fn search<'a>(&mut self, input: &'a [u8]) -> Option<TemplateMatch<'a>> {
        let (arg_count, after_header) = array_header(input)?;
        let (_name, after_name) = take_bulk(after_header)?;
        let before_key = &input[..input.len() - after_name.len()];
        let (key, after_key) = take_bulk(after_name)?;
        let mut limits = after_key;
        if has_id_after_key(before_key) {
            (_, limits) = take_bulk(after_key)?;
        }

        let first = self.bucket_start(arg_count, before_key, limits);
        for (index, template) in self.places[first..][..BUCKET_LEN].iter().enumerate() {
            if same_bytes(before_key, &template.before_key)
                && let Some(found) = template.match_after_key(input, key, after_key)
            {
                self.last_place = first + index;
                return Some(found);
            }
        }
        None
    }

    /// `limits` may run on into an id, or into later requests. So only as much of it is hashed as any
    /// request with this many arguments must have, and nothing after the word `ID`.
    #[inline(always)]
    fn bucket_start(&self, arg_count: usize, before_key: &[u8], limits: &[u8]) -> usize {
        let words_before = 2 + usize::from(has_id_after_key(before_key));
        let own_len = arg_count.saturating_sub(words_before) * MIN_ARG_BYTES;
        let own_bytes = &limits[..own_len.min(limits.len())];
        let hashed_len = self.id_keyword.find(own_bytes).unwrap_or(own_bytes.len());

        let mut hasher = self.hasher.build_hasher();
        hasher.write(before_key);
        hasher.write(&own_bytes[..hashed_len]);
        hasher.finish() as usize % (TemplateTable::PLACES / BUCKET_LEN) * BUCKET_LEN
    }
}

/// An array's length, and what follows its header.
#[inline(always)]
fn array_header(input: &[u8]) -> Option<(usize, &[u8])> {
    if input.first() != Some(&b'*') {
        return None;
    }
    let header = scan_header(input, 1, MAX_ARGS, ProtocolError::ArrayLength).ok()??;
    Some((header.len, &input[header.end..]))
}
