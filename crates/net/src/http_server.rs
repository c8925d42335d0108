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
use tokio::time::{Instant, timeout_at};
use tower_service::Service;

/// How long a connection may take to send a request's head, or stay idle between requests. It is
/// above the minute for which load balancers usually keep theirs.
const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
const MAX_HEAD_BYTES: usize = 128 << 10;
const MAX_HEADERS: usize = 256;
/// How long requests under way get when the server stops.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(25);

type BoxError = Box<dyn Error + Send + Sync>;

/// An accepted connection. It counts toward `max_connections` until every clone is dropped, so a
/// tunnel that outlasts its request keeps one.
#[derive(Clone)]
pub struct HttpConnection {
    /// The other end.
    pub peer: SocketAddr,
    _permit: Arc<OwnedSemaphorePermit>,
}

/// A port to serve.
pub struct HttpServer {
    /// Where connections arrive.
    pub listener: TcpListener,
    /// Past this, new connections wait.
    pub max_connections: u32,
}

impl HttpServer {
    /// As [`HttpServer::serve`], with a tower service that is always ready, such as an axum router.
    pub async fn serve_service<S, B>(self, service: S, stop: impl Future<Output = ()>)
    where
        S: Service<Request<Incoming>, Response = Response<B>> + Clone + Send + 'static,
        S::Future: Send,
        S::Error: Into<BoxError>,
        B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
    {
        self.serve(move |request, _| service.clone().call(request), stop)
            .await;
    }

    /// Answers requests until `stop`, and then lets those under way finish. It gives the time by
    /// which the caller should end any work that they have left behind.
    pub async fn serve<F, B, E>(
        self,
        answer: impl Fn(Request<Incoming>, &HttpConnection) -> F + Clone + Send + 'static,
        stop: impl Future<Output = ()>,
    ) -> Instant
    where
        F: Future<Output = Result<Response<B>, E>> + Send,
        B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
        E: Into<BoxError>,
    {
        let permits = Arc::new(Semaphore::new(self.max_connections as usize));
        let stopping = watch::Sender::new(());
        let settings = connection_settings();
        let accept_all = async {
            while let Ok(permit) = permits.clone().acquire_owned().await {
                let (stream, peer) = crate::accept(&self.listener).await;
                let _ = stream.set_nodelay(true);
                let handle = HttpConnection {
                    peer,
                    _permit: Arc::new(permit),
                };
                let answer = answer.clone();
                let service = service_fn(move |request| answer(request, &handle));
                let connection = settings
                    .serve_connection(TokioIo::new(stream), service)
                    .with_upgrades();
                let mut connection = Box::pin(connection);
                let mut stopping = stopping.subscribe();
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
            () = accept_all => {}
            () = stop => {}
        }
        drop(self.listener);
        stopping.send_replace(());
        let deadline = Instant::now() + DRAIN_TIMEOUT;
        let _ = timeout_at(deadline, permits.acquire_many(self.max_connections)).await;
        deadline
    }
}

fn connection_settings() -> http1::Builder {
    let mut settings = http1::Builder::new();
    settings
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_buf_size(MAX_HEAD_BYTES)
        .max_headers(MAX_HEADERS)
        .preserve_header_case(true)
        .title_case_headers(true);
    settings
}
