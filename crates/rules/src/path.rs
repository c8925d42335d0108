//! Splits a request's path into segments, in every way that a backend might.
//!
//! Backends disagree about `%2F`, backslashes, `;parameters`, dot segments and doubled slashes.
//! Each possible result is a *reading*. A rule applies if it matches any reading. Otherwise a
//! client could evade the rule with a spelling that only the backend understands.

use std::borrow::Cow;

use percent_encoding::percent_decode;

use crate::bytes::before;
use crate::error::PlanError;

/// An ambiguous path is parsed up to 64 times, so its size is limited.
const MAX_AMBIGUOUS_BYTES: usize = 16 << 10;
const MAX_AMBIGUOUS_SEPARATORS: usize = 256;

/// One segment of a path: decoded, and not empty.
pub(crate) type Segment<'a> = Cow<'a, [u8]>;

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
}

/// A set of quirks, which describes one kind of backend.
#[derive(Clone, Copy, Default)]
struct Quirks {
    bits: u8,
}

impl Quirks {
    /// The quirks that can change how this path is read.
    fn relevant_to(path: &[u8], decoded: &[u8]) -> Quirks {
        let mut quirks = Quirks::default();
        if count_separators(decoded) != count_separators(path) {
            quirks.insert(Quirk::DecodeFirst);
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
        if decoded.windows(2).any(|pair| pair == b"..") {
            quirks.insert(Quirk::KeepEmptySegments);
        }
        if starts_with_host(path) {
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

/// Every distinct reading of a path. The first is that of a backend with no quirks, and most paths
/// have no other.
pub(crate) fn readings(path: &[u8]) -> Result<Vec<Reading<'_>>, PlanError> {
    if !is_ambiguous(path) {
        let segments = path
            .split(|byte| *byte == b'/')
            .filter(|segment| !segment.is_empty())
            .map(Cow::Borrowed);
        return Ok(vec![segments.collect()]);
    }
    let decoded: Cow<[u8]> = percent_decode(path).into();
    if path.len() > MAX_AMBIGUOUS_BYTES || count_separators(&decoded) > MAX_AMBIGUOUS_SEPARATORS {
        return Err(PlanError::LongPath);
    }
    let mut readings = Vec::new();
    for quirks in Quirks::relevant_to(path, &decoded).subsets() {
        let reading = if quirks.has(Quirk::DecodeFirst) {
            read(&decoded, quirks)
        } else {
            read(path, quirks)
        };
        if !readings.contains(&reading) {
            readings.push(reading);
        }
    }
    Ok(readings)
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

fn count_separators(path: &[u8]) -> usize {
    path.iter()
        .filter(|byte| matches!(byte, b'/' | b'\\' | b';'))
        .count()
}

/// Reads a path as a backend with these quirks does. With `DecodeFirst`, `path` is already decoded.
fn read(path: &[u8], quirks: Quirks) -> Reading<'static> {
    let is_separator =
        |byte: &u8| *byte == b'/' || (*byte == b'\\' && quirks.has(Quirk::SplitAtBackslash));
    let mut segments = Reading::new();
    let mut expects_host = quirks.has(Quirk::DropHost);
    for mut text in path.split(is_separator) {
        if quirks.has(Quirk::DropParameters) {
            text = before(text, b';');
        }
        if expects_host {
            // The host is the first segment that is not empty.
            expects_host = text.is_empty();
            continue;
        }
        let segment: Vec<u8> = if quirks.has(Quirk::DecodeFirst) {
            text.to_vec()
        } else {
            percent_decode(text).collect()
        };
        match &segment[..] {
            b"" if !quirks.has(Quirk::KeepEmptySegments) => {}
            b"." if quirks.has(Quirk::ResolveDots) => {}
            b".." if quirks.has(Quirk::ResolveDots) => {
                segments.pop();
            }
            _ => segments.push(Cow::Owned(segment)),
        }
    }
    segments.retain(|segment| !segment.is_empty());
    segments
}
