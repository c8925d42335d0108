//! Replies that a client has not yet read.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::{Buf, BytesMut};
use tokio::io::AsyncWrite;

/// Chunks are freed as they are sent, and a long backlog is never copied to grow.
const CHUNK_BYTES: usize = 16 << 10;

#[derive(Default)]
pub(crate) struct Outbox {
    chunks: VecDeque<BytesMut>,
    /// Whether TLS holds bytes that the socket has not taken.
    needs_flush: bool,
}

impl Outbox {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.chunks.is_empty() && !self.needs_flush
    }

    #[inline]
    pub(crate) fn buffered_bytes(&self) -> usize {
        self.chunks.len() * CHUNK_BYTES
    }

    /// Keeps `bytes` to be written later.
    pub(crate) fn push(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            match self.chunks.back_mut() {
                Some(chunk) if chunk.len() < chunk.capacity() => {
                    let room = chunk.capacity() - chunk.len();
                    let (fitting, rest) = bytes.split_at(room.min(bytes.len()));
                    chunk.extend_from_slice(fitting);
                    bytes = rest;
                }
                Some(_) | None => self.chunks.push_back(BytesMut::with_capacity(CHUNK_BYTES)),
            }
        }
    }

    /// Writes `bytes` straight to the stream if it can, and keeps what is left.
    #[inline]
    pub(crate) fn send<S: AsyncWrite + Unpin>(
        &mut self,
        cx: &mut Context,
        stream: &mut S,
        bytes: &[u8],
    ) -> io::Result<()> {
        let mut written = 0;
        if self.chunks.is_empty() && !bytes.is_empty() {
            if let Poll::Ready(len) = Pin::new(&mut *stream).poll_write(cx, bytes)? {
                written = len;
            }
            self.needs_flush = Pin::new(stream).poll_flush(cx)?.is_pending();
        }
        self.push(&bytes[written..]);
        Ok(())
    }

    /// Writes what the stream will take, and returns whether it took any.
    pub(crate) fn drain<S: AsyncWrite + Unpin>(
        &mut self,
        cx: &mut Context,
        stream: &mut S,
    ) -> io::Result<bool> {
        let mut wrote_any = false;
        while let Some(chunk) = self.chunks.front_mut() {
            match Pin::new(&mut *stream).poll_write(cx, chunk)? {
                Poll::Ready(0) => return Err(io::ErrorKind::WriteZero.into()),
                Poll::Ready(len) => chunk.advance(len),
                Poll::Pending => return Ok(wrote_any),
            }
            wrote_any = true;
            if chunk.is_empty() {
                self.chunks.pop_front();
            }
        }
        // This frees the queue's own memory.
        self.chunks = VecDeque::new();
        self.needs_flush = Pin::new(stream).poll_flush(cx)?.is_pending();
        Ok(wrote_any)
    }
}
