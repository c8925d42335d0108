//! Serves one HTTP/2 connection. Each of its streams counts as a connection, and stalls by itself.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use http::header::{COOKIE, HOST};
use http::{HeaderMap, HeaderValue, Request, Response};
use hyper::body::Incoming;
use hyper::rt::Executor;
use hyper::server::conn::http2::Builder;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::sleep;

use super::activity::{Activity, Signal};
use super::body::{self, GuardedBody, ResponseGuard};
use super::connection::{Answer, HttpConnection, MAX_HEAD_BYTES, Peer};
use super::slots::{Slot, Slots};
use super::socket::CallerSocket;

const MAX_STREAMS: u32 = 100;
const STREAM_WINDOW_BYTES: u32 = 256 << 10;
const SEND_BUFFER_BYTES: usize = 128 << 10;
/// How long a stream waits for a slot. It is long enough for stalled ones to be shed.
const SLOT_TIMEOUT: Duration = Duration::from_secs(3);

/// What the streams of a connection share.
struct Shared {
    peer: Arc<Peer>,
    activity: Arc<Activity>,
    slots: Arc<Slots>,
    /// The connection's own slot serves one stream at a time.
    own_permit: Arc<Semaphore>,
}

pub(super) async fn serve(
    socket: CallerSocket,
    connection: HttpConnection,
    slots: Arc<Slots>,
    answer: impl Answer,
) {
    let activity = &connection.slot.activity;
    let shared = Arc::new(Shared {
        peer: connection.peer.clone(),
        activity: activity.clone(),
        slots,
        own_permit: Arc::new(Semaphore::new(1)),
    });
    let spawner = StreamSpawner::default();
    let settings = settings(spawner.clone());
    let service = service_fn(move |request| {
        let activity = Arc::new(Activity::new());
        *spawner.next.lock() = Some(activity.clone());
        serve_stream(shared.clone(), activity, request, answer.clone())
    });
    let mut serving = Box::pin(settings.serve_connection(TokioIo::new(socket), service));
    loop {
        let signal = tokio::select! {
            biased;
            _ = &mut serving => return,
            signal = activity.next_signal() => signal,
        };
        match signal {
            Signal::Probe => {}
            Signal::Stop => serving.as_mut().graceful_shutdown(),
            Signal::Cut => {
                // One more poll sends GOAWAY, if the caller is reading.
                serving.as_mut().graceful_shutdown();
                let _ = serving.now_or_never();
                return;
            }
        }
    }
}

fn settings(spawner: StreamSpawner) -> Builder<StreamSpawner> {
    let mut settings = Builder::new(spawner);
    settings
        .max_concurrent_streams(MAX_STREAMS)
        .max_header_list_size(MAX_HEAD_BYTES as u32)
        .max_send_buf_size(SEND_BUFFER_BYTES)
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        // With less, the bodies of held requests could block all the other streams.
        .initial_connection_window_size(MAX_STREAMS * STREAM_WINDOW_BYTES);
    settings
}

async fn serve_stream<A: Answer>(
    shared: Arc<Shared>,
    activity: Arc<Activity>,
    mut request: Request<Incoming>,
    answer: A,
) -> Result<Response<GuardedBody<A::Body, StreamGuard>>, h2::Error> {
    let open = OpenStream::new(shared.activity.clone());
    let Some(permit) = shared.permit().await else {
        return Err(h2::Reason::REFUSED_STREAM.into());
    };
    set_host(&mut request);
    join_cookies(request.headers_mut());
    let request = body::begin_request(request, &activity);
    let connection = HttpConnection {
        peer: shared.peer.clone(),
        slot: Arc::new(shared.slots.take(permit, activity)),
    };
    let response = answer.answer(request, &connection);
    let response = response.await.map_err(|_| h2::Reason::INTERNAL_ERROR)?;
    connection.slot.activity.begin_response(false);
    let stream = StreamGuard {
        slot: connection.slot,
        _open: open,
    };
    Ok(response.map(|body| GuardedBody::new(body, stream)))
}

impl Shared {
    async fn permit(&self) -> Option<OwnedSemaphorePermit> {
        tokio::select! {
            biased;
            permit = self.own_permit.clone().acquire_owned() => permit.ok(),
            permit = self.slots.permit() => Some(permit),
            () = sleep(SLOT_TIMEOUT) => None,
        }
    }
}

/// `:authority` takes the place of `Host` (RFC 9113, section 8.3.1).
fn set_host(request: &mut Request<Incoming>) {
    if let Some(authority) = request.uri().authority()
        && let Ok(host) = HeaderValue::try_from(authority.as_str())
    {
        request.headers_mut().insert(HOST, host);
    }
}

/// HTTP/2 may split `Cookie` into several fields, which HTTP/1.1 may not (section 8.2.3).
fn join_cookies(headers: &mut HeaderMap) {
    let cookies = headers.get_all(COOKIE).iter().map(HeaderValue::as_bytes);
    let cookies: Vec<_> = cookies.collect();
    if cookies.len() > 1 {
        let joined = HeaderValue::try_from(cookies.join(&b"; "[..]));
        headers.insert(COOKIE, joined.expect("it is made of valid values"));
    }
}

/// Keeps its connection from counting as idle.
struct OpenStream(Arc<Activity>);

impl OpenStream {
    fn new(connection: Arc<Activity>) -> OpenStream {
        connection.begin_stream();
        OpenStream(connection)
    }
}

impl Drop for OpenStream {
    fn drop(&mut self) {
        self.0.end_stream();
    }
}

struct StreamGuard {
    slot: Arc<Slot>,
    _open: OpenStream,
}

impl ResponseGuard for StreamGuard {
    /// hyper asks for the next frame once the caller's window has had room for this one.
    fn polled(&self, gave_frame: bool) {
        self.slot.activity.set_blocked(false);
        self.slot.activity.set_blocked(gave_frame);
    }
}

/// Runs each stream in a task that ends when the stream is cut, which resets it. A stream whose
/// caller has stopped reading polls nothing of ours, so it can be ended in no other way.
#[derive(Clone, Default)]
struct StreamSpawner {
    /// hyper spawns a stream straight after it has called the service, which leaves this here.
    next: Arc<Mutex<Option<Arc<Activity>>>>,
}

impl<F: Future<Output = ()> + Send + 'static> Executor<F> for StreamSpawner {
    fn execute(&self, stream: F) {
        let Some(activity) = self.next.lock().take() else {
            tokio::spawn(stream);
            return;
        };
        tokio::spawn(async move {
            tokio::select! {
                biased;
                () = stream => {}
                () = activity.until_cut() => {}
            }
        });
    }
}
