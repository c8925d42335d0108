//! The body of the backend's response.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};

use super::lease::Lease;
use super::upload::Upload;

/// Its connection goes back to the pool at its end, and is closed if it is dropped before that.
pub(crate) struct BackendBody {
    incoming: Incoming,
    lease: Option<Lease>,
    upload: Upload,
    is_length_hidden: bool,
    upload_may_outlast: bool,
}

impl BackendBody {
    pub(super) fn new(
        incoming: Incoming,
        lease: Lease,
        upload: Upload,
        upload_may_outlast: bool,
    ) -> BackendBody {
        let mut body = BackendBody {
            incoming,
            lease: Some(lease),
            upload,
            is_length_hidden: false,
            upload_may_outlast,
        };
        if body.incoming.is_end_stream() {
            body.release();
        }
        body
    }

    /// Has the body sent as one of unknown length, which can end with trailers.
    pub(crate) fn hide_length(&mut self) {
        self.is_length_hidden = true;
    }

    fn release(&mut self) {
        let upload = std::mem::take(&mut self.upload);
        if upload.is_withheld() || (!self.upload_may_outlast && !upload.is_finished()) {
            upload.abort();
            self.lease = None;
        }
        if let Some(Lease::Http1(lease)) = self.lease.take() {
            lease.release(upload);
        }
    }
}

impl Body for BackendBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, hyper::Error>>> {
        let frame = ready!(Pin::new(&mut self.incoming).poll_frame(cx));
        let has_ended = match &frame {
            Some(Ok(frame)) => frame.is_trailers() || self.incoming.is_end_stream(),
            Some(Err(_)) => false,
            None => true,
        };
        if has_ended {
            self.release();
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.incoming.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        if self.is_length_hidden {
            return SizeHint::new();
        }
        self.incoming.size_hint()
    }
}

impl Drop for BackendBody {
    fn drop(&mut self) {
        self.upload.abort();
    }
}
