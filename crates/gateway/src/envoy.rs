//! Envoy's rate limit service, version 3.

mod config;
mod decide;
mod folder;
mod matching;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use envoy_types::pb::envoy::service::ratelimit::v3::rate_limit_service_server::{
    RateLimitService, RateLimitServiceServer,
};
use envoy_types::pb::envoy::service::ratelimit::v3::{RateLimitRequest, RateLimitResponse};
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep};
use tollgate_client::Limiter;
use tollgate_net::Swap;
use tollgate_rules::OnFailure;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};
use tonic_health::ServingStatus;

use self::matching::Config;
use crate::reload::keep_loaded;
use crate::telemetry;

const MAX_MESSAGE_BYTES: usize = 1 << 20;
/// How long calls under way get when the server stops.
const DRAIN: Duration = Duration::from_secs(3);
const MAX_STREAMS: u32 = 4096;
/// The second is the name that envoyproxy/ratelimit's probes ask for.
const HEALTH_NAMES: [&str; 3] = [
    "",
    "ratelimit",
    "envoy.service.ratelimit.v3.RateLimitService",
];

/// How the service decides.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// What a descriptor gets when the store cannot answer.
    pub on_failure: OnFailure,
    /// What the `local` policy divides limits by.
    pub instances: u32,
    /// Whether every hit is counted, allowed or not.
    pub count_denied: bool,
    /// Whether files with the same domain are put together, and not refused.
    pub merge_domains: bool,
}

/// The service.
pub struct Envoy {
    config: Arc<Swap<Arc<Config>>>,
    limiter: Limiter,
    settings: Settings,
}

/// Three quarters of the caller's `grpc-timeout`, so that the failure policy's answer is in time.
fn patience(header: &str) -> Option<Duration> {
    let (count, unit) = header.split_at_checked(header.len().checked_sub(1)?)?;
    let units = [
        ("n", 1),
        ("u", 1000),
        ("m", 1_000_000),
        ("S", 1_000_000_000),
    ];
    let (_, nanos) = units.into_iter().find(|(name, _)| *name == unit)?;
    Some(Duration::from_nanos(nanos) * count.parse::<u32>().ok()? * 3 / 4)
}

#[tonic::async_trait]
impl RateLimitService for Envoy {
    async fn should_rate_limit(
        &self,
        request: Request<RateLimitRequest>,
    ) -> Result<Response<RateLimitResponse>, Status> {
        let patience = request
            .metadata()
            .get("grpc-timeout")
            .and_then(|header| patience(header.to_str().ok()?));
        let deadline = Instant::now() + patience.unwrap_or(Duration::from_secs(3600));
        self.decide(request.get_ref(), deadline)
            .await
            .map(Response::new)
    }
}

impl Envoy {
    /// Reads the YAML files in a folder, and reads them again when they change.
    pub fn new(folder: &Path, limiter: Limiter, settings: Settings) -> Result<Envoy, String> {
        telemetry::describe();
        let (stamped, read) = (folder.to_owned(), folder.to_owned());
        let load = move || folder::load(&read, settings.merge_domains);
        let config = keep_loaded(
            move || folder::stamps(&stamped),
            load,
            |config| config.rules,
        );
        Ok(Envoy {
            config: config.map_err(|error| error.to_string())??,
            limiter,
            settings,
        })
    }

    /// Serves until `stop`, and then lets calls under way finish.
    pub async fn serve(
        self,
        listener: TcpListener,
        stop: impl Future<Output = ()>,
    ) -> Result<(), tonic::transport::Error> {
        let (mut reporter, health) = tonic_health::server::health_reporter();
        for name in HEALTH_NAMES {
            reporter
                .set_service_status(name, ServingStatus::Serving)
                .await;
        }
        let (stopping, stopped) = oneshot::channel::<()>();
        let served = Server::builder()
            .max_concurrent_streams(MAX_STREAMS)
            .http2_keepalive_interval(Some(Duration::from_secs(60)))
            .add_service(health)
            .add_service(
                RateLimitServiceServer::new(self).max_decoding_message_size(MAX_MESSAGE_BYTES),
            )
            .serve_with_incoming_shutdown(
                TcpIncoming::from(listener).with_nodelay(Some(true)),
                async { _ = stopped.await },
            );
        let drained = async {
            stop.await;
            for name in HEALTH_NAMES {
                reporter
                    .set_service_status(name, ServingStatus::NotServing)
                    .await;
                // This ends its watchers' streams, which would keep the server waiting.
                reporter.clear_service_status(name).await;
            }
            drop(stopping);
            sleep(DRAIN).await;
        };
        tokio::select! {
            served = served => served,
            () = drained => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn envoys_usual_timeout_leaves_time_to_answer() {
        assert_eq!(patience("20m"), Some(Duration::from_millis(15)));
        assert_eq!(
            patience("99999999S").map(|time| time.as_secs()),
            Some(74_999_999)
        );
        assert_eq!(["", "m", "1H", "1é"].map(patience), [None; 4]);
    }
}
