//! Puts rate limit headers on a response that may have the backend's own.

use http::header::RETRY_AFTER;
use http::{HeaderMap, HeaderName, HeaderValue};
use tollgate_rules::LimitHeaderNames;

/// The set that has no suffix.
pub(crate) static MAIN_NAMES: LimitHeaderNames = LimitHeaderNames {
    limit: HeaderName::from_static("x-ratelimit-limit"),
    remaining: HeaderName::from_static("x-ratelimit-remaining"),
    reset: HeaderName::from_static("x-ratelimit-reset"),
};
static IETF_STATUS: HeaderName = HeaderName::from_static("ratelimit");
static IETF_POLICY: HeaderName = HeaderName::from_static("ratelimit-policy");

/// The values of one set of `X-RateLimit-*`.
pub(crate) struct HeaderSet {
    pub(crate) limit: u64,
    pub(crate) remaining: u64,
    /// Unix seconds.
    pub(crate) reset_at: u64,
}

impl HeaderSet {
    /// Writes the whole set, unless the backend's has less remaining. Two sets are never mixed.
    pub(crate) fn write(&self, headers: &mut HeaderMap, names: &LimitHeaderNames) {
        let theirs = list_items(headers, &names.remaining).filter_map(read_count);
        if !backend_has_less(theirs.min(), self.remaining, headers) {
            headers.insert(&names.limit, self.limit.into());
            headers.insert(&names.remaining, self.remaining.into());
            headers.insert(&names.reset, self.reset_at.into());
        }
    }
}

/// One item for each of the IETF's two headers.
pub(crate) struct IetfItems {
    pub(crate) policy: HeaderValue,
    pub(crate) status: HeaderValue,
    pub(crate) remaining: u64,
}

impl IetfItems {
    /// These headers are lists of named policies, so the backend's stay beside the gateway's. Early
    /// drafts have `RateLimit: limit=9, remaining=5`, which no item can join.
    pub(crate) fn write(self, headers: &mut HeaderMap) {
        let is_named = |line: &HeaderValue| line.as_bytes().starts_with(b"\"");
        let mut lines = headers.get_all(&IETF_STATUS).iter();
        let mut policy_lines = headers.get_all(&IETF_POLICY).iter();
        if lines.all(is_named) && policy_lines.all(is_named) {
            headers.append(&IETF_POLICY, self.policy);
            headers.append(&IETF_STATUS, self.status);
            return;
        }
        let theirs = list_items(headers, &IETF_STATUS)
            .find_map(|item| read_count(item.strip_prefix("remaining=")?));
        if !backend_has_less(theirs, self.remaining, headers) {
            headers.insert(&IETF_POLICY, self.policy);
            headers.insert(&IETF_STATUS, self.status);
        }
    }
}

/// In a tie, a backend that asks for a wait keeps the set that explains it.
fn backend_has_less(theirs: Option<u64>, ours: u64, headers: &HeaderMap) -> bool {
    match theirs {
        Some(theirs) => theirs < ours || (theirs == ours && headers.contains_key(RETRY_AFTER)),
        None => false,
    }
}

fn list_items<'a>(headers: &'a HeaderMap, name: &HeaderName) -> impl Iterator<Item = &'a str> {
    let lines = headers.get_all(name).into_iter();
    lines
        .flat_map(|line| line.to_str().unwrap_or_default().split(','))
        .map(str::trim)
}

/// Some backends write `598.0`. A negative number usually means that there is no limit.
fn read_count(text: &str) -> Option<u64> {
    let count: f64 = text.parse().ok()?;
    if count >= 0.0 {
        Some(count as u64)
    } else {
        None
    }
}
