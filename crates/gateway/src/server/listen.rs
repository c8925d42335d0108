//! Serves HTTP/1.1 within bounds, and stops gracefully.

use std::error::Error;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use http::{Request, Response};
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tower_service::Service;

use crate::telemetry::Throttle;

/// How long a connection may take to send a request's head, or stay idle between requests. It is
/// above the minute for which load balancers usually keep theirs.
const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
const MAX_HEAD_BYTES: usize = 128 << 10;
const MAX_HEADERS: usize = 256;
/// How long requests under way get when the server stops.
const DRAIN: Duration = Duration::from_secs(25);

type AnyError = Box<dyn Error + Send + Sync>;

/// A connection's place among those allowed at once. A tunnel or a backend's work may outlast it, and keeps it.
#[derive(Clone)]
pub(super) struct Seat {
    pub(super) peer: SocketAddr,
    _permit: Arc<OwnedSemaphorePermit>,
}

/// Serves a router on up to `max_connections` at once until `stop`, and then lets requests under way finish.
pub async fn serve_router(
    router: axum::Router,
    listener: TcpListener,
    max_connections: u32,
    stop: impl Future<Output = ()>,
) {
    serve(
        move |request, _| router.clone().call(request),
        listener,
        max_connections,
        stop,
    )
    .await;
}

pub(super) async fn serve<F, B, E>(
    answer: impl Fn(Request<Incoming>, &Seat) -> F + Clone + Send + 'static,
    listener: TcpListener,
    max_connections: u32,
    stop: impl Future<Output = ()>,
) where
    F: Future<Output = Result<Response<B>, E>> + Send,
    B: Body<Data: Send, Error: Into<AnyError>> + Send + 'static,
    E: Into<AnyError>,
{
    static LOG: Throttle = Throttle::new();
    let (seats, stopping) = (
        Arc::new(Semaphore::new(max_connections as usize)),
        watch::Sender::new(()),
    );
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT);
    builder
        .max_buf_size(MAX_HEAD_BYTES)
        .max_headers(MAX_HEADERS)
        .preserve_header_case(true)
        .title_case_headers(true);
    let accept = async {
        while let Ok(permit) = seats.clone().acquire_owned().await {
            let (stream, peer) = match listener.accept().await {
                Ok(accepted) => accepted,
                Err(error) => {
                    LOG.error(format_args!("cannot accept connections: {error}"));
                    tokio::time::sleep(Duration::from_millis(20)).await;
                    continue;
                }
            };
            let _ = stream.set_nodelay(true);
            let (seat, answer, mut stopping) = (
                Seat {
                    peer,
                    _permit: permit.into(),
                },
                answer.clone(),
                stopping.subscribe(),
            );
            let service = service_fn(move |request| answer(request, &seat));
            let mut connection = Box::pin(
                builder
                    .serve_connection(TokioIo::new(stream), service)
                    .with_upgrades(),
            );
            tokio::spawn(async move {
                tokio::select! {
                    _ = &mut connection => return,
                    _ = stopping.changed() => connection.as_mut().graceful_shutdown(),
                }
                let _ = connection.await;
            });
        }
    };
    tokio::select! {
        () = accept => {}
        () = stop => {}
    }
    drop(listener);
    stopping.send_replace(());
    let _ = tokio::time::timeout(DRAIN, seats.acquire_many(max_connections)).await;
}
