//! `/v1/rules`: the rules in force, and their history. A version's number is its ETag.

use axum::body::Body;
use axum::extract::{Path, Query};
use axum::http::header::{CONTENT_TYPE, ETAG, IF_MATCH, IF_NONE_MATCH};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;

use super::body::{json_response, read_body};
use super::state::{ControlState, run_blocking};
use crate::db::versions::{self, StoredVersion};
use crate::precondition::listed_etags;
use crate::problem::Problem;
use crate::roles::Caller;
use crate::service::Control;
use crate::text;

pub(super) const MAX_RULES_BYTES: usize = 16 << 20;

pub(super) async fn get(control: ControlState, headers: HeaderMap) -> Response {
    let active = control.active_rules();
    if has_etag(&headers, IF_NONE_MATCH, active.version) {
        return (StatusCode::NOT_MODIFIED, etag_header(active.version)).into_response();
    }
    toml_response(active.version, active.text.clone())
}

pub(super) async fn put(
    control: ControlState,
    caller: Caller,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Problem> {
    with_rules_text(&control, body, move |control, text| {
        save(control, &caller, text, None, &headers)
    })
    .await
}

/// Reads the rules file in a body, and runs `work` with its text on a thread that may block.
pub(super) async fn with_rules_text(
    control: &ControlState,
    body: Body,
    work: impl FnOnce(&Control, String) -> Result<Response, Problem> + Send + 'static,
) -> Result<Response, Problem> {
    let bytes = read_body(body, MAX_RULES_BYTES).await?;
    run_blocking(control, move |control| {
        work(control, text::decode(&bytes)?.into_owned())
    })
    .await
}

#[derive(Deserialize)]
pub(super) struct PageQuery {
    before: Option<i64>,
}

pub(super) async fn list_versions(
    control: ControlState,
    Query(query): Query<PageQuery>,
) -> Result<Response, Problem> {
    let before = query.before.unwrap_or(i64::MAX);
    run_blocking(&control, move |control| {
        let page = versions::list(&control.open_reader()?, before)?;
        Ok(json_response(page))
    })
    .await
}

pub(super) async fn get_version(
    control: ControlState,
    Path(number): Path<String>,
) -> Result<Response, Problem> {
    let stored = run_blocking(&control, move |control| find_version(control, &number)).await?;
    Ok(toml_response(stored.version, stored.text))
}

pub(super) async fn restore(
    control: ControlState,
    caller: Caller,
    Path(number): Path<String>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    run_blocking(&control, move |control| {
        let stored = find_version(control, &number)?;
        save(
            control,
            &caller,
            stored.text,
            Some(stored.version),
            &headers,
        )
    })
    .await
}

/// Saves a new version, unless `If-Match` asks for a version that is not the one in force.
fn save(
    control: &Control,
    caller: &Caller,
    text: String,
    restored_from: Option<i64>,
    headers: &HeaderMap,
) -> Result<Response, Problem> {
    let is_expected = |version| may_replace(headers, version);
    let saved = control.set_rules(caller, text, restored_from, is_expected)?;
    Ok((etag_header(saved.version), json_response(saved)).into_response())
}

pub(super) fn may_replace(headers: &HeaderMap, version: i64) -> bool {
    !headers.contains_key(IF_MATCH) || has_etag(headers, IF_MATCH, version)
}

fn find_version(control: &Control, number: &str) -> Result<StoredVersion, Problem> {
    let stored = match number.parse() {
        Ok(version) => versions::get(&control.open_reader()?, version)?,
        Err(_) => None,
    };
    stored.ok_or_else(|| Problem::not_found("there is no such version"))
}

/// Whether a conditional header lists a version's ETag, or `*`.
fn has_etag(headers: &HeaderMap, name: HeaderName, version: i64) -> bool {
    let version = version.to_string();
    let etags = listed_etags(headers, name);
    etags.into_iter().any(|etag| etag == "*" || etag == version)
}

fn etag_header(version: i64) -> [(HeaderName, String); 1] {
    [(ETAG, format!("\"{version}\""))]
}

fn toml_response(version: i64, text: String) -> Response {
    let content_type = [(CONTENT_TYPE, "application/toml; charset=utf-8")];
    (etag_header(version), content_type, text).into_response()
}
