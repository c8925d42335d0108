//! The body of a proxied request, on its way from the caller to the backend.

use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::HeaderMap;
use hyper::body::{Body, Frame, SizeHint};
use tollgate_net::http_server::CallerBody;

/// A request's body: what has been read of it already, or else what the caller sends.
pub struct RequestBody {
    data: Bytes,
    trailers: Option<HeaderMap>,
    caller: Option<CallerBody>,
}

impl RequestBody {
    /// A body that is streamed from the caller.
    pub(crate) fn streamed(caller: CallerBody) -> RequestBody {
        RequestBody {
            data: Bytes::new(),
            trailers: None,
            caller: Some(caller),
        }
    }

    /// A body that has been read to its end.
    pub fn buffered(data: Bytes, trailers: Option<HeaderMap>) -> RequestBody {
        RequestBody {
            data,
            trailers,
            caller: None,
        }
    }

    pub(crate) fn is_streamed(&self) -> bool {
        self.caller.is_some()
    }
}

impl Body for RequestBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, hyper::Error>>> {
        if let Some(caller) = &mut self.caller {
            return Pin::new(caller).poll_frame(cx);
        }
        if !self.data.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.data)))));
        }
        Poll::Ready(self.trailers.take().map(Frame::trailers).map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        match &self.caller {
            Some(caller) => caller.is_end_stream(),
            None => self.data.is_empty() && self.trailers.is_none(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match &self.caller {
            Some(caller) => caller.size_hint(),
            // Only a body of unknown length can have trailers in HTTP/1.1.
            None if self.trailers.is_some() => SizeHint::new(),
            None => SizeHint::with_exact(self.data.len() as u64),
        }
    }
}
