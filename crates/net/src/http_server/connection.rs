//! What a server's code is given with each request, and what it gives back.

use std::error::Error;
use std::net::SocketAddr;
use std::sync::Arc;

use http::{HeaderValue, Request, Response};
use hyper::body::Body;
use tokio::net::TcpStream;

use super::body::CallerBody;
use super::slots::{Slot, Slots};

pub(super) type BoxError = Box<dyn Error + Send + Sync>;

/// A connection that has a slot, and has not been read from.
pub(super) struct Accepted {
    pub(super) stream: TcpStream,
    pub(super) peer: Arc<Peer>,
    pub(super) slot: Slot,
    pub(super) slots: Arc<Slots>,
}

/// The other end of a connection.
pub struct Peer {
    /// Its address and port.
    pub address: SocketAddr,
    /// Its IP address, as `X-Forwarded-For` lists it. It is formatted once for all its requests.
    pub forwarded_for: HeaderValue,
}

impl Peer {
    pub(super) fn new(address: SocketAddr) -> Peer {
        let ip = address.ip().to_canonical().to_string();
        Peer {
            address,
            forwarded_for: HeaderValue::try_from(ip).expect("it is printable ASCII"),
        }
    }
}

/// An accepted connection, or one stream of it in HTTP/2. It counts toward `max_connections` until
/// every clone is dropped, so a tunnel that outlasts its request keeps one.
#[derive(Clone)]
pub struct HttpConnection {
    /// The other end.
    pub peer: Arc<Peer>,
    pub(super) slot: Arc<Slot>,
}

impl HttpConnection {
    /// Says whether the request is being held in a queue. It is then never shed, and a caller that
    /// half-closes is taken to have gone.
    pub fn set_held(&self, is_held: bool) {
        self.slot.activity.set_held(is_held);
    }

    /// Ends when the server wants a tunnel closed, because it has stalled.
    pub async fn until_cut(&self) {
        self.slot.activity.until_cut().await;
    }
}

/// The bounds of the function that answers requests, under one name.
pub(super) trait Answer: Clone + Send + 'static {
    type Body: Body<Data: Send, Error: Into<BoxError>> + Send + 'static;
    type Error: Into<BoxError>;
    type Future: Future<Output = Result<Response<Self::Body>, Self::Error>> + Send + 'static;

    fn answer(&self, request: Request<CallerBody>, connection: &HttpConnection) -> Self::Future;
}

impl<A, F, B, E> Answer for A
where
    A: Fn(Request<CallerBody>, &HttpConnection) -> F + Clone + Send + 'static,
    F: Future<Output = Result<Response<B>, E>> + Send + 'static,
    B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
    E: Into<BoxError>,
{
    type Body = B;
    type Error = E;
    type Future = F;

    fn answer(&self, request: Request<CallerBody>, connection: &HttpConnection) -> F {
        self(request, connection)
    }
}

pub(super) const MAX_HEAD_BYTES: usize = 128 << 10;
