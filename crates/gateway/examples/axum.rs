//! An axum application behind the layer: `cargo run -p tollgate-gateway --example axum`.
//!
//! Then `curl -i localhost:3000` four times, or with `-H 'X-Demo-User: ann'` for a higher tier.

use std::net::SocketAddr;

use axum::extract::Request;
use axum::middleware::map_request;
use axum::{Router, routing::get};
use tollgate_gateway::{Caller, Limiter, RateLimitLayer, Rules};

const RULES: &str = r#"
[[rules]]
name = "api"
limits = ["3/min token"]
tiers.member = ["100/min token"]
"#;

/// Stands where a real application would check a session or a token.
async fn authenticate(mut request: Request) -> Request {
    if let Some(user) = request
        .headers()
        .get("x-demo-user")
        .and_then(|user| user.to_str().ok())
    {
        let caller = Caller::new(user).with_tier("member");
        request.extensions_mut().insert(caller);
    }
    request
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // To share the count between instances: Limiter::connect(["redis://localhost:6390"])?
    let limits = RateLimitLayer::new(Rules::parse(RULES)?, Limiter::in_process());
    // The last layer runs first.
    let app = Router::new()
        .route("/", get("hello\n"))
        .layer(limits)
        .layer(map_request(authenticate));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:3000").await?;
    println!("listening on {}", listener.local_addr()?);
    Ok(axum::serve(
        listener,
        app.into_make_service_with_connect_info::<SocketAddr>(),
    )
    .await?)
}
