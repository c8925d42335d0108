//! Headers, between a host's lists and the engine's maps.

use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::{CONTROLS, percent_encode};

/// A header's name, and one of its values.
pub type Header = (Vec<u8>, Vec<u8>);

/// What the host must do to its own headers. The rest stay as they are.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct HeaderChanges {
    /// Names in lower case, all of whose values go.
    pub remove: Vec<Vec<u8>>,
    /// What is then added.
    pub add: Vec<Header>,
}

/// A host may pass on bytes that HTTP forbids. A value with some may be an identity, so it is kept,
/// escaped. No rule can read a name with some.
pub(super) fn to_map(headers: &[Header]) -> HeaderMap {
    let mut map = HeaderMap::new();
    for (name, value) in headers {
        let Ok(name) = HeaderName::from_bytes(name) else {
            continue;
        };
        let value = HeaderValue::from_bytes(value)
            .or_else(|_| HeaderValue::try_from(percent_encode(value, CONTROLS).to_string()));
        if let Ok(value) = value {
            // A map holds far more names than any server accepts.
            let _ = map.try_append(name, value);
        }
    }
    map
}

pub(super) fn to_list(map: &HeaderMap) -> Vec<Header> {
    map.iter()
        .map(|(name, value)| to_header(name, value))
        .collect()
}

impl HeaderChanges {
    pub(super) fn between(before: &HeaderMap, after: &HeaderMap) -> HeaderChanges {
        let is_changed = |name: &HeaderName| before.get_all(name) != after.get_all(name);
        let mut changes = HeaderChanges::default();
        for name in before.keys() {
            if is_changed(name) {
                changes.remove.push(name.as_str().into());
            }
        }
        for (name, value) in after {
            if is_changed(name) {
                changes.add.push(to_header(name, value));
            }
        }
        changes
    }
}

fn to_header(name: &HeaderName, value: &HeaderValue) -> Header {
    (name.as_str().into(), value.as_bytes().into())
}
