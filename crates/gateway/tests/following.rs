//! A layer that follows a real rules service.

use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use axum::body::Body;
use axum::middleware::{Next, from_fn};
use axum::response::IntoResponse;
use axum::{Router, routing::get};
use http::{Request, StatusCode};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tollgate_control::{Control, Tokens};
use tollgate_engine::source::{GatewayName, Live, Reporter, Secrets, ServiceClient};
use tollgate_gateway::{Caller, Limiter, RateLimitLayer, Rules, RulesService, ServiceError};
use tollgate_rules::RuleSet;
use tower_service::Service;

/// It is below the 30 s between polls, so that no test passes by waiting for one.
const PATIENCE: Duration = Duration::from_secs(25);
const NOBODY: &str = "http://127.0.0.1:0";

#[derive(Clone, Copy, PartialEq)]
enum Streams {
    Work,
    AreCut,
}

struct Server {
    url: String,
    router: Router,
    /// How often a gateway has asked for the stream.
    stream_requests: watch::Receiver<u32>,
    /// What reports are answered with, in place of being taken.
    report_failure: watch::Sender<Option<StatusCode>>,
    failed_reports: watch::Receiver<u32>,
}

impl Server {
    async fn start(folder: &Path, streams: Streams) -> Server {
        let tokens = Tokens::new(Secrets::fixed("admin"), Some(Secrets::fixed("reader")));
        let control = Control::open(&folder.join("rules.db"), tokens, None).unwrap();
        let (counter, stream_requests) = watch::channel(0);
        let (report_failure, failure) = watch::channel(None::<StatusCode>);
        let (failure_counter, failed_reports) = watch::channel(0);
        let intercept = move |request: Request<Body>, next: Next| {
            let is_stream = request.uri().path() == "/v1/feed/stream";
            counter.send_modify(|count| *count += u32::from(is_stream));
            let is_report = request.uri().path() == "/v1/reports";
            let failure = failure.borrow().filter(|_| is_report);
            failure_counter.send_modify(|count| *count += u32::from(failure.is_some()));
            async move {
                if let Some(status) = failure {
                    return status.into_response();
                }
                if is_stream && streams == Streams::AreCut {
                    return StatusCode::BAD_GATEWAY.into_response();
                }
                next.run(request).await
            }
        };
        let router = control.router().layer(from_fn(intercept));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, router.clone()).into_future());
        Server {
            url,
            router,
            stream_requests,
            report_failure,
            failed_reports,
        }
    }

    async fn put(&mut self, path: &str, body: impl Into<Body>) {
        let request = Request::put(path).header("authorization", "Bearer admin");
        let response = self.router.call(request.body(body.into()).unwrap()).await;
        assert!(response.unwrap().status().is_success());
    }

    async fn wait_for_text(&mut self, path: &str, text: &str) {
        let found = async {
            loop {
                let request = Request::get(path).header("authorization", "Bearer admin");
                let response = self.router.call(request.body(Body::empty()).unwrap()).await;
                let body = axum::body::to_bytes(response.unwrap().into_body(), usize::MAX).await;
                if String::from_utf8_lossy(&body.unwrap()).contains(text) {
                    break;
                }
                sleep(Duration::from_millis(20)).await;
            }
        };
        timeout(PATIENCE, found).await.expect(text);
    }

    async fn set_limit(&mut self, count: u32) {
        let rule = format!("name = 'api', limits = ['{count}/d log'], tiers.pro = ['900/d log']");
        self.put("/v1/rules", format!("rules = [{{ {rule} }}]"))
            .await;
    }
}

async fn app(service: RulesService) -> Router {
    let rules = Rules::follow(service).await.unwrap();
    let layer = RateLimitLayer::new(rules, Limiter::in_process());
    Router::new().route("/", get("ok")).layer(layer)
}

async fn limit(app: &mut Router) -> u32 {
    let request = Request::get("/")
        .extension(SocketAddr::from(([192, 0, 2, 1], 9)))
        .extension(Caller::new("ann"));
    let response = app
        .call(request.body(Body::empty()).unwrap())
        .await
        .unwrap();
    let limit = response.headers()["x-ratelimit-limit"].to_str().unwrap();
    limit.parse().unwrap()
}

async fn wait_for_limit(app: &mut Router, expected: u32) {
    let changed = async {
        while limit(app).await != expected {
            sleep(Duration::from_millis(5)).await;
        }
    };
    timeout(PATIENCE, changed).await.expect("the limit changes");
}

#[tokio::test]
async fn the_layer_follows_rules_and_plans() {
    let folder = tempfile::tempdir().unwrap();
    let mut server = Server::start(folder.path(), Streams::Work).await;
    server.set_limit(5).await;
    let mut app = app(RulesService::new(&server.url, "reader")).await;
    assert_eq!(limit(&mut app).await, 5);

    server.set_limit(7).await;
    wait_for_limit(&mut app, 7).await;
    server.put("/v1/clients/ann", r#"{"tier": "pro"}"#).await;
    wait_for_limit(&mut app, 900).await;
    let raise = r#"{"limits": ["950/d log"]}"#;
    server.put("/v1/clients/ann/overrides/api", raise).await;
    wait_for_limit(&mut app, 950).await;
    server
        .put("/v1/clients/ann/block", r#"{"for": "1h"}"#)
        .await;
    wait_for_limit(&mut app, 0).await;

    let call = Request::get("/")
        .header("content-type", "application/grpc")
        .extension(SocketAddr::from(([192, 0, 2, 1], 9)))
        .extension(Caller::new("ann"));
    let response = app.call(call.body(Body::empty()).unwrap()).await.unwrap();
    assert_eq!(response.headers()["grpc-status"], "8");
}

#[tokio::test]
async fn the_layer_reports_its_name_and_its_callers() {
    let folder = tempfile::tempdir().unwrap();
    let mut server = Server::start(folder.path(), Streams::Work).await;
    server.set_limit(5).await;
    let mut app = app(RulesService::new(&server.url, "reader").name("shop")).await;
    limit(&mut app).await;
    server
        .wait_for_text("/v1/gateways", r#""name":"shop""#)
        .await;
    drop(app);
    server
        .wait_for_text("/v1/traffic", r#""client":"ann""#)
        .await;
}

#[tokio::test]
async fn a_report_that_fails_is_sent_again() {
    let folder = tempfile::tempdir().unwrap();
    let mut server = Server::start(folder.path(), Streams::Work).await;
    server.set_limit(5).await;
    server
        .report_failure
        .send_replace(Some(StatusCode::BAD_GATEWAY));
    let mut app = app(RulesService::new(&server.url, "reader")).await;
    limit(&mut app).await;
    // The second of these was made after the request.
    let failed = *server.failed_reports.borrow();
    let twice_more = server.failed_reports.wait_for(|count| *count >= failed + 2);
    twice_more.await.unwrap();
    server.report_failure.send_replace(None);
    drop(app);
    server
        .wait_for_text("/v1/traffic", r#""client":"ann""#)
        .await;
}

#[tokio::test]
async fn reports_stop_when_the_service_has_no_route_for_them() {
    let folder = tempfile::tempdir().unwrap();
    let mut server = Server::start(folder.path(), Streams::Work).await;
    server
        .report_failure
        .send_replace(Some(StatusCode::NOT_FOUND));
    let service = ServiceClient::new(&server.url, Secrets::fixed("reader"), None).unwrap();
    let rules = Live::new(RuleSet::parse("rules = []").unwrap());
    let reporter = Reporter::start(service, rules, GatewayName::on_this_host(1), None);
    server
        .failed_reports
        .wait_for(|count| *count > 0)
        .await
        .unwrap();
    reporter.finish().await;
    assert_eq!(*server.failed_reports.borrow(), 1);
}

#[tokio::test]
async fn the_layer_starts_from_its_cache_but_not_with_a_wrong_token() {
    let folder = tempfile::tempdir().unwrap();
    let cache = folder.path().join("cache");
    let mut server = Server::start(folder.path(), Streams::Work).await;
    server.set_limit(5).await;
    drop(app(RulesService::new(&server.url, "reader").cache_file(&cache)).await);

    let mut offline = app(RulesService::new(NOBODY, "reader").cache_file(&cache)).await;
    assert_eq!(limit(&mut offline).await, 5);

    let service = RulesService::new(&server.url, "s3cret").cache_file(&cache);
    assert!(!format!("{service:?}").contains("s3cret"));
    let refused = Rules::follow(service).await;
    assert!(matches!(refused, Err(ServiceError::Refused(_))));
}

#[tokio::test]
async fn a_poll_brings_a_change_when_the_stream_is_cut() {
    let folder = tempfile::tempdir().unwrap();
    let mut server = Server::start(folder.path(), Streams::AreCut).await;
    server.set_limit(5).await;
    let mut app = app(RulesService::new(&server.url, "reader")).await;
    let asked = server.stream_requests.wait_for(|count| *count > 0);
    asked.await.unwrap();

    server.set_limit(7).await;
    assert_eq!(limit(&mut app).await, 5);
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(30)).await;
    tokio::time::resume();
    wait_for_limit(&mut app, 7).await;
}

#[tokio::test(start_paused = true)]
async fn following_ends_when_the_rules_are_dropped() {
    let folder = tempfile::tempdir().unwrap();
    let cache = folder.path().join("cache");
    std::fs::write(&cache, include_bytes!("../../../tests/data/v1.rules-copy")).unwrap();
    let tasks = || {
        tokio::runtime::Handle::current()
            .metrics()
            .num_alive_tasks()
    };

    let service = RulesService::new(NOBODY, "reader").cache_file(&cache);
    let rules = Rules::follow(service).await.unwrap();
    assert!(tasks() > 0);
    drop(rules);
    sleep(Duration::from_secs(60)).await;
    assert_eq!(tasks(), 0);
}
