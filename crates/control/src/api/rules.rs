//! `/v1/rules`, and its history.

use axum::body::Body;
use axum::extract::{Path, Query};
use axum::http::header::{CONTENT_TYPE, ETAG, IF_MATCH, IF_NONE_MATCH};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;

use super::{State, blocking, json, read_body};
use crate::db::versions;
use crate::problem::{Outcome, Problem};
use crate::{Control, import};

const MAX_RULES_BYTES: usize = 16 << 20;

fn etag(version: i64) -> [(HeaderName, String); 1] {
    [(ETAG, format!("\"{version}\""))]
}

fn toml(version: i64, text: String) -> Response {
    (
        etag(version),
        [(CONTENT_TYPE, "application/toml; charset=utf-8")],
        text,
    )
        .into_response()
}

/// Whether a header names a version. A proxy that compresses makes tags weak, and a shell takes their quotes.
fn names(headers: &HeaderMap, header: HeaderName, version: i64) -> bool {
    let mut tags = headers
        .get_all(header)
        .into_iter()
        .flat_map(|line| line.to_str())
        .flat_map(|line| line.split(','));
    tags.any(|tag| {
        ["*", &version.to_string()].contains(&tag.trim().trim_start_matches("W/").trim_matches('"'))
    })
}

fn write(
    control: &Control,
    text: String,
    restored_from: Option<i64>,
    headers: &HeaderMap,
) -> Outcome<Response> {
    let expects = |version| !headers.contains_key(IF_MATCH) || names(headers, IF_MATCH, version);
    let made = control.set_rules(text, restored_from, expects)?;
    Ok((etag(made.version), json(made)).into_response())
}

fn stored(control: &Control, number: &str) -> Outcome<(i64, String)> {
    let missing = || Problem::new(StatusCode::NOT_FOUND, "there is no such version");
    let version = number.parse().map_err(|_| missing())?;
    Ok((
        version,
        versions::text(&control.reader()?, version)?.ok_or_else(missing)?,
    ))
}

pub(super) async fn get(control: State, headers: HeaderMap) -> Response {
    let current = control.current();
    match names(&headers, IF_NONE_MATCH, current.version) {
        true => (StatusCode::NOT_MODIFIED, etag(current.version)).into_response(),
        false => toml(current.version, current.text.clone()),
    }
}

pub(super) async fn put(control: State, headers: HeaderMap, body: Body) -> Outcome<Response> {
    let body = read_body(body, MAX_RULES_BYTES).await?;
    blocking(&control, move |control| {
        write(control, import::decode(&body)?.into(), None, &headers)
    })
    .await
}

#[derive(Deserialize)]
pub(super) struct Page {
    before: Option<i64>,
}

pub(super) async fn versions(control: State, Query(page): Query<Page>) -> Outcome<Response> {
    blocking(&control, move |control| {
        Ok(json(versions::list(
            &control.reader()?,
            page.before.unwrap_or(i64::MAX),
        )?))
    })
    .await
}

pub(super) async fn version(control: State, Path(number): Path<String>) -> Outcome<Response> {
    blocking(&control, move |control| {
        stored(control, &number).map(|(version, text)| toml(version, text))
    })
    .await
}

pub(super) async fn restore(
    control: State,
    Path(number): Path<String>,
    headers: HeaderMap,
) -> Outcome<Response> {
    blocking(&control, move |control| {
        let (version, text) = stored(control, &number)?;
        write(control, text, Some(version), &headers)
    })
    .await
}
