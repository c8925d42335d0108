//! Splits a request's path into segments, in every way that a backend might.
//!
//! Backends disagree about `%2F`, backslashes, `;parameters`, dot segments and doubled slashes.
//! Each possible result is a *reading*. A rule applies if it matches any reading. Otherwise a
//! client could evade the rule with a spelling that only the backend understands.

use std::ptr;

use percent_encoding::percent_decode;

use crate::error::PlanError;

/// An ambiguous path is read in up to 128 ways, so its size is limited.
const MAX_AMBIGUOUS_BYTES: usize = 16 << 10;
const MAX_AMBIGUOUS_SEPARATORS: usize = 256;

/// One segment of a path: decoded, and not empty.
pub(crate) type Segment<'a> = &'a [u8];

/// A path, as one kind of backend understands it.
pub(crate) type Reading<'a> = Vec<Segment<'a>>;

/// Something that only some backends do with a path. Each is one bit of [`Quirks`].
#[derive(Clone, Copy)]
enum Quirk {
    /// Decodes before splitting, so that `%2F` separates segments.
    DecodeFirst = 1,
    /// Takes `\` for `/`.
    SplitAtBackslash = 2,
    /// Cuts each segment at its first `;`.
    DropParameters = 4,
    /// Resolves `.` and `..`.
    ResolveDots = 8,
    /// Lets `..` remove an empty segment, so that `/a//../b` is `/a/b` and not `/b`.
    KeepEmptySegments = 16,
    /// Takes the `x` of `//x/login` for a host, as a URL parser does.
    DropHost = 32,
    /// Cuts `;parameters` before it decodes, so that a `%2F` among them goes with them.
    DropParametersFirst = 64,
}

/// A set of quirks, which describes one kind of backend.
#[derive(Clone, Copy, Default)]
struct Quirks {
    bits: u8,
}

impl Quirks {
    /// The quirks that can change how this path is read.
    fn relevant_to(path: &Path) -> Quirks {
        let decoded = &path.decoded;
        let mut quirks = Quirks::default();
        if path.separators.iter().any(|separator| separator.is_escaped) {
            quirks.insert(Quirk::DecodeFirst);
            if path.raw.contains(&b';') {
                quirks.insert(Quirk::DropParametersFirst);
            }
        }
        if decoded.contains(&b'\\') {
            quirks.insert(Quirk::SplitAtBackslash);
        }
        if decoded.contains(&b';') {
            quirks.insert(Quirk::DropParameters);
        }
        if decoded.contains(&b'.') {
            quirks.insert(Quirk::ResolveDots);
        }
        if memchr::memmem::find(decoded, b"..").is_some() {
            quirks.insert(Quirk::KeepEmptySegments);
        }
        if starts_with_host(path.raw) {
            quirks.insert(Quirk::DropHost);
        }
        quirks
    }

    fn insert(&mut self, quirk: Quirk) {
        self.bits |= quirk as u8;
    }

    fn has(self, quirk: Quirk) -> bool {
        self.bits & quirk as u8 != 0
    }

    /// Every subset, starting with the empty one.
    fn subsets(self) -> impl Iterator<Item = Quirks> {
        (0..=self.bits)
            .filter(move |bits| bits & !self.bits == 0)
            .map(|bits| Quirks { bits })
    }
}

/// A `/`, `\` or `;` in a path.
#[derive(Clone, Copy)]
struct Separator {
    byte: u8,
    /// Its index in the decoded path.
    index: usize,
    is_escaped: bool,
}

/// A request's path. It is decoded once, and all its readings borrow from it.
pub(crate) struct Path<'a> {
    raw: &'a [u8],
    /// This and `separators` are empty unless the path is ambiguous.
    decoded: Vec<u8>,
    separators: Vec<Separator>,
}

impl<'a> Path<'a> {
    pub(crate) fn new(raw: &'a [u8]) -> Result<Path<'a>, PlanError> {
        let mut path = Path {
            raw,
            decoded: Vec::new(),
            separators: Vec::new(),
        };
        if !is_ambiguous(raw) {
            return Ok(path);
        }
        if raw.len() > MAX_AMBIGUOUS_BYTES {
            return Err(PlanError::LongPath);
        }
        for piece in raw.split_inclusive(|byte| is_separator(*byte)) {
            let start = path.decoded.len();
            path.decoded.extend(percent_decode(piece));
            let ends_with_separator = piece.last().is_some_and(|byte| is_separator(*byte));
            for offset in memchr::memchr3_iter(b'/', b'\\', b';', &path.decoded[start..]) {
                let index = start + offset;
                let is_last_byte = index + 1 == path.decoded.len();
                path.separators.push(Separator {
                    byte: path.decoded[index],
                    index,
                    is_escaped: !(is_last_byte && ends_with_separator),
                });
            }
            if path.separators.len() > MAX_AMBIGUOUS_SEPARATORS {
                return Err(PlanError::LongPath);
            }
        }
        Ok(path)
    }

    /// Every reading. The first is that of a backend with no quirks, and most paths have no other.
    pub(crate) fn readings(&self) -> Vec<Reading<'_>> {
        if self.decoded.is_empty() {
            let segments = self.raw.split(|byte| *byte == b'/');
            return vec![segments.filter(|segment| !segment.is_empty()).collect()];
        }
        let mut readings: Vec<Reading> = Vec::new();
        for quirks in Quirks::relevant_to(self).subsets() {
            if quirks.has(Quirk::DropParametersFirst) && !quirks.has(Quirk::DecodeFirst) {
                // That is the same backend as one with `DropParameters`.
                continue;
            }
            let reading = resolve(self.split(quirks), quirks);
            if !readings.iter().any(|other| is_same(other, &reading)) {
                readings.push(reading);
            }
        }
        readings
    }

    /// The segments that a backend with these quirks finds, with the empty ones and the dots.
    fn split(&self, quirks: Quirks) -> Vec<&[u8]> {
        let mut segments = Vec::with_capacity(self.separators.len() + 1);
        let mut start = 0;
        let mut parameters_start = None;
        let mut skips_escapes = !quirks.has(Quirk::DecodeFirst);
        for separator in &self.separators {
            if separator.is_escaped && skips_escapes {
                continue;
            }
            if separator.byte == b';' {
                let drops_first = quirks.has(Quirk::DropParametersFirst) && !separator.is_escaped;
                if drops_first || quirks.has(Quirk::DropParameters) {
                    parameters_start.get_or_insert(separator.index);
                }
                skips_escapes |= drops_first;
            } else if separator.byte == b'/' || quirks.has(Quirk::SplitAtBackslash) {
                let end = parameters_start.take().unwrap_or(separator.index);
                segments.push(&self.decoded[start..end]);
                start = separator.index + 1;
                skips_escapes = !quirks.has(Quirk::DecodeFirst);
            }
        }
        segments.push(&self.decoded[start..parameters_start.unwrap_or(self.decoded.len())]);
        segments
    }
}

/// Compares positions and not bytes, so a long segment costs no more than a short one.
fn is_same(left: &Reading, right: &Reading) -> bool {
    left.len() == right.len() && left.iter().zip(right).all(|(a, b)| ptr::eq(*a, *b))
}

/// Whether the path has anything that backends may disagree about.
fn is_ambiguous(path: &[u8]) -> bool {
    starts_with_host(path)
        || path.iter().any(|byte| matches!(byte, b'%' | b'\\' | b';'))
        || path.windows(2).any(|pair| pair == b"/.")
}

fn starts_with_host(path: &[u8]) -> bool {
    matches!(path, [b'/', b'/' | b'\\', ..])
}

fn is_separator(byte: u8) -> bool {
    matches!(byte, b'/' | b'\\' | b';')
}

/// Removes the host, the dot segments and the empty segments, as a backend with these quirks does.
fn resolve(segments: Vec<&[u8]>, quirks: Quirks) -> Reading<'_> {
    let mut reading = Reading::with_capacity(segments.len());
    let mut expects_host = quirks.has(Quirk::DropHost);
    for segment in segments {
        if expects_host {
            // The host is the first segment that is not empty.
            expects_host = segment.is_empty();
            continue;
        }
        match segment {
            b"" if !quirks.has(Quirk::KeepEmptySegments) => {}
            b"." if quirks.has(Quirk::ResolveDots) => {}
            b".." if quirks.has(Quirk::ResolveDots) => {
                reading.pop();
            }
            _ => reading.push(segment),
        }
    }
    reading.retain(|segment| !segment.is_empty());
    reading
}
