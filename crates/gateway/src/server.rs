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
use tokio::sync::{Semaphore, watch};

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
        layer.deny_status = deny_status;
        Gateway { layer, upstream }
    }

    /// Serves up to `max_connections` at once until `stop`, and then lets requests under way finish.
    pub async fn serve(self, listener: TcpListener, max_connections: u32, stop: impl Future<Output = ()>) {
        static LOG: Throttle = Throttle::new();
        let (gateway, seats) = (Arc::new(self), Arc::new(Semaphore::new(max_connections as usize)));
        let (stopping, _) = watch::channel(());
        let accept = async {
            while let Ok(seat) = seats.clone().acquire_owned().await {
                match listener.accept().await {
                    Ok((stream, peer)) => {
                        let served = gateway.clone().converse(stream, peer, stopping.subscribe());
                        tokio::spawn(async { (served.await, drop(seat)) });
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

    async fn converse(
        self: Arc<Self>,
        stream: TcpStream,
        peer: SocketAddr,
        mut stopping: watch::Receiver<()>,
    ) {
        let _ = stream.set_nodelay(true);
        let service = service_fn(|request| {
            let gateway = self.clone();
            async move { gateway.answer(request, peer).await }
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

    async fn answer(
        &self,
        mut request: Request<Incoming>,
        peer: SocketAddr,
    ) -> Result<Response<Body>, Infallible> {
        let Some(upstream) = &self.upstream else {
            return Ok(forward_auth::answer(&self.layer, &request.into_parts().0, peer.ip())
                .await
                .map(Either::Right));
        };
        request.extensions_mut().insert(peer);
        self.layer.run(request, async |request| Ok(upstream.forward(request, peer.ip()).await)).await
    }
}
