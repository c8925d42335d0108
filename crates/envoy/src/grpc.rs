//! The gRPC server: the rate limit service, and the standard health service beside it.

use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep};
use tollgate_net::LogThrottle;
use tonic::body::Body;
use tonic::codegen::BoxFuture;
use tonic::server::{Grpc, NamedService, UnaryService};
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};
use tonic_health::ServingStatus;
use tonic_prost::ProstCodec;
use tower_service::Service;

use crate::Envoy;
use crate::proto::{RateLimitRequest, RateLimitResponse};

const SERVICE_NAME: &str = "envoy.service.ratelimit.v3.RateLimitService";
const METHOD_PATH: &str = "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit";
/// envoyproxy/ratelimit's probes ask for `ratelimit`.
const HEALTH_NAMES: [&str; 3] = ["", "ratelimit", SERVICE_NAME];
const MAX_MESSAGE_BYTES: usize = 1 << 20;
const MAX_STREAMS: u32 = 4096;
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(60);
/// How long calls under way get when the server stops.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(3);
/// How long refunds that are still under way get after that.
const REFUND_TIMEOUT: Duration = Duration::from_secs(1);

/// Serves until `stop`, and then lets calls under way finish.
pub async fn serve(
    envoy: Envoy,
    listener: TcpListener,
    stop: impl Future<Output = ()>,
) -> Result<(), tonic::transport::Error> {
    let envoy = Arc::new(envoy);
    let (mut health, health_service) = tonic_health::server::health_reporter();
    for name in HEALTH_NAMES {
        health
            .set_service_status(name, ServingStatus::Serving)
            .await;
    }
    let (start_draining, draining) = oneshot::channel::<()>();
    let connections = TcpIncoming::from(listener).with_nodelay(Some(true));
    let server = Server::builder()
        .max_concurrent_streams(MAX_STREAMS)
        .http2_keepalive_interval(Some(KEEPALIVE_INTERVAL))
        .add_service(health_service)
        .add_service(RateLimitService(envoy.clone()))
        .serve_with_incoming_shutdown(connections, async {
            let _ = draining.await;
        });
    let drain = async {
        stop.await;
        for name in HEALTH_NAMES {
            health
                .set_service_status(name, ServingStatus::NotServing)
                .await;
            // This ends its watchers' streams, which would keep the server waiting.
            health.clear_service_status(name).await;
        }
        let _ = start_draining.send(());
        sleep(DRAIN_TIMEOUT).await;
    };
    tokio::select! {
        served = server => served?,
        () = drain => {}
    }
    envoy
        .engine
        .shut_down(Instant::now() + REFUND_TIMEOUT)
        .await;
    Ok(())
}

/// Routes the service's one method, as the code that tonic generates would.
#[derive(Clone)]
struct RateLimitService(Arc<Envoy>);

impl NamedService for RateLimitService {
    const NAME: &str = SERVICE_NAME;
}

impl Service<http::Request<Body>> for RateLimitService {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<Self::Response, Infallible>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let method = ShouldRateLimit(self.0.clone());
        Box::pin(async move {
            if request.uri().path() != METHOD_PATH {
                return Ok(Status::unimplemented("").into_http());
            }
            let mut grpc =
                Grpc::new(ProstCodec::default()).max_decoding_message_size(MAX_MESSAGE_BYTES);
            let response = grpc.unary(method, request).await;
            log_refusal(response.headers());
            Ok(response)
        })
    }
}

/// Envoy lets a request through when its call fails, unless it is told otherwise.
fn log_refusal(headers: &http::HeaderMap) {
    static LOG: LogThrottle = LogThrottle::new();
    if let Some(status) = Status::from_header_map(headers) {
        LOG.error(format_args!("refused a call: {:?}", status.message()));
    }
}

struct ShouldRateLimit(Arc<Envoy>);

impl UnaryService<RateLimitRequest> for ShouldRateLimit {
    type Response = RateLimitResponse;
    type Future = BoxFuture<Response<RateLimitResponse>, Status>;

    fn call(&mut self, request: Request<RateLimitRequest>) -> Self::Future {
        let envoy = self.0.clone();
        let deadline = store_deadline(&request);
        Box::pin(async move {
            let response = envoy.should_rate_limit(request.get_ref(), deadline).await?;
            Ok(Response::new(response))
        })
    }
}

fn store_deadline(request: &Request<RateLimitRequest>) -> Option<Instant> {
    let header = request.metadata().get("grpc-timeout")?.to_str().ok()?;
    Some(Instant::now() + store_timeout(header)?)
}

/// Three quarters of the caller's `grpc-timeout`, so that the failure policy's answer is in time.
/// A timeout in minutes or hours is far above the store's own, and is ignored.
fn store_timeout(header: &str) -> Option<Duration> {
    let (count, unit) = header.split_at_checked(header.len().checked_sub(1)?)?;
    let unit = match unit {
        "n" => Duration::from_nanos(1),
        "u" => Duration::from_micros(1),
        "m" => Duration::from_millis(1),
        "S" => Duration::from_secs(1),
        _ => return None,
    };
    let count: u32 = count.parse().ok()?;
    Some(unit * count * 3 / 4)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn envoys_usual_timeout_leaves_time_to_answer() {
        assert_eq!(store_timeout("20m"), Some(Duration::from_millis(15)));
        assert_eq!(
            store_timeout("99999999S").map(|time| time.as_secs()),
            Some(74_999_999)
        );
        assert_eq!(["", "m", "1H", "1é"].map(store_timeout), [None; 4]);
    }
}
