//! Serves one HTTP/1.1 connection over TLS. Unlike a plain one it has no tunnels and no probes: a
//! caller that closes its side has gone.

use std::io;
use std::pin::pin;
use std::sync::Arc;

use futures_util::TryFutureExt;
use http::header::CONNECTION;
use http::{HeaderValue, Response};
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rustls::ServerConfig;
use tokio::io::AsyncWriteExt;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use super::activity::{Activity, Signal, UploadState};
use super::body::{self, GuardedBody};
use super::connection::{Accepted, Answer, HttpConnection};
use super::http1::{self, Responding};
use super::linger::linger;
use super::slots::Slots;
use super::socket::{self, CallerSocket, SocketHandle};

pub(super) async fn serve(accepted: Accepted, config: Arc<ServerConfig>, answer: impl Answer) {
    let activity = accepted.slot.activity.clone();
    let (socket, handle) = socket::split(accepted.stream, activity.clone());
    handle.wire.lock().scanner.leave_http1();
    // The connection is idle meanwhile, so a handshake that stalls is cut off.
    let stream = tokio::select! {
        biased;
        stream = shake_hands(socket, &handle, config) => stream,
        _ = activity.next_signal() => return,
    };
    let Ok(stream) = stream else {
        return;
    };
    let connection = HttpConnection {
        peer: accepted.peer,
        slot: Arc::new(accepted.slot),
    };
    // A connection that lingers still counts.
    let _slot = connection.slot.clone();
    let service = service_fn(move |request| {
        let activity = connection.slot.activity.clone();
        let slots = accepted.slots.clone();
        let request = body::begin_request(request, &activity);
        answer
            .answer(request, &connection)
            .map_ok(move |response| begin_response(response, activity, &slots))
    });
    let serving = http1::settings()
        .half_close(false)
        .serve_connection(TokioIo::new(stream), service);
    let mut serving = pin!(serving);
    loop {
        tokio::select! {
            biased;
            _ = &mut serving => break,
            signal = activity.next_signal() => match signal {
                Signal::Probe => {}
                Signal::Stop => serving.as_mut().graceful_shutdown(),
                Signal::Cut => return,
            },
        }
    }
    if activity.has_abandoned_upload() {
        linger(&handle).await;
    }
}

/// A caller that speaks plain HTTP is told so in plain HTTP.
async fn shake_hands(
    mut socket: CallerSocket,
    handle: &SocketHandle,
    config: Arc<ServerConfig>,
) -> io::Result<TlsStream<CallerSocket>> {
    let mut first_byte = [0];
    handle.stream().peek(&mut first_byte).await?;
    if !first_byte[0].is_ascii_uppercase() {
        return TlsAcceptor::from(config).accept(socket).await;
    }
    let head =
        "HTTP/1.1 400 Bad Request\r\nContent-Type: application/problem+json\r\nConnection: close";
    let body = r#"{"status":400,"detail":"this port speaks only TLS: use https://"}"#;
    let response = format!("{head}\r\n\r\n{body}\n");
    socket.write_all(response.as_bytes()).await?;
    linger(handle).await;
    Err(io::ErrorKind::InvalidData.into())
}

fn begin_response<B>(
    mut response: Response<B>,
    activity: Arc<Activity>,
    slots: &Slots,
) -> Response<GuardedBody<B, Responding>> {
    let upload = activity.begin_response(false);
    if matches!(upload, UploadState::Abandoned) || slots.are_short() {
        let close = HeaderValue::from_static("close");
        response.headers_mut().insert(CONNECTION, close);
    }
    response.map(|body| GuardedBody::new(body, Responding(activity)))
}
