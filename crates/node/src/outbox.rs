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
    /// TLS has taken bytes that the socket has not.
    unflushed: bool,
}

impl Outbox {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.chunks.is_empty() && !self.unflushed
    }

    /// The memory held.
    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        self.chunks.len() * CHUNK_BYTES
    }

    pub(crate) fn push(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            match self
                .chunks
                .back_mut()
                .filter(|chunk| chunk.len() < chunk.capacity())
            {
                Some(chunk) => {
                    let (now, later) =
                        bytes.split_at(bytes.len().min(chunk.capacity() - chunk.len()));
                    chunk.extend_from_slice(now);
                    bytes = later;
                }
                None => self.chunks.push_back(BytesMut::with_capacity(CHUNK_BYTES)),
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
        let mut sent = 0;
        if self.chunks.is_empty() && !bytes.is_empty() {
            if let Poll::Ready(count) = Pin::new(&mut *stream).poll_write(cx, bytes)? {
                sent = count;
            }
            self.unflushed = Pin::new(stream).poll_flush(cx)?.is_pending();
        }
        self.push(&bytes[sent..]);
        Ok(())
    }

    /// Writes what the stream will take, and says whether it took any.
    pub(crate) fn drain<S: AsyncWrite + Unpin>(
        &mut self,
        cx: &mut Context,
        stream: &mut S,
    ) -> io::Result<bool> {
        let mut progressed = false;
        while let Some(chunk) = self.chunks.front_mut() {
            match Pin::new(&mut *stream).poll_write(cx, chunk)? {
                Poll::Ready(0) => return Err(io::ErrorKind::WriteZero.into()),
                Poll::Ready(count) => chunk.advance(count),
                Poll::Pending => return Ok(progressed),
            }
            progressed = true;
            if chunk.is_empty() {
                self.chunks.pop_front();
            }
        }
        self.chunks = VecDeque::new();
        self.unflushed = Pin::new(stream).poll_flush(cx)?.is_pending();
        Ok(progressed)
    }
}
