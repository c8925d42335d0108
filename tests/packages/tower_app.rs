//! The application that README.md describes, behind the tower layer. With no `RULES` it has no
//! layer, and is the proxy's backend.

use std::convert::Infallible;
use std::env;
use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::response::Response;
use futures_util::{StreamExt, stream};
use serde_json::Value;
use tollgate_gateway::{Limiter, RateLimitLayer, Rules};

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let mut app = Router::new().fallback(answer);
    if let Ok(rules) = env::var("RULES") {
        let timeout = Duration::from_millis(env::var("STORE_TIMEOUT_MS")?.parse()?);
        let limiter = Limiter::builder()
            .timeout(timeout)
            .connect([env::var("STORE")?])?;
        app = app.layer(RateLimitLayer::new(Rules::watch(rules)?, limiter));
    }
    let port: u16 = env::var("PORT")?.parse()?;
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await?;
    let service = app.into_make_service_with_connect_info::<SocketAddr>();
    Ok(axum::serve(listener, service).await?)
}

async fn answer(headers: HeaderMap, body: Bytes) -> Result<Response, StatusCode> {
    reply_to(&headers, body).ok_or(StatusCode::BAD_REQUEST)
}

fn reply_to(headers: &HeaderMap, body: Bytes) -> Option<Response> {
    let reply: Value = match headers.get("x-reply") {
        Some(header) => serde_json::from_slice(header.as_bytes()).ok()?,
        None => Value::Null,
    };
    let pause = Duration::from_millis(reply["pause_ms"].as_u64().unwrap_or(0));
    let body = match reply["pieces"].as_array() {
        Some(pieces) => with_pauses(pieces.clone(), pause),
        None => Body::from(body),
    };
    let mut response = Response::builder()
        .status(reply["status"].as_u64().unwrap_or(200) as u16)
        .header("content-type", "text/plain")
        .header("x-worker", std::process::id())
        .body(body)
        .ok()?;
    for (name, value) in reply["headers"].as_object().into_iter().flatten() {
        let name: HeaderName = name.parse().ok()?;
        let value = value.as_str()?.parse().ok()?;
        response.headers_mut().insert(name, value);
    }
    Some(response)
}

fn with_pauses(pieces: Vec<Value>, pause: Duration) -> Body {
    Body::from_stream(stream::iter(pieces).then(move |piece| async move {
        tokio::time::sleep(pause).await;
        Ok::<_, Infallible>(piece.as_str().unwrap_or_default().to_owned())
    }))
}
