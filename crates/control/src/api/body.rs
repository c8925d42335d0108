//! Reads request bodies within limits of size and time, and writes JSON responses.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};

use crate::problem::Problem;

const BODY_TIMEOUT: Duration = Duration::from_secs(5 * 60);
const MAX_JSON_BYTES: usize = 16 << 10;

/// Reads a body a piece at a time.
pub(super) struct BodyReader {
    body: Limited<Body>,
    max_bytes: usize,
    /// It is set by the first read.
    deadline: Option<Instant>,
}

impl BodyReader {
    pub(super) fn new(body: Body, max_bytes: usize) -> Result<BodyReader, Problem> {
        if body.size_hint().lower() > max_bytes as u64 {
            return Err(too_large(max_bytes));
        }
        Ok(BodyReader {
            body: Limited::new(body, max_bytes),
            max_bytes,
            deadline: None,
        })
    }

    pub(super) async fn next_chunk(&mut self) -> Result<Option<Bytes>, Problem> {
        let deadline = *self.deadline.get_or_insert(Instant::now() + BODY_TIMEOUT);
        let Ok(frame) = timeout_at(deadline, self.body.frame()).await else {
            let detail = "the body took more than 5 minutes to come";
            return Err(Problem::new(StatusCode::REQUEST_TIMEOUT, detail));
        };
        match frame {
            None => Ok(None),
            Some(Ok(frame)) => Ok(Some(frame.into_data().unwrap_or_default())),
            Some(Err(error)) if error.is::<LengthLimitError>() => Err(too_large(self.max_bytes)),
            Some(Err(error)) => {
                let detail = format!("cannot read the body: {error}");
                Err(Problem::bad_request(detail))
            }
        }
    }
}

pub(super) async fn read_body(body: Body, max_bytes: usize) -> Result<Bytes, Problem> {
    let mut body = BodyReader::new(body, max_bytes)?;
    let mut bytes = Vec::new();
    while let Some(chunk) = body.next_chunk().await? {
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes.into())
}

fn too_large(max_bytes: usize) -> Problem {
    let detail = format!("this body may have {max_bytes} bytes at most");
    Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail)
}

/// Ignores `Content-Type`, because `curl -d` sends the wrong one.
pub(super) async fn read_json<T: DeserializeOwned>(body: Body) -> Result<T, Problem> {
    parse_json(&read_body(body, MAX_JSON_BYTES).await?)
}

/// An empty body gives the default.
pub(super) async fn read_optional_json<T: DeserializeOwned + Default>(
    body: Body,
) -> Result<T, Problem> {
    let bytes = read_body(body, MAX_JSON_BYTES).await?;
    if bytes.trim_ascii().is_empty() {
        return Ok(T::default());
    }
    parse_json(&bytes)
}

fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Problem> {
    serde_json::from_slice(bytes)
        .map_err(|error| Problem::bad_request(format_args!("faulty JSON: {error}")))
}

/// One line of JSON. Going through a `Value` puts the fields in alphabetical order.
pub(super) fn json_response(value: impl Serialize) -> Response {
    let text = format!("{}\n", serde_json::json!(value));
    ([(CONTENT_TYPE, "application/json")], text).into_response()
}
