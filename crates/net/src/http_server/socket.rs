//! A caller's socket, as hyper reads and writes it.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use parking_lot::Mutex;
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};

use super::activity::Activity;
use super::scanner::Scanner;
use crate::JoinBuffer;

const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n";

/// What hyper's side of a connection shares with the code that watches it.
#[derive(Default)]
pub(super) struct Wire {
    pub(super) scanner: Scanner,
    /// How many bytes of the next response have been sent as probes.
    pub(super) sent_ahead: usize,
    /// How many writes there have been.
    pub(super) writes: u64,
    pub(super) is_tunnel: bool,
}

/// hyper's side of a connection.
pub(super) struct CallerSocket {
    reader: OwnedReadHalf,
    wire: Arc<Mutex<Wire>>,
    activity: Arc<Activity>,
    /// Bytes that have been read, and not yet scanned.
    unscanned: Bytes,
    /// Bytes that have been scanned, and that hyper has yet to take.
    scanned: Bytes,
    is_blocked: bool,
    /// Whether one direction of a tunnel has ended.
    is_closing: bool,
}

/// The other side, which outlasts hyper's.
pub(super) struct SocketHandle {
    /// It is `None` only while this is dropped.
    writer: Option<OwnedWriteHalf>,
    pub(super) wire: Arc<Mutex<Wire>>,
    pub(super) activity: Arc<Activity>,
}

pub(super) fn split(stream: TcpStream, activity: Arc<Activity>) -> (CallerSocket, SocketHandle) {
    let (reader, writer) = stream.into_split();
    let wire = Arc::<Mutex<Wire>>::default();
    let socket = CallerSocket {
        reader,
        wire: wire.clone(),
        activity: activity.clone(),
        unscanned: Bytes::new(),
        scanned: Bytes::new(),
        is_blocked: false,
        is_closing: false,
    };
    let handle = SocketHandle {
        writer: Some(writer),
        wire,
        activity,
    };
    (socket, handle)
}

impl SocketHandle {
    pub(super) fn stream(&self) -> &TcpStream {
        self.writer.as_ref().expect("it is not dropped").as_ref()
    }
}

impl Drop for SocketHandle {
    fn drop(&mut self) {
        // Its own drop would shut a tunnel down.
        if let Some(writer) = self.writer.take() {
            writer.forget();
        }
    }
}

impl CallerSocket {
    /// Reads far enough to tell whether the caller speaks HTTP/2. hyper still gets those bytes.
    pub(super) async fn starts_with_http2(&mut self) -> io::Result<bool> {
        let mut start = BytesMut::with_capacity(4096);
        while start.len() < HTTP2_PREFACE.len() && HTTP2_PREFACE.starts_with(&start) {
            if self.reader.read_buf(&mut start).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let is_http2 = start.starts_with(HTTP2_PREFACE);
        if is_http2 {
            self.wire.lock().scanner.leave_http1();
        }
        self.unscanned = start.freeze();
        Ok(is_http2)
    }

    /// Reads into hyper's buffer, and takes back what may not pass yet. It gives false if that is all.
    fn poll_read_and_scan(
        &mut self,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<bool>> {
        let start = buffer.filled().len();
        ready!(Pin::new(&mut self.reader).poll_read(cx, buffer))?;
        let input = &buffer.filled()[start..];
        if input.is_empty() || self.is_closing {
            self.note_closing();
            return Poll::Ready(Ok(true));
        }
        let passed = self.wire.lock().scanner.pass(input);
        if passed < input.len() {
            self.unscanned = Bytes::copy_from_slice(&input[passed..]);
            buffer.set_filled(start + passed);
        }
        Poll::Ready(Ok(passed > 0))
    }

    fn scan_more(&mut self) {
        let scanner = &mut self.wire.lock().scanner;
        self.scanned = match scanner.pass(&self.unscanned) {
            0 => scanner.escape(&mut self.unscanned),
            passed => take_front(&mut self.unscanned, passed),
        };
    }

    /// A tunnel with one direction closed lasts only while bytes move in the other.
    fn note_closing(&mut self) {
        if self.wire.lock().is_tunnel {
            self.is_closing = true;
            self.activity.restart_idle();
        }
    }

    fn poll_send(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let stream: &TcpStream = self.reader.as_ref();
        loop {
            ready!(stream.poll_write_ready(cx))?;
            let written = match JoinBuffer::default().join(slices) {
                Some(joined) => stream.try_write(joined),
                None => stream.try_write_vectored(slices),
            };
            match written {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                result => return Poll::Ready(result),
            }
        }
    }
}

/// Unlike `split_to`, it lets go of the memory with the last byte.
fn take_front(bytes: &mut Bytes, length: usize) -> Bytes {
    if length == bytes.len() {
        std::mem::take(bytes)
    } else {
        bytes.split_to(length)
    }
}

impl AsyncRead for CallerSocket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.scanned.is_empty() {
            if self.unscanned.is_empty() && ready!(self.poll_read_and_scan(cx, buffer))? {
                return Poll::Ready(Ok(()));
            }
            self.scan_more();
        }
        let length = self.scanned.len().min(buffer.remaining());
        buffer.put_slice(&take_front(&mut self.scanned, length));
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for CallerSocket {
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
        let sent_ahead = {
            let mut wire = self.wire.lock();
            wire.writes += 1;
            std::mem::take(&mut wire.sent_ahead)
        };
        if sent_ahead > 0 {
            // hyper is writing a whole head, which starts with those bytes.
            return Poll::Ready(Ok(sent_ahead));
        }
        let poll = self.poll_send(cx, slices);
        if poll.is_pending() != self.is_blocked {
            self.is_blocked = poll.is_pending();
            self.activity.set_blocked(self.is_blocked);
        }
        if self.is_closing && poll.is_ready() {
            self.activity.restart_idle();
        }
        poll
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.note_closing();
        let stream: &TcpStream = self.reader.as_ref();
        Poll::Ready(SockRef::from(stream).shutdown(std::net::Shutdown::Write))
    }
}

impl Drop for CallerSocket {
    fn drop(&mut self) {
        // A reset, so that the system does not go on offering what the caller will not read.
        if self.is_blocked {
            let stream: &TcpStream = self.reader.as_ref();
            let _ = SockRef::from(stream).set_linger(Some(Duration::ZERO));
        }
    }
}
