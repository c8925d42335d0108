//! How etcd's JSON gateway writes values: bytes in base64, 64-bit numbers as strings, and empty or
//! zero fields not at all.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

pub(super) fn encode_text(text: &str) -> String {
    BASE64_STANDARD.encode(text)
}

pub(super) fn decode_text(field: &Value) -> String {
    let base64 = field.as_str().unwrap_or_default();
    let bytes = BASE64_STANDARD.decode(base64).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned()
}

pub(super) fn decode_number(field: &Value) -> i64 {
    let digits = field.as_str().unwrap_or_default();
    digits.parse().unwrap_or(0)
}
