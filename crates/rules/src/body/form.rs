//! Finds a field in `application/x-www-form-urlencoded` text.

use super::{Field, FirstAndLast, without_bom};
use crate::bytes::{before, split_once};
use crate::values::decode_query;

/// PHP and Express ignore the fields after this many, so their last value is an earlier one.
const FIELDS_READ_BY_ALL: usize = 1000;

pub(super) fn read(text: &[u8], name: &str, field: &mut Field) {
    let loose_name = loose_spelling(name.as_bytes());
    let mut exact = FirstAndLast::default();
    for (index, pair) in without_bom(text).split(|byte| *byte == b'&').enumerate() {
        let Some((key, value)) = split_once(pair, b'=') else {
            continue;
        };
        let key = decode_query(key);
        if key == name.as_bytes() && index < FIELDS_READ_BY_ALL {
            exact.push(decode_query(value));
        } else if loose_spelling(&key) == loose_name {
            field.add(&decode_query(value));
        }
    }
    exact.add_to(field);
}

/// Gives one form to the names that some backend takes for the same field. ASP.NET ignores letter
/// case. Rack and Express drop outer brackets. PHP stops at a NUL, and reads ` `, `.` and `[` as `_`.
pub(super) fn loose_spelling(name: &[u8]) -> Vec<u8> {
    let words = before(name, 0).split(|byte| b" .[]".contains(byte));
    let mut spelling = Vec::with_capacity(name.len());
    for word in words.filter(|word| !word.is_empty()) {
        if !spelling.is_empty() {
            spelling.push(b'_');
        }
        spelling.extend(word.iter().map(u8::to_ascii_lowercase));
    }
    spelling
}
