//! Error responses, as RFC 9457's `application/problem+json`.

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};
use serde_json::{Value, json};

/// An error response.
#[derive(Debug)]
pub struct Problem {
    status: StatusCode,
    body: Value,
}

impl Problem {
    /// A problem with a sentence that says what went wrong.
    pub fn new(status: StatusCode, detail: &str) -> Problem {
        let body = json!({
            "type": "about:blank",
            "title": status.canonical_reason(),
            "status": status.as_u16(),
            "detail": detail,
        });
        Problem { status, body }
    }

    /// Adds a field to the body.
    pub fn insert(&mut self, name: &str, value: impl Into<Value>) {
        self.body[name] = value.into();
    }

    /// The response, with any kind of body that can be made from text.
    pub fn into_response<B: From<String>>(self) -> Response<B> {
        let mut response = Response::new(B::from(format!("{}\n", self.body)));
        *response.status_mut() = self.status;
        let media_type = HeaderValue::from_static("application/problem+json");
        response.headers_mut().insert(CONTENT_TYPE, media_type);
        response
    }

    /// The sentence in another server's problem, made safe to log.
    pub fn read_detail(body: &[u8]) -> Option<String> {
        let problem: Value = serde_json::from_slice(body).ok()?;
        Some(problem["detail"].as_str()?.replace(char::is_control, " "))
    }
}
