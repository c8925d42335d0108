//! The body of a proxied request, on its way from the caller to the backend.

use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use hyper::body::{Body, Frame, SizeHint};
use tollgate_engine::{BodyError, ReadBody, read_body};
use tollgate_net::http_server::CallerBody;

/// A request's body: what has been read of it already, and then what the caller sends.
pub(crate) struct RequestBody(ReadBody<CallerBody>);

impl RequestBody {
    /// Reads the body up to `limit`, if a rule needs it. Otherwise it is streamed from the caller.
    pub(crate) async fn read(
        caller: CallerBody,
        limit: Option<usize>,
    ) -> Result<RequestBody, BodyError> {
        let Some(limit) = limit else {
            return Ok(RequestBody(ReadBody {
                data: Bytes::new(),
                trailers: None,
                rest: Some(caller),
            }));
        };
        // The box keeps this future small for the requests that need no body.
        Box::pin(read_body(caller, limit)).await.map(RequestBody)
    }

    /// What has been read.
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0.data
    }

    /// Whether all of it is still to come from the caller.
    pub(crate) fn is_streamed(&self) -> bool {
        self.0.data.is_empty() && self.0.rest.is_some()
    }
}

impl Body for RequestBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, hyper::Error>>> {
        Pin::new(&mut self.0).poll_frame(cx)
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}
