//! The claims of a token, by the names that `jwt:` sources give them.

use std::collections::VecDeque;

use serde_json::{Map, Value};

/// The length of the longest name that a source can have, with its dots.
pub(crate) const MAX_CLAIM_NAME_BYTES: usize = 256;
/// Past this, different numbers are read as the same `f64`.
const MAX_EXACT_FLOAT: f64 = (1_u64 << 53) as f64;
/// About what the allocator adds to a claim's two strings.
const ALLOCATOR_BYTES: usize = 32;

/// The strings, numbers and booleans of a token's payload, as text.
#[derive(Debug)]
pub struct Claims(Box<[Claim]>);

#[derive(Debug)]
struct Claim {
    /// The names that lead to it, joined with dots.
    name: Box<str>,
    value: Box<str>,
}

impl Claims {
    /// Flattens a payload. A name may have dots of its own, so two claims can get the same name.
    /// The one that is nested less deeply is kept.
    pub fn new(payload: &Map<String, Value>) -> Claims {
        let mut claims = Vec::new();
        let mut objects = VecDeque::from([(String::new(), payload)]);
        while let Some((prefix, object)) = objects.pop_front() {
            for (key, value) in object {
                if prefix.len() + key.len() > MAX_CLAIM_NAME_BYTES {
                    continue;
                }
                let name = format!("{prefix}{key}");
                if let Value::Object(nested) = value {
                    objects.push_back((name + ".", nested));
                } else if let Some(text) = text_of(value) {
                    claims.push(Claim {
                        name: name.into(),
                        value: text.into(),
                    });
                }
            }
        }
        claims.sort_by(|a, b| a.name.cmp(&b.name));
        claims.dedup_by(|a, b| a.name == b.name);
        Claims(claims.into())
    }

    /// About how much memory they take.
    pub fn size_in_bytes(&self) -> usize {
        let overhead = size_of::<Claim>() + ALLOCATOR_BYTES;
        let size = |claim: &Claim| overhead + claim.name.len() + claim.value.len();
        self.0.iter().map(size).sum()
    }

    /// The value of the claim with this name.
    pub fn get(&self, name: &str) -> Option<&str> {
        let found = self.0.binary_search_by(|claim| (*claim.name).cmp(name));
        Some(&self.0[found.ok()?].value)
    }
}

fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(flag) => Some(flag.to_string()),
        Value::Number(number) if number.is_f64() => {
            let float = number.as_f64()?;
            if float.abs() >= MAX_EXACT_FLOAT {
                return None;
            }
            Some(float.to_string())
        }
        Value::Number(integer) => Some(integer.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}
