//! The CORS headers that let a page read a denial and its limits.

use http::header::{
    ACCESS_CONTROL_ALLOW_CREDENTIALS, ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS,
    VARY,
};
use http::{HeaderMap, HeaderName, HeaderValue};
use tollgate_rules::CorsAccess;

const ALWAYS_EXPOSED: [&str; 4] = [
    "Retry-After",
    "X-RateLimit-Limit",
    "X-RateLimit-Remaining",
    "X-RateLimit-Reset",
];
/// How the names start of the headers that are exposed if the response has them.
const EXPOSED_PREFIXES: [&str; 4] = ["x-ratelimit-", "ratelimit", "grpc-status", "grpc-message"];

/// For an answer of the gateway's own.
pub(crate) fn allow(headers: &mut HeaderMap, access: &CorsAccess) {
    match access {
        CorsAccess::Listed(origin) => {
            headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
            let yes = HeaderValue::from_static("true");
            headers.insert(ACCESS_CONTROL_ALLOW_CREDENTIALS, yes);
        }
        CorsAccess::Public => {
            headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
        }
        CorsAccess::Withheld => add_to_list(headers, VARY, &["Origin"]),
    }
    expose_limits(headers, access);
}

/// For the backend's response. Which origins may read that at all is left to the backend.
pub(crate) fn expose_limits(headers: &mut HeaderMap, access: &CorsAccess) {
    if *access == CorsAccess::Withheld {
        return;
    }
    let present: Vec<HeaderName> = headers.keys().filter(is_exposed).cloned().collect();
    let mut names = ALWAYS_EXPOSED.to_vec();
    names.extend(present.iter().map(HeaderName::as_str));
    add_to_list(headers, ACCESS_CONTROL_EXPOSE_HEADERS, &names);
    add_to_list(headers, VARY, &["Origin"]);
}

fn is_exposed(name: &&HeaderName) -> bool {
    let name = name.as_str();
    EXPOSED_PREFIXES.iter().any(|start| name.starts_with(start))
}

/// Adds the items that a header's list lacks. The list becomes one line.
fn add_to_list(headers: &mut HeaderMap, name: HeaderName, additions: &[&str]) {
    let mut items: Vec<&[u8]> = Vec::new();
    for line in headers.get_all(&name) {
        let line_items = line.as_bytes().split(|byte| *byte == b',');
        items.extend(line_items.map(<[u8]>::trim_ascii));
    }
    items.retain(|item| !item.is_empty());
    for addition in additions.iter().map(|addition| addition.as_bytes()) {
        if !items.iter().any(|item| item.eq_ignore_ascii_case(addition)) {
            items.push(addition);
        }
    }
    let line = HeaderValue::try_from(items.join(&b", "[..])).expect("it is made of valid values");
    headers.insert(name, line);
}
