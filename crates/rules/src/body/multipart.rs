//! Finds a field in a `multipart/form-data` body.
//!
//! Backends disagree about which parts count, so every part with the field's name does. A body that
//! they could split or decode in different ways is refused.

use http::HeaderMap;
use memchr::memmem;
use percent_encoding::percent_decode;

use super::form::loose_spelling;
use super::{Field, content_type_parameters, is_plain_charset, parameters};
use crate::bytes::split_once;
use crate::error::PlanError;

const PLAIN_TRANSFER_ENCODINGS: [&[u8]; 3] = [b"7bit", b"8bit", b"binary"];

pub(super) fn read(
    body: &[u8],
    headers: &HeaderMap,
    name: &str,
    field: &mut Field,
) -> Result<(), PlanError> {
    if body.is_empty() {
        return Ok(());
    }
    let Some(boundary) = boundary(headers)? else {
        return Ok(());
    };
    let loose_name = loose_spelling(name.as_bytes());
    let delimiter = [b"--", boundary].concat();
    let mut part_start = None;
    for index in memmem::find_iter(body, &delimiter) {
        if index > 0 && body[index - 1] != b'\n' {
            return Err(PlanError::AmbiguousBody);
        }
        if let Some(start) = part_start {
            read_part(&body[start..index], &loose_name, field)?;
        }
        part_start = Some(index + delimiter.len());
    }
    // Some backends accept a body that lacks its closing delimiter.
    let start = part_start.ok_or(PlanError::AmbiguousBody)?;
    read_part(&body[start..], &loose_name, field)
}

/// The boundary, if the request says that it is multipart.
fn boundary(headers: &HeaderMap) -> Result<Option<&[u8]>, PlanError> {
    let mut lines = headers.get_all("content-type").into_iter();
    if !lines.any(|line| count_ignoring_case(line.as_bytes(), b"multipart/") > 0) {
        return Ok(None);
    }
    let mut count = 0;
    for line in headers.get_all("content-type") {
        count += count_ignoring_case(line.as_bytes(), b"boundary=");
        count += count_ignoring_case(line.as_bytes(), b"boundary*");
    }
    let is_plain = |boundary: &[u8]| !boundary.iter().any(|byte| b"\"\\,".contains(byte));
    match content_type_parameters(headers, "boundary").next() {
        Some(boundary) if count <= 1 && !boundary.is_empty() && is_plain(boundary) => {
            Ok(Some(boundary))
        }
        None if count == 0 => Ok(None),
        Some(_) | None => Err(PlanError::AmbiguousBody),
    }
}

fn count_ignoring_case(text: &[u8], word: &[u8]) -> usize {
    memmem::find_iter(&text.to_ascii_lowercase(), word).count()
}

/// `part` is all that lies between two delimiters.
fn read_part(part: &[u8], loose_name: &[u8], field: &mut Field) -> Result<(), PlanError> {
    let (delimiter_end, mut rest) = split_once(part, b'\n').unwrap_or((part, b""));
    if !matches!(delimiter_end.trim_ascii(), b"" | b"--") {
        return Err(PlanError::AmbiguousBody);
    }
    let mut has_name = false;
    let mut is_encoded = false;
    let mut ends_head_with_crlf = false;
    while let Some((line, after)) = split_once(rest, b'\n') {
        rest = after;
        if matches!(line, b"" | b"\r") {
            ends_head_with_crlf = line == b"\r";
            break;
        }
        let is_folded = line[0].is_ascii_whitespace();
        if is_folded || line.trim_ascii_end().contains(&b'\r') {
            return Err(PlanError::AmbiguousBody);
        }
        let (header, value) = split_once(line, b':').unwrap_or((line, b""));
        has_name |= names_field(value, loose_name)?;
        is_encoded |= encodes_value(header, value);
    }
    // A backend that needs CRLF would take what follows a bare empty line for more headers.
    if delimiter_end == b"\r" && !ends_head_with_crlf && !rest.is_empty() {
        return Err(PlanError::AmbiguousBody);
    }
    if !has_name {
        return Ok(());
    }
    if is_encoded {
        return Err(PlanError::EncodedBody);
    }
    let value = rest.strip_suffix(b"\n").unwrap_or(rest);
    field.add(value.strip_suffix(b"\r").unwrap_or(value));
    Ok(())
}

fn names_field(header_value: &[u8], loose_name: &[u8]) -> Result<bool, PlanError> {
    // RFC 2231 spells a name in pieces, or in another character set. No form is sent that way.
    for piece in header_value.split(|byte| *byte == b';') {
        let piece = piece.trim_ascii().to_ascii_lowercase();
        if piece.starts_with(b"name*") {
            return Err(PlanError::AmbiguousBody);
        }
    }
    for name in parameters(header_value, "name") {
        let unescaped: Vec<u8> = percent_decode(name).filter(|byte| *byte != b'\\').collect();
        if loose_spelling(&unescaped) == loose_name {
            return Ok(true);
        }
        // A backend may stop at a quote or a space, whatever follows it.
        let mut words = unescaped.split(|byte| b"\"' \t,".contains(byte));
        if let Some(first_word) = words.find(|word| !word.is_empty())
            && loose_spelling(first_word) == loose_name
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn encodes_value(header: &[u8], value: &[u8]) -> bool {
    let header = header.trim_ascii();
    if header.eq_ignore_ascii_case(b"content-transfer-encoding") {
        let encoding = value.trim_ascii().to_ascii_lowercase();
        return !PLAIN_TRANSFER_ENCODINGS.contains(&&encoding[..]);
    }
    parameters(value, "charset").any(|charset| !is_plain_charset(charset))
}
