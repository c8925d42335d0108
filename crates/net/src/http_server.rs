//! Serves HTTP/1.1, and HTTP/2 by prior knowledge, within bounds, and stops gracefully.

mod activity;
mod body;
mod connection;
mod hang_up;
mod http1;
mod http2;
mod linger;
mod scanner;
mod slots;
mod socket;
#[cfg(test)]
mod tests;
#[cfg(feature = "tls")]
mod tls;

use std::sync::Arc;
use std::time::Duration;

use http::{Request, Response};
use hyper::body::Body;
use tokio::net::TcpListener;
use tokio::time::{Instant, timeout_at};
use tower_service::Service;

use self::activity::Activity;
pub use self::body::CallerBody;
use self::connection::{Accepted, Answer, BoxError};
pub use self::connection::{HttpConnection, Peer};
pub use self::scanner::RawTarget;
use self::slots::Slots;

/// How long requests under way get when the server stops.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(25);

/// A port to serve.
pub struct HttpServer {
    /// Where connections arrive.
    pub listener: TcpListener,
    /// Past this, stalled connections are closed early, and new ones wait.
    pub max_connections: u32,
}

impl HttpServer {
    /// As [`HttpServer::serve`], with a tower service that is always ready, such as an axum router.
    /// Each request has its peer's `SocketAddr` as an extension.
    pub async fn serve_service<S, B>(self, service: S, stop: impl Future<Output = ()>)
    where
        S: Service<Request<CallerBody>, Response = Response<B>> + Clone + Send + 'static,
        S::Future: Send + 'static,
        S::Error: Into<BoxError>,
        B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
    {
        let answer = move |request, connection: &HttpConnection| {
            service.clone().call(with_peer(request, connection))
        };
        self.serve(answer, stop).await;
    }

    /// Answers requests until `stop`, and then lets those under way finish. It gives the time by
    /// which the caller should end any work that they have left behind.
    pub async fn serve<F, B, E>(
        self,
        answer: impl Fn(Request<CallerBody>, &HttpConnection) -> F + Clone + Send + 'static,
        stop: impl Future<Output = ()>,
    ) -> Instant
    where
        F: Future<Output = Result<Response<B>, E>> + Send + 'static,
        B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
        E: Into<BoxError>,
    {
        let serve_one = move |accepted| serve_connection(accepted, answer.clone());
        self.serve_connections(serve_one, stop).await
    }

    /// As [`HttpServer::serve_service`], in HTTP/1.1 over TLS. Each connection gets the certificate
    /// that is current when it is opened.
    #[cfg(feature = "tls")]
    pub async fn serve_service_with_tls<S, B>(
        self,
        config: crate::Live<crate::tls::ServerConfig>,
        service: S,
        stop: impl Future<Output = ()>,
    ) where
        S: Service<Request<CallerBody>, Response = Response<B>> + Clone + Send + 'static,
        S::Future: Send + 'static,
        S::Error: Into<BoxError>,
        B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
    {
        let answer = move |request, connection: &HttpConnection| {
            service.clone().call(with_peer(request, connection))
        };
        let serve_one = |accepted| tls::serve(accepted, config.current(), answer.clone());
        self.serve_connections(serve_one, stop).await;
    }

    async fn serve_connections<F: Future<Output = ()> + Send + 'static>(
        self,
        serve_one: impl FnMut(Accepted) -> F,
        stop: impl Future<Output = ()>,
    ) -> Instant {
        let slots = Slots::new(self.max_connections);
        let serve_and_drain = async {
            tokio::select! {
                () = accept_all(self.listener, slots.clone(), serve_one) => {}
                () = stop => {}
            }
            let deadline = Instant::now() + DRAIN_TIMEOUT;
            let _ = timeout_at(deadline, slots.drain()).await;
            deadline
        };
        tokio::select! {
            deadline = serve_and_drain => deadline,
            never = slots.sweep_forever() => match never {},
        }
    }
}

fn with_peer<B>(mut request: Request<B>, connection: &HttpConnection) -> Request<B> {
    request.extensions_mut().insert(connection.peer.address);
    request
}

async fn accept_all<F: Future<Output = ()> + Send + 'static>(
    listener: TcpListener,
    slots: Arc<Slots>,
    mut serve_one: impl FnMut(Accepted) -> F,
) {
    loop {
        // Accepting comes first, so that nothing is shed unless someone is waiting.
        let (stream, address) = crate::accept(&listener).await;
        let slot = slots.take(slots.permit().await, Arc::new(Activity::new()));
        let _ = stream.set_nodelay(true);
        crate::listen::limit_unsent_bytes(&stream);
        tokio::spawn(serve_one(Accepted {
            stream,
            peer: Arc::new(Peer::new(address)),
            slot,
            slots: slots.clone(),
        }));
    }
}

async fn serve_connection(accepted: Accepted, answer: impl Answer) {
    let Accepted {
        stream,
        peer,
        slot,
        slots,
    } = accepted;
    let (mut socket, handle) = socket::split(stream, slot.activity.clone());
    let is_http2 = tokio::select! {
        biased;
        is_http2 = socket.starts_with_http2() => is_http2,
        _ = slot.activity.next_signal() => return,
    };
    let connection = HttpConnection {
        peer,
        slot: Arc::new(slot),
    };
    match is_http2 {
        Ok(true) => Box::pin(http2::serve(socket, connection, slots, answer)).await,
        Ok(false) => http1::serve(socket, handle, connection, slots, answer).await,
        Err(_) => {}
    }
}
