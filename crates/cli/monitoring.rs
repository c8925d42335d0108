//! The HTTP port behind `--metrics`: `/metrics`, `/healthz` and `/readyz`.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tokio::net::TcpListener;
use tollgate_gateway::server::serve_router;

use crate::serving;

const LATENCY_BUCKETS_S: [f64; 14] = [
    1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 1.0,
];
const MAX_CONNECTIONS: u32 = 1024;
/// How often samples are folded into their histograms, so that they do not pile up between scrapes.
const UPKEEP: Duration = Duration::from_millis(100);

/// What is being watched.
pub(crate) trait Subject: Send + Sync + 'static {
    fn is_ready(&self) -> bool;
    /// Called before each scrape.
    fn publish_metrics(&self) {}
}

/// The port, if one was asked for.
pub(crate) struct Port(Option<(TcpListener, PrometheusHandle)>);

impl Port {
    /// Binds the port and installs the metrics registry, which must come before any metric is made.
    pub(crate) fn open(address: Option<SocketAddr>) -> anyhow::Result<Port> {
        let Some(address) = address else {
            return Ok(Port(None));
        };
        let listener = serving::listen(address)?;
        Ok(Port(Some((
            listener,
            PrometheusBuilder::new()
                .set_buckets(&LATENCY_BUCKETS_S)?
                .install_recorder()?,
        ))))
    }

    /// Serves it in the background.
    pub(crate) fn serve(self, subject: Arc<impl Subject>) {
        let Some((listener, registry)) = self.0 else {
            return;
        };
        let (scraped, probed) = ((subject.clone(), registry.clone()), subject);
        let metrics = async move || {
            scraped.0.publish_metrics();
            (
                [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
                scraped.1.render(),
            )
        };
        let ready = async move || match probed.is_ready() {
            true => (StatusCode::OK, "ready\n"),
            false => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n"),
        };
        let routes = Router::new()
            .route("/metrics", get(metrics))
            .route("/healthz", get("ok\n"));
        listener
            .local_addr()
            .inspect(|address| tracing::info!("metrics on {address}"))
            .ok();
        tokio::spawn(serve_router(
            routes.route("/readyz", get(ready)),
            listener,
            MAX_CONNECTIONS,
            std::future::pending(),
        ));
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(UPKEEP).await;
                registry.run_upkeep();
            }
        });
    }
}
