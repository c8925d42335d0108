//! What only the layer has. The rest is tested through the `tollgate gateway` command.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::extract::ConnectInfo;
use axum::response::Response;
use axum::{Router, routing::any};
use bytes::Bytes;
use http::Request;
use http::request::Builder;
use http_body::Frame;
use http_body_util::{Full, Limited};
use tokio::time::{sleep, timeout};
use tollgate_gateway::{Caller, Limiter, RateLimitLayer, Rules};
use tower_layer::Layer;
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

const BODY_RULES: &str = "max_body = 16
rules = [
    { name = 'user', paths = ['/v1/thing'], by = ['form:u'], limits = ['1/h log'] },
    { name = 'trial', paths = ['/trial'], by = ['form:u'], limits = ['1/h log'], shadow = true },
]";

fn echo_app(rules: &str) -> Router {
    let layer = RateLimitLayer::new(Rules::parse(rules).unwrap(), Limiter::in_process());
    Router::new()
        .fallback(async |body: String| body)
        .layer(layer)
}

/// A body of unknown length. After its pieces it ends, or else it stalls.
struct Pieces {
    pieces: VecDeque<Bytes>,
    stalls: bool,
}

impl http_body::Body for Pieces {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        match self.pieces.pop_front() {
            None if self.stalls => Poll::Pending,
            piece => Poll::Ready(piece.map(Frame::data).map(Ok)),
        }
    }
}

async fn post(mut app: Router, path: &str, pieces: &[&str], stalls: bool) -> (u16, Bytes) {
    let pieces = pieces.iter().map(|piece| Bytes::from(piece.to_string()));
    let body = Body::new(Pieces {
        pieces: pieces.collect(),
        stalls,
    });
    let response = app
        .call(request().uri(path).body(body).unwrap())
        .await
        .unwrap();
    let status = response.status().as_u16();
    (status, to_bytes(response.into_body(), 1024).await.unwrap())
}

#[tokio::test(start_paused = true)]
async fn a_router_gets_the_body_that_a_rule_has_read() {
    let app = echo_app(BODY_RULES);
    let post = |path, pieces, stalls| post(app.clone(), path, pieces, stalls);
    assert_eq!(
        post("/v1/thing", &["u=a", "nn"], false).await,
        (200, "u=ann".into())
    );
    assert_eq!(post("/v1/thing", &["u=ann"], false).await.0, 429);
    assert_eq!(post("/v1/thing", &["u=bob"], false).await.0, 200);
    assert_eq!(post("/v1/thing", &["u=cy"], true).await.0, 408);

    let long = &["x=0123456789", "0123456789", "&u=ann"];
    assert_eq!(post("/v1/thing", long, true).await.0, 413);
    assert_eq!(
        post("/trial", long, false).await,
        (200, long.concat().into())
    );
}

#[tokio::test]
async fn a_body_of_an_unknown_type_escapes_no_rule() {
    let layer = RateLimitLayer::new(Rules::parse(BODY_RULES).unwrap(), Limiter::in_process());
    let mut service = layer.layer(Router::new().fallback("ok"));
    let unknown = Pieces {
        pieces: VecDeque::new(),
        stalls: false,
    };
    let response = service.call(request().body(unknown).unwrap()).await;
    assert_eq!(response.unwrap().status(), 500);
    let response = service
        .call(request().body("u=ann".to_owned()).unwrap())
        .await;
    assert_eq!(response.unwrap().status(), 200);
    let response = service
        .call(request().body(Full::new(Bytes::from("u=ann"))).unwrap())
        .await;
    assert_eq!(response.unwrap().status(), 429);
}

#[tokio::test]
async fn the_refusal_of_a_body_has_cors_headers() {
    let mut app = echo_app(&format!("response.cors = '*'\n{BODY_RULES}"));
    let broken = Body::new(Limited::new(Body::from("u=ann"), 1));
    for (encoding, body, status) in [
        ("identity", Body::from("u=ann&padding=0123456789"), 413),
        ("gzip", Body::from("u=ann"), 415),
        ("identity", broken, 400),
    ] {
        let request = request()
            .header("origin", "https://app.test")
            .header("content-encoding", encoding);
        let response = app.call(request.body(body).unwrap()).await.unwrap();
        assert_eq!(response.status(), status);
        assert_eq!(response.headers()["access-control-allow-origin"], "*");
    }
}
