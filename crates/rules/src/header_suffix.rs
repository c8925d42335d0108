//! The names of the headers in which a rule with `header_suffix` reports itself.

use http::HeaderName;

const MAX_SUFFIX_BYTES: usize = 64;

/// The names of one set of rate limit headers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LimitHeaderNames {
    /// For the limit's capacity.
    pub limit: HeaderName,
    /// For what remains of it.
    pub remaining: HeaderName,
    /// For when it is unused again.
    pub reset: HeaderName,
}

impl LimitHeaderNames {
    pub(crate) fn with_suffix(suffix: &str) -> Result<LimitHeaderNames, &'static str> {
        let is_word =
            |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric());
        if suffix.len() > MAX_SUFFIX_BYTES || !suffix.split(['-', '_']).all(is_word) {
            return Err("a suffix has 1 to 64 letters and digits, with - or _ between words");
        }
        let name = |field: &str| {
            HeaderName::try_from(format!("x-ratelimit-{field}-{suffix}")).expect("it is a token")
        };
        Ok(LimitHeaderNames {
            limit: name("limit"),
            remaining: name("remaining"),
            reset: name("reset"),
        })
    }
}
