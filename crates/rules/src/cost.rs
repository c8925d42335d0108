//! Where a response states its request's true cost, and how a cost is read from text.

use http::HeaderName;
use tollgate_core::MAX_AMOUNT;

use crate::json_pointer::parse_keys;
use crate::name::parse_header_name;

/// The longest JSON pointer in `cost_from`. It bounds what a scan of a body must remember.
pub const MAX_JSON_PATH_BYTES: usize = 256;

/// An entry of `cost_from`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CostSource {
    /// A header of the response.
    Header(HeaderName),
    /// A trailer of the response.
    Trailer(HeaderName),
    /// A value in its JSON body, or in any event of its stream.
    Json(JsonPath),
}

/// A JSON pointer, by RFC 6901, taken apart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JsonPath {
    names: Vec<String>,
}

impl CostSource {
    pub(crate) fn parse(text: &str) -> Result<CostSource, &'static str> {
        const EXPECTED: &str = "expected header:NAME, trailer:NAME or json:/POINTER";
        let (kind, name) = text.split_once(':').ok_or(EXPECTED)?;
        let name = name.trim();
        match kind.trim().to_ascii_lowercase().as_str() {
            "header" => Ok(CostSource::Header(parse_header_name(name)?)),
            "trailer" => Ok(CostSource::Trailer(parse_header_name(name)?)),
            "json" => Ok(CostSource::Json(JsonPath::parse(name)?)),
            _ => Err(EXPECTED),
        }
    }
}

impl JsonPath {
    /// The member's name, or the element's index, at each level. There is at least one.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    fn parse(pointer: &str) -> Result<JsonPath, &'static str> {
        if pointer.len() > MAX_JSON_PATH_BYTES {
            return Err("a JSON pointer has at most 256 bytes");
        }
        Ok(JsonPath {
            names: parse_keys(pointer)?,
        })
    }
}

/// Reads a cost such as `40`, `39.5` or `4e1`. A fraction rounds up, and the most is 10^15. It is
/// `None` if the text is not a number, or is negative.
pub fn parse_cost(text: &[u8]) -> Option<u64> {
    let text = str::from_utf8(text).ok()?.trim();
    // Rust would also read `inf` and `NaN`.
    if !text.bytes().any(|byte| byte.is_ascii_digit()) {
        return None;
    }
    // A float holds every whole number up to the maximum exactly.
    let cost: f64 = text.parse().ok()?;
    if cost < 0.0 {
        return None;
    }
    Some((cost.ceil() as u64).min(MAX_AMOUNT))
}
