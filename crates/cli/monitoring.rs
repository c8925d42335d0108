//! The HTTP port behind `--metrics`: `/metrics`, `/healthz` and `/readyz`.

use std::future::pending;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tokio::net::TcpListener;
use tollgate_net::http_server::HttpServer;

use crate::serving;

const LATENCY_BUCKETS_S: [f64; 14] = [
    1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 1.0,
];
const METRICS_MEDIA_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
const MAX_CONNECTIONS: u32 = 1024;
/// How often samples are folded into their histograms, so that they do not pile up between scrapes.
const UPKEEP_INTERVAL: Duration = Duration::from_millis(100);

/// A server that is monitored.
pub(crate) trait Monitored: Send + Sync + 'static {
    fn is_ready(&self) -> bool;
    /// It is called before each scrape.
    fn publish_metrics(&self) {}
}

/// A server that is ready whatever the store's state, since the failure policy answers for that.
impl Monitored for AtomicBool {
    fn is_ready(&self) -> bool {
        self.load(Relaxed)
    }
}

/// The port, if one was asked for.
pub(crate) struct MetricsPort(Option<OpenPort>);

struct OpenPort {
    listener: TcpListener,
    registry: PrometheusHandle,
}

impl MetricsPort {
    /// Binds the port and installs the metrics registry, which must come before any metric is made.
    pub(crate) fn open(address: Option<SocketAddr>) -> anyhow::Result<MetricsPort> {
        let Some(address) = address else {
            return Ok(MetricsPort(None));
        };
        let listener = serving::listen(address)?;
        let registry = PrometheusBuilder::new()
            .set_buckets(&LATENCY_BUCKETS_S)?
            .install_recorder()?;
        Ok(MetricsPort(Some(OpenPort { listener, registry })))
    }

    /// Serves the port in the background.
    pub(crate) fn serve(self, monitored: Arc<impl Monitored>) {
        let Some(OpenPort { listener, registry }) = self.0 else {
            return;
        };
        if let Ok(address) = listener.local_addr() {
            tracing::info!("metrics on {address}");
        }
        let server = HttpServer {
            listener,
            max_connections: MAX_CONNECTIONS,
        };
        tokio::spawn(server.serve_service(routes(monitored, registry.clone()), pending()));
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(UPKEEP_INTERVAL).await;
                registry.run_upkeep();
            }
        });
    }

    /// Serves the port, which says ready until `stop` comes. The future that it gives waits for that.
    pub(crate) fn serve_ready_until(
        self,
        stop: impl Future<Output = ()>,
    ) -> impl Future<Output = ()> {
        let is_ready = Arc::new(AtomicBool::new(true));
        self.serve(is_ready.clone());
        async move {
            stop.await;
            is_ready.store(false, Relaxed);
        }
    }
}

fn routes(monitored: Arc<impl Monitored>, registry: PrometheusHandle) -> Router {
    let scraped = monitored.clone();
    let metrics = async move || {
        scraped.publish_metrics();
        ([(CONTENT_TYPE, METRICS_MEDIA_TYPE)], registry.render())
    };
    let readiness = async move || {
        if monitored.is_ready() {
            (StatusCode::OK, "ready\n")
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, "not ready\n")
        }
    };
    Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
}
