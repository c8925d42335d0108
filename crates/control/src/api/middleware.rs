//! What happens around every handler: the token check, the form of errors, metrics and security headers.

use axum::extract::Request;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, HeaderValue};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::body::read_body;
use super::permissions;
use super::public_files::is_public;
use super::state::ControlState;
use crate::problem::Problem;
use crate::service::Control;
use crate::telemetry::RequestTimer;

/// The console runs no inline script, and loads nothing from another origin.
const CONSOLE_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
                              connect-src 'self'; img-src data:; base-uri 'none'; \
                              form-action 'none'; frame-ancestors 'none'";
const MAX_REJECTION_BYTES: usize = 4096;

/// Checks the token before any of the body is read.
pub(super) async fn guard(control: ControlState, mut request: Request, next: Next) -> Response {
    let timer = RequestTimer::start(request.uri().path());
    let mut response = match authorize(&control, &mut request) {
        Ok(()) => rejection_to_problem(next.run(request).await).await,
        Err(problem) => problem.into_response(),
    };
    add_security_headers(response.headers_mut());
    timer.finish(response.status());
    response
}

/// Leaves the caller in the request, for its handler.
fn authorize(control: &Control, request: &mut Request) -> Result<(), Problem> {
    let path = request.uri().path();
    if is_public(path) {
        return Ok(());
    }
    let caller = control.tokens.identify(request.headers())?;
    caller.require(permissions::needed_for(request.method(), path))?;
    request.extensions_mut().insert(caller);
    Ok(())
}

/// axum rejects a wrong method or a bad query in plain text. This turns that into a problem.
async fn rejection_to_problem(response: Response) -> Response {
    let status = response.status();
    let is_problem = response
        .headers()
        .get(CONTENT_TYPE)
        .is_some_and(|content_type| content_type == "application/problem+json");
    if is_problem || !status.is_client_error() {
        return response;
    }
    let text = read_body(response.into_body(), MAX_REJECTION_BYTES)
        .await
        .unwrap_or_default();
    if text.is_empty() {
        return Problem::new(status, "see /openapi.json").into_response();
    }
    Problem::new(status, String::from_utf8_lossy(&text)).into_response()
}

fn add_security_headers(headers: &mut HeaderMap) {
    for (name, value) in [
        (CACHE_CONTROL, "no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CONTENT_SECURITY_POLICY, CONSOLE_POLICY),
    ] {
        headers.insert(name, HeaderValue::from_static(value));
    }
}
