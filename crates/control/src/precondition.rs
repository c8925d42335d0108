//! The `If-Match` header of a write to one client.

use axum::http::HeaderMap;
use axum::http::header::IF_MATCH;

/// The ETags that a request lists. It is `None` if the request has no such header.
pub(crate) struct IfMatch(Option<Vec<String>>);

impl IfMatch {
    pub(crate) fn of(headers: &HeaderMap) -> IfMatch {
        if !headers.contains_key(IF_MATCH) {
            return IfMatch(None);
        }
        let mut etags = Vec::new();
        for value in headers.get_all(IF_MATCH) {
            let list = value.to_str().unwrap_or_default();
            etags.extend(list.split(',').map(|etag| bare(etag).to_owned()));
        }
        IfMatch(Some(etags))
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

/// A proxy that compresses makes an ETag weak, and a shell strips its quotes.
fn bare(etag: &str) -> &str {
    etag.trim().trim_start_matches("W/").trim_matches('"')
}
