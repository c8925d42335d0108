//! Conditional headers, such as the `If-Match` of a write to one client.

use axum::http::header::IF_MATCH;
use axum::http::{HeaderMap, HeaderName};

/// The ETags that a request lists. It is `None` if the request has no such header.
pub(crate) struct IfMatch(Option<Vec<String>>);

impl IfMatch {
    pub(crate) fn of(headers: &HeaderMap) -> IfMatch {
        if !headers.contains_key(IF_MATCH) {
            return IfMatch(None);
        }
        let etags = listed_etags(headers, IF_MATCH);
        IfMatch(Some(etags.into_iter().map(str::to_owned).collect()))
    }

    /// `*` matches whatever `exists`.
    pub(crate) fn allows(&self, current: &str, exists: bool) -> bool {
        let Some(etags) = &self.0 else {
            return true;
        };
        let matches = |etag: &String| etag == bare(current) || (etag == "*" && exists);
        etags.iter().any(matches)
    }
}

/// The ETags in a conditional header, without their quotes.
pub(crate) fn listed_etags(headers: &HeaderMap, name: HeaderName) -> Vec<&str> {
    let mut etags = Vec::new();
    for value in headers.get_all(name) {
        let list = value.to_str().unwrap_or_default();
        etags.extend(list.split(',').map(bare));
    }
    etags
}

/// A proxy that compresses makes an ETag weak, and a shell strips its quotes.
fn bare(etag: &str) -> &str {
    etag.trim().trim_start_matches("W/").trim_matches('"')
}
