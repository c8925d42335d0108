//! Store keys: readable, stable, and never the same for two identities.
//!
//! These are stored with the counts, so a change here would reset everybody's usage.

use std::fmt::{self, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use sha2::{Digest, Sha256};

/// Everything that separates a key's parts, picks its slot or needs quoting in a shell is escaped.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b':')
    .remove(b'/')
    .remove(b'@');
const MAX_VALUE_BYTES: usize = 128;
const KEPT_BYTES: usize = 32;

/// A key in the store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoreKey {
    text: String,
    /// Where the identities start in the text, unless everybody shares the key.
    identity_start: Option<usize>,
}

impl StoreKey {
    /// The key for an Envoy descriptor, as `envoy:edge,remote_address=192.0.2.1`. Its entries keep
    /// their order.
    pub fn for_descriptor<'a>(
        domain: &str,
        entries: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> StoreKey {
        let mut text = String::from("envoy:");
        let identity_start = text.len();
        text.extend(percent_encode(domain.as_bytes(), ESCAPED));
        for (name, value) in entries {
            text.push(',');
            text.extend(percent_encode(name.as_bytes(), ESCAPED));
            text += &part(("", ""), value.as_bytes());
        }
        StoreKey::new(text, Some(identity_start))
    }

    /// The key, as the store has it.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Whom it counts, as in `ip=192.0.2.1`. It is `None` if everybody shares the key.
    pub fn identity(&self) -> Option<&str> {
        Some(&self.text[self.identity_start?..])
    }

    /// A key that is too long keeps its start, and a hash of all of it.
    fn new(text: String, identity_start: Option<usize>) -> StoreKey {
        if text.len() <= tollgate_core::MAX_KEY_BYTES {
            return StoreKey {
                text,
                identity_start,
            };
        }
        StoreKey {
            text: format!("{}+{}", &text[..MAX_VALUE_BYTES], digest(text.as_bytes())),
            identity_start: identity_start.map(|start| start.min(MAX_VALUE_BYTES)),
        }
    }
}

impl fmt::Display for StoreKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// 128 bits of a hash, in hex.
pub(crate) fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes)[..16]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// One identity, as `header.x-api-key=key-7f3a`. A long value keeps its start, and a hash of all of it.
pub(crate) fn part((kind, name): (&str, &str), value: &[u8]) -> String {
    let mut part =
        String::with_capacity(kind.len() + name.len() + value.len().min(MAX_VALUE_BYTES) + 2);
    part.push_str(kind);
    if !name.is_empty() {
        part.push('.');
        part.extend(percent_encode(name.as_bytes(), ESCAPED));
    }
    part.push('=');
    if value.len() <= MAX_VALUE_BYTES {
        part.extend(percent_encode(value, ESCAPED));
    } else {
        let _ = write!(
            part,
            "{}+{}",
            percent_encode(&value[..KEPT_BYTES], ESCAPED),
            digest(value)
        );
    }
    part
}

pub(crate) fn account(name: &str) -> String {
    part(("account", ""), name.as_bytes())
}

/// The key for these identities together, in any order. `own` names a rule that shares it with no other.
pub(crate) fn join(own: Option<&str>, mut parts: Vec<String>) -> StoreKey {
    parts.sort_unstable();
    parts.dedup();
    let mut key = String::with_capacity(64) + "rl:";
    if let Some(rule) = own {
        key += &part(("rule", ""), rule.as_bytes());
        key.push(',');
    }
    let identity_start = key.len();
    match &parts[..] {
        [] => return StoreKey::new(key + "all", None),
        [only] => key += only,
        _ => key += &parts.join(","),
    }
    StoreKey::new(key, Some(identity_start))
}
