//! The replies about one client. Each has the client's ETag.

use axum::http::StatusCode;
use axum::http::header::ETAG;
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use super::body::json_response;
use crate::client_state::ClientState;
use crate::writes::one_client::Written;

#[derive(Serialize)]
struct WithWarnings<T> {
    #[serde(flatten)]
    value: T,
    warnings: Vec<String>,
}

pub(super) fn with_etag(state: &ClientState, reply: impl IntoResponse) -> Response {
    ([(ETAG, state.etag())], reply).into_response()
}

/// For an override or a block that was written.
pub(super) fn saved(value: impl Serialize, written: Written) -> Response {
    let warnings = written.warnings;
    with_etag(
        &written.state,
        json_response(WithWarnings { value, warnings }),
    )
}

pub(super) fn removed(written: &Written) -> Response {
    with_etag(&written.state, StatusCode::NO_CONTENT)
}
