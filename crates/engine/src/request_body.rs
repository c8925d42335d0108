//! Reads a request's body for the rules that need it, in bounded time and memory.

use std::future::poll_fn;
use std::mem;
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http::header::RETRY_AFTER;
use http::{HeaderMap, Response, StatusCode};
use http_body::{Body, Frame, SizeHint};
use tollgate_net::LogThrottle;

use crate::refusal::problem;

/// How long a caller has to send the whole body.
pub const BODY_TIMEOUT: Duration = Duration::from_secs(75);
/// The memory of all the bodies that this process has read, and not yet passed on.
const MAX_BUFFERED_BYTES: usize = 256 << 20;
/// Large bodies may use only this much of it, so that slow uploads cannot lock small requests out.
const MAX_BUFFERED_BYTES_IF_LARGE: usize = 192 << 20;
const LARGE_BODY_BYTES: usize = 64 << 10;

static BUFFERED_BYTES: AtomicUsize = AtomicUsize::new(0);

/// Why a body that a rule needs was not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BodyError {
    /// It took too long to arrive.
    #[error("the body of this request did not arrive within 75 s")]
    Slow,
    /// The caller hung up, or broke the protocol.
    #[error("the body of this request is incomplete")]
    Broken,
    /// Other bodies have all the memory.
    #[error("too many request bodies are being read")]
    NoRoom,
}

impl BodyError {
    /// The response for the caller.
    pub fn to_response<B: From<String>>(self) -> Response<B> {
        let status = match self {
            BodyError::Slow => StatusCode::REQUEST_TIMEOUT,
            BodyError::Broken => StatusCode::BAD_REQUEST,
            BodyError::NoRoom => StatusCode::SERVICE_UNAVAILABLE,
        };
        let mut response = problem(status, &self.to_string());
        if self == BodyError::NoRoom {
            response.headers_mut().insert(RETRY_AFTER, 1.into());
        }
        response
    }
}

/// A body that has been read, and that yields the same bytes and trailers again.
pub struct ReadBody<B> {
    /// All of the body, or else more than the limit. It counts as buffered until it is dropped.
    pub data: Bytes,
    /// The trailers, if the body has ended with some.
    pub trailers: Option<HeaderMap>,
    /// What is left of a body that is over the limit.
    pub rest: Option<B>,
}

/// Reads a body to its end, or until it is over `limit`.
pub async fn read_body<B>(body: B, limit: usize) -> Result<ReadBody<B>, BodyError>
where
    B: Body<Data = Bytes> + Unpin,
{
    let reading = tokio::time::timeout(BODY_TIMEOUT, read_frames(body, limit));
    reading.await.map_err(|_| BodyError::Slow)?
}

async fn read_frames<B>(mut body: B, limit: usize) -> Result<ReadBody<B>, BodyError>
where
    B: Body<Data = Bytes> + Unpin,
{
    let mut buffer = BodyBuffer::new(limit);
    let mut trailers = None;
    while buffer.wants_more() {
        let next = poll_fn(|cx| {
            Pin::new(&mut body)
                .poll_frame(cx)
                .map_err(|_| BodyError::Broken)
        });
        let Some(frame) = next.await else {
            return Ok(ReadBody {
                data: Bytes::from_owner(buffer),
                trailers,
                rest: None,
            });
        };
        match frame?.into_data() {
            Ok(data) => buffer.push(&data)?,
            Err(frame) => trailers = frame.into_trailers().ok(),
        }
    }
    Ok(ReadBody {
        data: Bytes::from_owner(buffer),
        trailers,
        rest: Some(body),
    })
}

/// A body's bytes, which count towards what the process may buffer. It grows only as they arrive,
/// so a caller holds no memory by announcing a large body.
pub struct BodyBuffer {
    bytes: Vec<u8>,
    counted_bytes: usize,
    limit: usize,
}

impl BodyBuffer {
    /// For a body of which rules read up to `limit`.
    pub fn new(limit: usize) -> BodyBuffer {
        BodyBuffer {
            bytes: Vec::new(),
            counted_bytes: 0,
            limit,
        }
    }

    /// Whether it is still within its limit.
    pub fn wants_more(&self) -> bool {
        self.bytes.len() <= self.limit
    }

    /// Adds the next piece.
    pub fn push(&mut self, data: &[u8]) -> Result<(), BodyError> {
        let len = self.bytes.len() + data.len();
        if len > self.counted_bytes {
            self.grow_to(len.max(self.limit.min(2 * self.counted_bytes)))?;
        }
        self.bytes.extend_from_slice(data);
        Ok(())
    }

    fn grow_to(&mut self, capacity: usize) -> Result<(), BodyError> {
        static LOG: LogThrottle = LogThrottle::new();
        let max_total = if capacity > LARGE_BODY_BYTES {
            MAX_BUFFERED_BYTES_IF_LARGE
        } else {
            MAX_BUFFERED_BYTES
        };
        let added = capacity - self.counted_bytes;
        // `drop` takes this off again, also after an error.
        self.counted_bytes = capacity;
        if BUFFERED_BYTES.fetch_add(added, Ordering::Relaxed) + added > max_total {
            LOG.error(format_args!("refused a request: {}", BodyError::NoRoom));
            return Err(BodyError::NoRoom);
        }
        self.bytes.reserve_exact(capacity - self.bytes.len());
        Ok(())
    }
}

impl AsRef<[u8]> for BodyBuffer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for BodyBuffer {
    fn drop(&mut self) {
        BUFFERED_BYTES.fetch_sub(self.counted_bytes, Ordering::Relaxed);
    }
}

impl<B: Body<Data = Bytes> + Unpin> Body for ReadBody<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        if !self.data.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(mem::take(&mut self.data)))));
        }
        match &mut self.rest {
            Some(rest) => Pin::new(rest).poll_frame(cx),
            None => Poll::Ready(self.trailers.take().map(Frame::trailers).map(Ok)),
        }
    }

    fn is_end_stream(&self) -> bool {
        let has_more = self.rest.as_ref().is_some_and(|rest| !rest.is_end_stream());
        self.data.is_empty() && self.trailers.is_none() && !has_more
    }

    fn size_hint(&self) -> SizeHint {
        match &self.rest {
            Some(rest) if self.data.is_empty() => rest.size_hint(),
            None if self.trailers.is_none() => SizeHint::with_exact(self.data.len() as u64),
            // Only a body of unknown length can have trailers in HTTP/1.1.
            Some(_) | None => SizeHint::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_bodies_leave_room_for_small_ones_and_a_drop_frees_it() {
        // Reserved memory is not touched, so this costs little.
        let mut large = BodyBuffer::new(0);
        assert_eq!(large.grow_to(MAX_BUFFERED_BYTES_IF_LARGE), Ok(()));
        let grow_another = |capacity| BodyBuffer::new(0).grow_to(capacity);
        assert_eq!(grow_another(LARGE_BODY_BYTES + 1), Err(BodyError::NoRoom));
        assert_eq!(grow_another(LARGE_BODY_BYTES), Ok(()));
        drop(large);
        assert_eq!(grow_another(MAX_BUFFERED_BYTES_IF_LARGE), Ok(()));
    }
}
