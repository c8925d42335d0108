//! A pool of HTTP/2 connections to the backend. Another is opened when all are full.

use std::error::Error;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use http::{Request, Response};
use hyper::body::Incoming;
use hyper::client::conn::http2::{Builder, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tollgate_net::http_client::HttpDialer;

use super::attempt::{CallError, Failure, IDLE_TIMEOUT, Reach};
use super::upload::{OutgoingBody, OutgoingRequest, Upload};

const MAX_STREAMS: u32 = 100;
const STREAM_WINDOW_BYTES: u32 = 256 << 10;
const SEND_BUFFER_BYTES: usize = 128 << 10;
const MAX_HEAD_BYTES: u32 = 128 << 10;

pub(super) struct Pool {
    dialer: HttpDialer,
    connections: Mutex<Vec<Arc<Connection>>>,
    /// Requests that find no room wait for one new connection, and do not each open their own.
    connecting: tokio::sync::Mutex<()>,
}

struct Connection {
    sender: SendRequest<OutgoingBody>,
    /// How many streams the backend allows, as of the last request.
    max_streams: Arc<AtomicUsize>,
    usage: Mutex<Usage>,
}

struct Usage {
    streams: usize,
    last_used: Instant,
    /// It takes no more requests after one has failed, since it may be dead without saying so.
    is_retired: bool,
}

pub(super) struct Lease {
    connection: Arc<Connection>,
    is_reused: bool,
}

impl Pool {
    pub(super) fn new(dialer: HttpDialer) -> Pool {
        Pool {
            dialer,
            connections: Mutex::default(),
            connecting: tokio::sync::Mutex::new(()),
        }
    }

    /// Room for a stream on a connection that is open.
    pub(super) fn share(&self) -> Option<Lease> {
        let now = Instant::now();
        for connection in self.connections.lock().iter() {
            let max_streams = connection.max_streams.load(Relaxed);
            let has_room = connection.usage.lock().streams < max_streams.min(MAX_STREAMS as usize);
            if has_room && connection.is_usable(now) {
                return Some(Lease::new(connection.clone(), true));
            }
        }
        None
    }

    pub(super) async fn connect(&self) -> Result<Lease, CallError> {
        let _connecting = self.connecting.lock().await;
        if let Some(lease) = self.share() {
            return Ok(lease);
        }
        let (sender, mut driver) = Builder::new(TokioExecutor::new())
            .max_header_list_size(MAX_HEAD_BYTES)
            .max_send_buf_size(SEND_BUFFER_BYTES)
            .initial_stream_window_size(STREAM_WINDOW_BYTES)
            // With less, callers that stop reading could block the responses of all the others.
            .initial_connection_window_size(MAX_STREAMS * STREAM_WINDOW_BYTES)
            .handshake(TokioIo::new(self.dialer.dial().await?))
            .await?;
        let max_streams = Arc::new(AtomicUsize::new(usize::MAX));
        let allowed = max_streams.clone();
        tokio::spawn(poll_fn(move |cx| {
            allowed.store(driver.current_max_send_streams(), Relaxed);
            Pin::new(&mut driver).poll(cx)
        }));
        let usage = Mutex::new(Usage {
            streams: 0,
            last_used: Instant::now(),
            is_retired: false,
        });
        let connection = Arc::new(Connection {
            sender,
            max_streams,
            usage,
        });
        let lease = Lease::new(connection.clone(), false);
        self.connections.lock().push(connection);
        Ok(lease)
    }

    /// A connection that leaves the pool closes when its last stream ends.
    pub(super) fn close_idle(&self) {
        let now = Instant::now();
        self.connections.lock().retain(|open| open.is_usable(now));
    }
}

impl Connection {
    fn is_usable(&self, now: Instant) -> bool {
        let usage = self.usage.lock();
        let is_fresh = usage.streams > 0 || now - usage.last_used < IDLE_TIMEOUT;
        is_fresh && !usage.is_retired && !self.sender.is_closed()
    }
}

impl Lease {
    fn new(connection: Arc<Connection>, is_reused: bool) -> Lease {
        connection.usage.lock().streams += 1;
        Lease {
            connection,
            is_reused,
        }
    }

    pub(super) fn is_reused(&self) -> bool {
        self.is_reused
    }

    pub(super) async fn send(
        &mut self,
        request: OutgoingRequest,
        upload: &Upload,
        timeout: Duration,
    ) -> Result<Response<Incoming>, Failure> {
        let mut sender = self.connection.sender.clone();
        let timer = pin!(sleep(timeout));
        let failure = tokio::select! {
            biased;
            result = sender.try_send_request(*request) => match result {
                Ok(response) => return Ok(response),
                Err(mut error) => {
                    let unsent = error.take_message();
                    failure_of(error.into_error(), unsent)
                }
            },
            () = upload.until_backend_stalls(timer, timeout) => Failure::TIMEOUT,
        };
        if !upload.has_caller_failed() {
            self.connection.usage.lock().is_retired = true;
        }
        Err(failure)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut usage = self.connection.usage.lock();
        usage.streams -= 1;
        usage.last_used = Instant::now();
    }
}

fn failure_of(error: hyper::Error, unsent: Option<Request<OutgoingBody>>) -> Failure {
    let cause = error.source().and_then(|cause| cause.downcast_ref());
    let reach = match (unsent, cause) {
        (Some(request), _) => Reach::Unsent(Box::new(request)),
        (None, Some(cause)) if is_refusal(cause) => Reach::Refused,
        (None, Some(cause)) if !cause.is_io() => Reach::Unknown,
        (None, _) => Reach::Unanswered,
    };
    Failure {
        error: error.into(),
        reach,
    }
}

/// The two ways of saying that a stream was not processed (RFC 9113, section 8.7). A GOAWAY without
/// an error fails only the streams that are past its last.
fn is_refusal(error: &h2::Error) -> bool {
    let reason = if error.is_go_away() {
        h2::Reason::NO_ERROR
    } else {
        h2::Reason::REFUSED_STREAM
    };
    error.is_remote() && error.reason() == Some(reason)
}
