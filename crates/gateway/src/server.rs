//! The HTTP servers of the `tollgate gateway` command.

mod forward_auth;
mod proxy;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

pub use self::proxy::Upstream;
pub use crate::reload::{load as load_rules, watch as watch_rules};
use crate::telemetry::Throttle;
use crate::{Limiter, RateLimitLayer, Rules};

/// How long a connection may take to send a request's head, or stay idle between requests. It is
/// above the minute for which load balancers usually keep theirs.
const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
const MAX_HEAD_BYTES: usize = 128 << 10;
const MAX_HEADERS: usize = 256;
/// How long requests under way get when the server stops.
const DRAIN: Duration = Duration::from_secs(25);

type Body = Either<Either<Incoming, Full<Bytes>>, Full<Bytes>>;

/// A connection's place among those allowed at once. A tunnel or a backend's work may outlast it, and keeps it.
#[derive(Clone)]
struct Seat {
    peer: SocketAddr,
    _permit: Arc<OwnedSemaphorePermit>,
}

/// A reverse proxy if it has an upstream, and otherwise a forward-auth server.
pub struct Gateway {
    layer: RateLimitLayer,
    upstream: Option<Upstream>,
}

impl Gateway {
    /// A gateway that answers denials with `deny_status`.
    pub fn new(
        rules: Rules,
        limiter: Limiter,
        upstream: Option<Upstream>,
        deny_status: StatusCode,
    ) -> Gateway {
        let mut layer = RateLimitLayer::new(rules, limiter);
        layer.deny_status = Some(deny_status);
        Gateway { layer, upstream }
    }

    /// Serves up to `max_connections` at once until `stop`, and then lets requests under way finish.
    pub async fn serve(self, listener: TcpListener, max_connections: u32, stop: impl Future<Output = ()>) {
        static LOG: Throttle = Throttle::new();
        let (gateway, seats) = (Arc::new(self), Arc::new(Semaphore::new(max_connections as usize)));
        let (stopping, _) = watch::channel(());
        let accept = async {
            while let Ok(permit) = seats.clone().acquire_owned().await {
                match listener.accept().await {
                    Ok((stream, peer)) => {
                        let seat = Seat { peer, _permit: permit.into() };
                        tokio::spawn(gateway.clone().converse(stream, seat, stopping.subscribe()));
                    }
                    Err(error) => {
                        LOG.error(format_args!("cannot accept connections: {error}"));
                        tokio::time::sleep(Duration::from_millis(20)).await;
                    }
                }
            }
        };
        tokio::select! {
            () = accept => {}
            () = stop => {}
        }
        drop(listener);
        stopping.send_replace(());
        let _ = tokio::time::timeout(DRAIN, seats.acquire_many(max_connections)).await;
        gateway.layer.gate.limiter.flush().await;
    }

    async fn converse(self: Arc<Self>, stream: TcpStream, seat: Seat, mut stopping: watch::Receiver<()>) {
        let _ = stream.set_nodelay(true);
        let service = service_fn(|request| {
            let answer = self.clone().answer(request, seat.clone());
            // A caller that hangs up must not escape the true cost, which comes with the response.
            let must_finish = self.layer.gate.rules.0.read(|rules| rules.needs_responses.is_some());
            async move { if must_finish { tokio::spawn(answer).await } else { Ok(answer.await) } }
        });
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT);
        builder
            .max_buf_size(MAX_HEAD_BYTES)
            .max_headers(MAX_HEADERS)
            .preserve_header_case(true)
            .title_case_headers(true);
        let mut connection =
            std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service).with_upgrades());
        tokio::select! {
            _ = &mut connection => return,
            _ = stopping.changed() => connection.as_mut().graceful_shutdown(),
        }
        let _ = connection.await;
    }

    async fn answer(self: Arc<Self>, mut request: Request<Incoming>, seat: Seat) -> Response<Body> {
        let Some(upstream) = &self.upstream else {
            return forward_auth::answer(&self.layer, &request.into_parts().0, seat.peer.ip())
                .await
                .map(Either::Right);
        };
        // First, so that the rules count by no header that the backend will not see.
        proxy::drop_nominated(request.headers_mut());
        request.extensions_mut().insert(seat.peer);
        let forward = async |request| Ok::<_, Infallible>(upstream.forward(request, &seat).await);
        let Ok(response) = self.layer.run(request, forward).await;
        response
    }
}
