//! `/v1/clients/{id}` and the routes under it.
//!
//! An id may have slashes that are not escaped, which axum's patterns cannot follow with a suffix.
//! So a path that ends as one of the routes under a client is that route, and any other is an id.

use axum::body::Body;
use axum::extract::Request;
use axum::http::{Method, StatusCode};
use axum::response::Response;
use percent_encoding::percent_decode_str;

use super::state::ControlState;
use super::{blocks, clients, details, overrides, reset, usage};
use crate::precondition::IfMatch;
use crate::problem::Problem;
use crate::roles::Caller;
use crate::writes::one_client::ClientWrite;

const PREFIX: &str = "/v1/clients/";

pub(super) async fn get(
    control: ControlState,
    caller: Caller,
    request: Request,
) -> Result<Response, Problem> {
    let path = &request.uri().path()[PREFIX.len()..];
    match path.rsplit_once('/') {
        Some((id, "details")) => details::get(control, decode(id)?).await,
        Some((id, "usage")) => usage::get(control, decode(id)?).await,
        Some(_) | None => clients::get(control, caller, decode(path)?).await,
    }
}

pub(super) async fn write(
    control: ControlState,
    caller: Caller,
    request: Request<Body>,
) -> Result<Response, Problem> {
    let (head, body) = request.into_parts();
    let (id, part) = split(&head.method, &head.uri.path()[PREFIX.len()..]);
    let write = ClientWrite {
        caller,
        id: decode(id)?,
        if_match: IfMatch::of(&head.headers),
    };
    match (head.method, part) {
        (Method::PUT, Part::Entry) => clients::put(control, write, body).await,
        (Method::DELETE, Part::Entry) => clients::delete(control, write).await,
        (Method::PUT, Part::Block) => blocks::put(control, write, body).await,
        (Method::DELETE, Part::Block) => blocks::delete(control, write).await,
        (Method::PUT, Part::Override(rule)) => {
            overrides::put(control, write, decode(rule)?, body).await
        }
        (Method::DELETE, Part::Override(rule)) => {
            overrides::delete(control, write, decode(rule)?).await
        }
        (Method::POST, Part::Reset) => reset::post(control, write, body).await,
        _ => Err(Problem::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "see /openapi.json",
        )),
    }
}

/// What a write is to.
enum Part<'a> {
    Entry,
    Block,
    Override(&'a str),
    Reset,
}

fn split<'a>(method: &Method, path: &'a str) -> (&'a str, Part<'a>) {
    let Some((start, last)) = path.rsplit_once('/') else {
        return (path, Part::Entry);
    };
    if let Some(id) = start.strip_suffix("/overrides") {
        return (id, Part::Override(last));
    }
    match last {
        "block" => (start, Part::Block),
        "reset" if method == Method::POST => (start, Part::Reset),
        _ => (path, Part::Entry),
    }
}

fn decode(text: &str) -> Result<String, Problem> {
    match percent_decode_str(text).decode_utf8() {
        Ok(decoded) => Ok(decoded.into_owned()),
        Err(_) => Err(Problem::bad_request(
            "the path must be UTF-8, percent-encoded",
        )),
    }
}
