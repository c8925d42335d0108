//! The body of a proxied request, on its way from the caller to the backend.

use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use hyper::body::{Body, Frame, SizeHint};
use tollgate_engine::{BodyError, ReadBody, read_body};
use tollgate_net::http_server::CallerBody;

/// A request's body.
pub(crate) enum RequestBody {
    /// No rule needs it.
    Unread(CallerBody),
    /// What has been read for the rules, and then what the caller still sends.
    Read(Box<ReadBody<CallerBody>>),
}

impl RequestBody {
    /// Reads the body up to `limit`, if a rule needs it. Otherwise it is streamed from the caller.
    pub(crate) async fn read(
        caller: CallerBody,
        limit: Option<usize>,
    ) -> Result<RequestBody, BodyError> {
        let Some(limit) = limit else {
            return Ok(RequestBody::Unread(caller));
        };
        // The box keeps this future small for the requests that need no body.
        let body = Box::pin(read_body(caller, limit)).await?;
        Ok(RequestBody::Read(Box::new(body)))
    }

    /// What has been read.
    pub(crate) fn bytes(&self) -> &[u8] {
        match self {
            RequestBody::Unread(_) => &[],
            RequestBody::Read(body) => &body.data,
        }
    }

    /// Whether all of it is still to come from the caller.
    pub(crate) fn is_streamed(&self) -> bool {
        match self {
            RequestBody::Unread(_) => true,
            RequestBody::Read(body) => body.data.is_empty() && body.rest.is_some(),
        }
    }
}

impl Body for RequestBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, hyper::Error>>> {
        match self.get_mut() {
            RequestBody::Unread(body) => Pin::new(body).poll_frame(cx),
            RequestBody::Read(body) => Pin::new(body).poll_frame(cx),
        }
    }

    fn is_end_stream(&self) -> bool {
        match self {
            RequestBody::Unread(body) => body.is_end_stream(),
            RequestBody::Read(body) => body.is_end_stream(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            RequestBody::Unread(body) => body.size_hint(),
            RequestBody::Read(body) => body.size_hint(),
        }
    }
}
