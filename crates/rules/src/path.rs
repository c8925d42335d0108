//! The ways in which a backend may read a path.
//!
//! Backends disagree about `%2F`, backslashes, `;parameters`, dot segments and doubled slashes. A
//! rule that matched only one reading could be dodged by a spelling that its backend reads in
//! another, so a rule applies if it matches any.

use std::borrow::Cow;

use percent_encoding::percent_decode;

use crate::PlanError;

const MAX_ODD_BYTES: usize = 16 << 10;
const MAX_ODD_SEGMENTS: usize = 256;

/// Decoded, and none of them empty.
pub(crate) type Segments<'a> = Vec<Cow<'a, [u8]>>;

const DECODE_FIRST: u8 = 1;
const BACKSLASHES: u8 = 2;
const DROP_PARAMETERS: u8 = 4;
const RESOLVE_DOTS: u8 = 8;
const KEEP_EMPTY: u8 = 16;
/// A URL parser takes the start of `//x/login` for a host.
const DROP_HOST: u8 = 32;

/// Every distinct reading. A plain path has one.
pub(crate) fn readings(path: &[u8]) -> Result<Vec<Segments<'_>>, PlanError> {
    let has = |bytes: &[u8]| path.iter().any(|byte| bytes.contains(byte));
    let has_host = matches!(path, [b'/', b'/' | b'\\', ..]);
    if !has_host && !has(b"%\\;") && !path.windows(2).any(|pair| pair == b"/.") {
        return Ok(vec![
            path.split(|byte| *byte == b'/')
                .filter(|segment| !segment.is_empty())
                .map(Cow::from)
                .collect(),
        ]);
    }
    // Only the habits that can matter to this path are tried.
    let decoded: Cow<[u8]> = percent_decode(path).into();
    let slashes = |bytes: &[u8]| bytes.iter().filter(|byte| b"/\\;".contains(byte)).count();
    if path.len() > MAX_ODD_BYTES || slashes(&decoded) > MAX_ODD_SEGMENTS {
        return Err(PlanError::LongPath);
    }
    let habits = [
        (DROP_HOST, has_host),
        (DECODE_FIRST, slashes(&decoded) != slashes(path)),
        (BACKSLASHES, decoded.contains(&b'\\')),
        (DROP_PARAMETERS, decoded.contains(&b';')),
        (RESOLVE_DOTS, decoded.contains(&b'.')),
        (KEEP_EMPTY, decoded.windows(2).any(|pair| pair == b"..")),
    ];
    let relevant: u8 = habits
        .iter()
        .filter(|(_, matters)| *matters)
        .map(|(habit, _)| habit)
        .sum();
    let mut readings = Vec::new();
    for habits in (0..=relevant).filter(|habits| habits & !relevant == 0) {
        let reading = read(
            if habits & DECODE_FIRST == 0 {
                path
            } else {
                &decoded
            },
            habits,
        );
        if !readings.contains(&reading) {
            readings.push(reading);
        }
    }
    Ok(readings)
}

fn read(path: &[u8], habits: u8) -> Segments<'static> {
    let has = |habit: u8| habits & habit != 0;
    let (mut segments, mut in_host) = (Segments::new(), has(DROP_HOST));
    for segment in path.split(|byte| *byte == b'/' || (*byte == b'\\' && has(BACKSLASHES))) {
        let segment = segment
            .split(|byte| *byte == b';' && has(DROP_PARAMETERS))
            .next()
            .unwrap_or_default();
        let segment: Vec<u8> = if has(DECODE_FIRST) {
            segment.into()
        } else {
            percent_decode(segment).collect()
        };
        match &segment[..] {
            _ if in_host => in_host = segment.is_empty(),
            b"" if !has(KEEP_EMPTY) => {}
            b"." if has(RESOLVE_DOTS) => {}
            b".." if has(RESOLVE_DOTS) => _ = segments.pop(),
            _ => segments.push(segment.into()),
        }
    }
    segments.retain(|segment| !segment.is_empty());
    segments
}
