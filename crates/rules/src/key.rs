//! Store keys: readable, stable, and never the same for two identities.
//!
//! Keys are stored with the counts, so a change to their format would reset everybody's usage.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use sha2::{Digest, Sha256};
use tollgate_core::MAX_KEY_BYTES;

use crate::client_id::ClientId;

/// Everything that separates a key's parts, picks its slot or needs quoting in a shell is escaped.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b':')
    .remove(b'/')
    .remove(b'@');

/// A longer value is replaced by its start and a hash.
const MAX_VALUE_BYTES: usize = 128;
/// How much of the start of a long value is kept.
const KEPT_VALUE_BYTES: usize = 32;
/// How much of the start of a long key is kept.
const KEPT_KEY_BYTES: usize = 128;
/// A hashed value shows a quarter of its bytes, up to this many.
pub(crate) const SHOWN_SECRET_BYTES: usize = 8;
const DIGEST_BYTES: usize = 16;
/// Most keys fit in this much, and so need one allocation.
const TYPICAL_KEY_BYTES: usize = 64;

/// What an identity's value is, such as `header.x-api-key`. It comes before the `=` in a key.
#[derive(Clone, Copy)]
pub(crate) struct Label<'a> {
    pub(crate) kind: &'static str,
    /// Empty for a kind that has no names, such as `ip`.
    pub(crate) name: &'a str,
}

impl Label<'static> {
    pub(crate) const ACCOUNT: Label<'static> = Label::unnamed("account");
    /// For an id that the application gave in a [`Caller`](crate::Caller).
    pub(crate) const CALLER: Label<'static> = Label::unnamed("caller");
    pub(crate) const IP: Label<'static> = Label::unnamed("ip");
    const RULE: Label<'static> = Label::unnamed("rule");

    pub(crate) const fn unnamed(kind: &'static str) -> Label<'static> {
        Label { kind, name: "" }
    }
}

/// A key in the store.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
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
        entries: impl IntoIterator<Item = (&'a str, &'a [u8])>,
    ) -> StoreKey {
        let mut text = String::from("envoy:");
        let identity_start = text.len();
        text.extend(percent_encode(domain.as_bytes(), ESCAPED));
        for (name, value) in entries {
            text.push(',');
            text.extend(percent_encode(name.as_bytes(), ESCAPED));
            text.push('=');
            push_value(&mut text, value);
        }
        StoreKey::new(text, Some(identity_start))
    }

    /// The key for these identities together, in any order. `scope` is the name of a rule that
    /// shares the key with no other.
    pub(crate) fn for_identities(scope: Option<&str>, mut identities: Vec<String>) -> StoreKey {
        let mut text = String::with_capacity(TYPICAL_KEY_BYTES);
        text.push_str("rl:");
        if let Some(rule_name) = scope {
            push_identity(&mut text, Label::RULE, rule_name.as_bytes());
            text.push(',');
        }
        if identities.is_empty() {
            text.push_str("all");
            return StoreKey::new(text, None);
        }
        identities.sort_unstable();
        identities.dedup();
        let identity_start = text.len();
        for (index, identity) in identities.iter().enumerate() {
            if index > 0 {
                text.push(',');
            }
            text.push_str(identity);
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
        if text.len() <= MAX_KEY_BYTES {
            return StoreKey {
                text,
                identity_start,
            };
        }
        StoreKey {
            text: format!("{}+{}", &text[..KEPT_KEY_BYTES], digest(text.as_bytes())),
            identity_start: identity_start.map(|start| start.min(KEPT_KEY_BYTES)),
        }
    }
}

impl fmt::Display for StoreKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// One identity as a key spells it, such as `header.x-api-key=key-7f3a`.
pub(crate) fn format_identity(label: Label, value: &[u8]) -> String {
    let value_len = value.len().min(MAX_VALUE_BYTES);
    let unescaped_len = label.kind.len() + label.name.len() + ".=".len() + value_len;
    let mut text = String::with_capacity(unescaped_len);
    push_identity(&mut text, label, value);
    text
}

/// An identity that hides its value, such as `header.x-api-key=ke+9f2c…`. The hash is the one by
/// which the client table knows that name.
pub(crate) fn format_hashed_identity(label: Label, value: &[u8]) -> String {
    join_hashed_identity(label, shown_prefix(value), ClientId::of_name(value))
}

pub(crate) fn join_hashed_identity(label: Label, prefix: &[u8], id: ClientId) -> String {
    let hash = u128::from_be_bytes(id.0);
    format!("{}+{hash:032x}", format_identity(label, prefix))
}

/// As much of a hashed value as may be shown.
pub(crate) fn shown_prefix(value: &[u8]) -> &[u8] {
    &value[..SHOWN_SECRET_BYTES.min(value.len() / 4)]
}

fn push_identity(text: &mut String, label: Label, value: &[u8]) {
    text.push_str(label.kind);
    if !label.name.is_empty() {
        text.push('.');
        text.extend(percent_encode(label.name.as_bytes(), ESCAPED));
    }
    text.push('=');
    push_value(text, value);
}

/// A long value keeps its start, and a hash of all of it.
fn push_value(text: &mut String, value: &[u8]) {
    if value.len() <= MAX_VALUE_BYTES {
        text.extend(percent_encode(value, ESCAPED));
    } else {
        text.extend(percent_encode(&value[..KEPT_VALUE_BYTES], ESCAPED));
        text.push('+');
        text.push_str(&digest(value));
    }
}

/// The first 128 bits of the SHA-256 hash, in hex.
pub(crate) fn digest(bytes: &[u8]) -> String {
    let hash = Sha256::digest(bytes);
    let start: [u8; DIGEST_BYTES] = std::array::from_fn(|index| hash[index]);
    format!("{:032x}", u128::from_be_bytes(start))
}
