//! An HTTP/1.1 connection to the backend, as hyper reads and writes it.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use http::Request;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tollgate_net::http_server::RawTarget;
use tollgate_net::{JoinBuffer, Stream};

/// How the current request stands on the wire.
#[derive(Default)]
pub(super) struct RequestOnWire {
    pub(super) has_response_begun: bool,
    replacement: Option<Replacement>,
}

/// The start of a request line, with a target that `http::Uri` cannot hold.
struct Replacement {
    unsent: Bytes,
    /// How many of hyper's bytes it stands for.
    replaced_length: usize,
}

impl RequestOnWire {
    pub(super) fn for_request<B>(request: &Request<B>) -> RequestOnWire {
        let replacement = request.extensions().get().map(|RawTarget(target)| {
            let method = request.method().as_str();
            Replacement {
                unsent: [method.as_bytes(), b" ", target].concat().into(),
                replaced_length: format!("{method} {}", request.uri()).len(),
            }
        });
        RequestOnWire {
            has_response_begun: false,
            replacement,
        }
    }
}

pub(super) struct BackendSocket {
    pub(super) stream: Box<dyn Stream>,
    pub(super) wire: Arc<Mutex<RequestOnWire>>,
}

impl BackendSocket {
    fn poll_send(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let mut stream = Pin::new(&mut self.stream);
        let mut wire = self.wire.lock();
        let Some(replacement) = &mut wire.replacement else {
            return match JoinBuffer::default().join(slices) {
                Some(joined) => stream.poll_write(cx, joined),
                None => stream.poll_write_vectored(cx, slices),
            };
        };
        while !replacement.unsent.is_empty() {
            match ready!(stream.as_mut().poll_write(cx, &replacement.unsent))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                written => replacement.unsent.advance(written),
            }
        }
        // hyper is writing a whole head, which starts with those bytes.
        let replaced_length = replacement.replaced_length;
        wire.replacement = None;
        Poll::Ready(Ok(replaced_length))
    }

    /// A backend may refuse a large body by answering and closing. hyper would report the failed
    /// write, and lose the answer. If there is none, reading fails too.
    fn ignore_closed<T>(result: io::Result<T>, instead: T) -> io::Result<T> {
        use io::ErrorKind::{BrokenPipe, ConnectionReset};
        match result {
            Err(error) if matches!(error.kind(), BrokenPipe | ConnectionReset) => Ok(instead),
            result => result,
        }
    }
}

impl AsyncRead for BackendSocket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let start = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(cx, buffer))?;
        if buffer.filled().len() > start {
            self.wire.lock().has_response_begun = true;
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for BackendSocket {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let result = ready!(self.poll_send(cx, slices));
        let length = slices.iter().map(|slice| slice.len()).sum();
        Poll::Ready(BackendSocket::ignore_closed(result, length))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let result = ready!(Pin::new(&mut self.stream).poll_flush(cx));
        Poll::Ready(BackendSocket::ignore_closed(result, ()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
