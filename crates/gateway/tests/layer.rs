//! What only the layer has. The rest is tested through the `tollgate gateway` command.

use std::net::SocketAddr;
use std::time::Duration;

use axum::body::Body;
use axum::extract::ConnectInfo;
use axum::response::Response;
use axum::{Router, routing::any};
use http::Request;
use http::request::Builder;
use tokio::time::{sleep, timeout};
use tollgate_gateway::{Caller, Limiter, RateLimitLayer, Rules};
use tower_service::Service;

const RULES: &str = r#"rules = [{ name = "api", paths = ["/v1/**"], limits = ["1/h log"], tiers.pro = ["5/h log"] }]"#;

fn app(rules: &Rules) -> Router {
    let limited = Router::new()
        .route("/thing", any("ok"))
        .layer(RateLimitLayer::new(rules.clone(), Limiter::in_process()));
    Router::new().nest("/v1", limited)
}

fn request() -> Builder {
    Request::builder()
        .uri("/v1/thing")
        .extension(ConnectInfo(SocketAddr::from(([192, 0, 2, 1], 9))))
}

async fn send(app: &mut Router, request: Builder) -> Response {
    app.call(request.body(Body::empty()).unwrap())
        .await
        .unwrap()
}

#[tokio::test]
async fn the_application_can_name_the_caller_and_replace_the_rules() {
    let rules = Rules::parse(RULES).unwrap();
    let mut app = app(&rules);
    assert_eq!(send(&mut app, request()).await.status(), 200);
    assert_eq!(send(&mut app, request()).await.status(), 429);
    let ann = || request().extension(Caller::new("ann").with_tier("pro"));
    assert_eq!(
        send(&mut app, ann()).await.headers()["x-ratelimit-remaining"],
        "4"
    );
    rules.replace(&RULES.replace("5/h", "9/h")).unwrap();
    assert_eq!(
        send(&mut app, ann()).await.headers()["x-ratelimit-remaining"],
        "7"
    );
}

#[tokio::test]
async fn a_grpc_caller_gets_resource_exhausted() {
    let mut app = app(&Rules::parse(RULES).unwrap());
    send(&mut app, request()).await;
    let response = send(
        &mut app,
        request().header("content-type", "application/grpc+proto"),
    )
    .await;
    assert_eq!(response.status(), 200);
    assert_eq!(response.headers()["grpc-status"], "8");
    assert!(response.headers().contains_key("retry-after"));
}

#[tokio::test]
async fn callers_with_no_address_are_not_lumped_together() {
    let mut app = app(&Rules::parse(RULES).unwrap());
    assert_eq!(
        send(&mut app, Request::builder().uri("/v1/thing"))
            .await
            .status(),
        500
    );
}

#[tokio::test(start_paused = true)]
async fn hanging_up_does_not_escape_the_true_cost() {
    let rules = "rules = [{ name = 'llm', limits = ['100/h log'], cost_header = 'x-cost' }]";
    let layer = RateLimitLayer::new(Rules::parse(rules).unwrap(), Limiter::in_process());
    let slow = async || {
        sleep(Duration::from_secs(2)).await;
        [("x-cost", "50")]
    };
    let mut app = Router::new().route("/v1/thing", any(slow)).layer(layer);
    let impatient = timeout(Duration::from_secs(1), send(&mut app, request()));
    assert!(impatient.await.is_err());

    sleep(Duration::from_secs(2)).await;
    let next = send(&mut app, request()).await;
    assert_eq!(next.headers()["x-ratelimit-remaining"], "0");
}
