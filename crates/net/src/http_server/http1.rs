//! Serves one HTTP/1.1 connection.

use std::pin::pin;
use std::sync::Arc;

use futures_util::TryFutureExt;
use http::header::CONNECTION;
use http::{HeaderValue, Request, Response, StatusCode};
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1::Builder;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;

use super::activity::{Activity, Signal, UploadState};
use super::body::{self, GuardedBody, ResponseGuard};
use super::connection::{Answer, HttpConnection, MAX_HEAD_BYTES};
use super::hang_up::{Prober, until_hung_up};
use super::linger::linger;
use super::slots::Slots;
use super::socket::{CallerSocket, SocketHandle, Wire};

const MAX_HEADERS: usize = 256;

/// What each response of a connection needs.
struct Shared {
    wire: Arc<Mutex<Wire>>,
    activity: Arc<Activity>,
    slots: Arc<Slots>,
}

pub(super) async fn serve(
    socket: CallerSocket,
    handle: SocketHandle,
    connection: HttpConnection,
    slots: Arc<Slots>,
    answer: impl Answer,
) {
    let shared = Arc::new(Shared {
        wire: handle.wire.clone(),
        activity: handle.activity.clone(),
        slots,
    });
    // A connection that lingers still counts.
    let _slot = connection.slot.clone();
    let service = service_fn(move |mut request: Request<Incoming>| {
        let length = request.body().size_hint().exact();
        if let Some(target) = shared.wire.lock().scanner.begin_body(length) {
            request.extensions_mut().insert(target);
        }
        let request = body::begin_request(request, &shared.activity);
        let shared = shared.clone();
        answer
            .answer(request, &connection)
            .map_ok(move |response| shared.begin_response(response, length.is_none()))
    });
    let needs_linger = {
        let serving = settings().serve_connection(TokioIo::new(socket), service);
        let mut serving = Box::pin(serving.with_upgrades());
        let mut hung_up = pin!(until_hung_up(&handle));
        let mut prober = Prober::default();
        loop {
            tokio::select! {
                biased;
                result = &mut serving => break may_still_send(&handle, result),
                () = &mut hung_up => return,
                signal = handle.activity.next_signal() => match signal {
                    Signal::Probe => prober.probe_behind_body(&handle),
                    Signal::Stop => serving.as_mut().graceful_shutdown(),
                    Signal::Cut => return,
                },
            }
        }
    };
    if needs_linger {
        linger(&handle).await;
    }
}

pub(super) fn settings() -> Builder {
    let mut settings = Builder::new();
    settings
        .half_close(true)
        .header_read_timeout(None)
        .max_buf_size(MAX_HEAD_BYTES)
        .max_headers(MAX_HEADERS)
        .preserve_header_case(true)
        .title_case_headers(true);
    settings
}

impl Shared {
    fn begin_response<B>(
        &self,
        mut response: Response<B>,
        request_was_chunked: bool,
    ) -> Response<GuardedBody<B, Responding>> {
        let is_tunnel = response.status() == StatusCode::SWITCHING_PROTOCOLS;
        let upload = self.activity.begin_response(is_tunnel);
        // hyper skips an unwanted body only if one more piece ends it. Otherwise it closes the
        // connection, and the caller must know that before it sends its next request.
        let leaves_body_unread = matches!(upload, UploadState::Abandoned)
            && (request_was_chunked || !self.wire.lock().scanner.is_between_requests());
        if is_tunnel {
            let mut wire = self.wire.lock();
            wire.scanner.leave_http1();
            wire.is_tunnel = true;
        } else if leaves_body_unread || self.slots.are_short() {
            let close = HeaderValue::from_static("close");
            response.headers_mut().insert(CONNECTION, close);
        }
        response.map(|body| GuardedBody::new(body, Responding(self.activity.clone())))
    }
}

/// Ends a response's turn on its connection, when it is dropped.
pub(super) struct Responding(pub(super) Arc<Activity>);

impl ResponseGuard for Responding {}

impl Drop for Responding {
    fn drop(&mut self) {
        self.0.end_response();
    }
}

/// Whether the caller may be in the middle of a request, which has been answered.
fn may_still_send(handle: &SocketHandle, result: hyper::Result<()>) -> bool {
    let wire = handle.wire.lock();
    match result {
        Ok(()) => !wire.is_tunnel && !wire.scanner.is_between_requests(),
        Err(error) => error.is_parse(),
    }
}
