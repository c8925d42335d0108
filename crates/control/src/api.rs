//! The routes, and what all of them share.

mod clients;
mod feed;
mod rules;
mod store;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};

use crate::Control;
use crate::problem::{Outcome, Problem};

const BODY_TIMEOUT: Duration = Duration::from_secs(300);
/// Users' text cannot run, and nothing is loaded from elsewhere.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const SCRIPT: &str = "text/javascript; charset=utf-8";
/// What needs no token, since it is the same everywhere.
const PUBLIC: [(&str, &str, &str); 8] = [
    (
        "/",
        "text/html; charset=utf-8",
        include_str!("../console/index.html"),
    ),
    (
        "/console/style.css",
        "text/css; charset=utf-8",
        include_str!("../console/style.css"),
    ),
    (
        "/console/main.js",
        SCRIPT,
        include_str!("../console/main.js"),
    ),
    (
        "/console/page.js",
        SCRIPT,
        include_str!("../console/page.js"),
    ),
    (
        "/console/traffic.js",
        SCRIPT,
        include_str!("../console/traffic.js"),
    ),
    (
        "/console/client.js",
        SCRIPT,
        include_str!("../console/client.js"),
    ),
    (
        "/console/rules.js",
        SCRIPT,
        include_str!("../console/rules.js"),
    ),
    ("/healthz", "text/plain", "ok\n"),
];

type State = axum::extract::State<Arc<Control>>;

impl Control {
    /// The service's routes.
    pub fn router(self: &Arc<Control>) -> Router {
        let description = (
            [(CONTENT_TYPE, "application/json")],
            include_str!("../openapi.json"),
        );
        let routes = Router::new()
            .route("/openapi.json", get(description))
            .route("/v1/rules", get(rules::get).put(rules::put))
            .route("/v1/rules/versions", get(rules::versions))
            .route("/v1/rules/versions/{n}", get(rules::version))
            .route("/v1/rules/versions/{n}/restore", post(rules::restore))
            .route("/v1/clients", post(clients::import))
            .route(
                "/v1/clients/{*id}",
                get(clients::get).put(clients::put).delete(clients::delete),
            )
            .route("/v1/feed", get(feed::update))
            .route("/v1/feed/stream", get(feed::stream))
            .route("/v1/store", get(store::overview))
            .route("/v1/store/lookup", post(store::lookup))
            .route("/v1/store/reset", post(store::reset))
            .route("/v1/store/ban", post(store::ban))
            .route("/v1/store/unban", post(store::unban));
        let routes = PUBLIC
            .into_iter()
            .fold(routes, |routes, (path, kind, text)| {
                routes.route(path, get(([(CONTENT_TYPE, kind)], text)))
            });
        routes
            .fallback(async || {
                Problem::new(
                    StatusCode::NOT_FOUND,
                    "there is no such route; see /openapi.json",
                )
            })
            .layer(from_fn_with_state(self.clone(), guard))
            .with_state(self.clone())
    }
}

/// Checks the token before anything of a body is read.
async fn guard(control: State, request: Request, next: Next) -> Response {
    let path = request.uri().path();
    let only_reads = request.method().is_safe() && !path.starts_with("/v1/store");
    let admitted = match PUBLIC.iter().any(|(public, ..)| *public == path) {
        true => Ok(()),
        false => control.tokens.check(request.headers(), only_reads),
    };
    let mut response = match admitted {
        Ok(()) => as_problem(next.run(request).await).await,
        Err(problem) => problem.into_response(),
    };
    let headers = [
        (CACHE_CONTROL, "no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CONTENT_SECURITY_POLICY, POLICY),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// Gives axum's own refusals, as of a method or a query, the form of the others.
async fn as_problem(response: Response) -> Response {
    let is_problem = response
        .headers()
        .get(CONTENT_TYPE)
        .is_some_and(|kind| kind == "application/problem+json");
    if is_problem || !response.status().is_client_error() {
        return response;
    }
    let (status, text) = (
        response.status(),
        read_body(response.into_body(), 4096)
            .await
            .unwrap_or_default(),
    );
    let detail = if text.is_empty() {
        "see /openapi.json".into()
    } else {
        String::from_utf8_lossy(&text)
    };
    Problem::new(status, detail).into_response()
}

/// Runs work that blocks. It finishes even if its caller hangs up.
async fn blocking<T: Send + 'static>(
    control: &State,
    work: impl FnOnce(&Control) -> Outcome<T> + Send + 'static,
) -> Outcome<T> {
    let control = control.0.clone();
    tokio::task::spawn_blocking(move || work(&control))
        .await
        .map_err(Problem::internal)?
}

async fn read_body(body: Body, max_bytes: usize) -> Outcome<Bytes> {
    let too_large = || {
        Problem::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format_args!("this body may have {max_bytes} bytes at most"),
        )
    };
    if body.size_hint().lower() > max_bytes as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, max_bytes).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => Err(Problem::invalid(format_args!(
            "cannot read the body: {error}"
        ))),
        Err(_) => Err(Problem::new(
            StatusCode::REQUEST_TIMEOUT,
            "the body took more than 5 minutes to come",
        )),
    }
}

/// Whatever its `Content-Type`, which `curl -d` gets wrong.
async fn read_json<T: serde::de::DeserializeOwned>(body: Body) -> Outcome<T> {
    serde_json::from_slice(&read_body(body, 16 << 10).await?)
        .map_err(|error| Problem::invalid(format_args!("faulty JSON: {error}")))
}

fn json(value: impl serde::Serialize) -> Response {
    (
        [(CONTENT_TYPE, "application/json")],
        format!("{}\n", serde_json::json!(value)),
    )
        .into_response()
}
