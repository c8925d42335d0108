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

use crate::problem::Problem;

const BODY_TIMEOUT: Duration = Duration::from_secs(5 * 60);
const MAX_JSON_BYTES: usize = 16 << 10;

pub(super) async fn read_body(body: Body, max_bytes: usize) -> Result<Bytes, Problem> {
    if body.size_hint().lower() > max_bytes as u64 {
        return Err(too_large(max_bytes));
    }
    let reading = Limited::new(body, max_bytes).collect();
    let Ok(result) = tokio::time::timeout(BODY_TIMEOUT, reading).await else {
        let detail = "the body took more than 5 minutes to come";
        return Err(Problem::new(StatusCode::REQUEST_TIMEOUT, detail));
    };
    match result {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(too_large(max_bytes)),
        Err(error) => {
            let detail = format!("cannot read the body: {error}");
            Err(Problem::bad_request(detail))
        }
    }
}

fn too_large(max_bytes: usize) -> Problem {
    let detail = format!("this body may have {max_bytes} bytes at most");
    Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail)
}

/// Ignores `Content-Type`, because `curl -d` sends the wrong one.
pub(super) async fn read_json<T: DeserializeOwned>(body: Body) -> Result<T, Problem> {
    let bytes = read_body(body, MAX_JSON_BYTES).await?;
    serde_json::from_slice(&bytes)
        .map_err(|error| Problem::bad_request(format_args!("faulty JSON: {error}")))
}

/// One line of JSON. Going through a `Value` puts the fields in alphabetical order.
pub(super) fn json_response(value: impl Serialize) -> Response {
    let text = format!("{}\n", serde_json::json!(value));
    ([(CONTENT_TYPE, "application/json")], text).into_response()
}
