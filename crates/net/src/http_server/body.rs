//! The bodies of a request and of its response, which report their progress.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::Request;
use http::header::CONTENT_TYPE;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use pin_project_lite::pin_project;
use tokio::time::Instant;

use super::activity::{Activity, Pauses, RequestId, UploadState};

/// The body of a request, as the caller sends it.
pub struct CallerBody {
    incoming: Incoming,
    /// It is `None` once the body has ended.
    progress: Option<Progress>,
}

struct Progress {
    activity: Arc<Activity>,
    request: RequestId,
    is_awaited: bool,
}

/// Tells `activity` that a request has come, and from then on how its body stands.
pub(super) fn begin_request(
    request: Request<Incoming>,
    activity: &Arc<Activity>,
) -> Request<CallerBody> {
    let has_body = !request.body().is_end_stream();
    let id = activity.begin_request(has_body, pauses_in(&request));
    let progress = has_body.then(|| Progress {
        activity: activity.clone(),
        request: id,
        is_awaited: false,
    });
    request.map(|incoming| CallerBody { incoming, progress })
}

fn pauses_in(request: &Request<Incoming>) -> Pauses {
    if request.body().size_hint().exact().is_some() {
        return Pauses::Stall;
    }
    match request.headers().get(CONTENT_TYPE) {
        Some(media) if media.as_bytes().starts_with(b"application/grpc") => Pauses::NeverStall,
        _ => Pauses::StallUntilResponse,
    }
}

impl CallerBody {
    fn end(&mut self, upload: UploadState) {
        if let Some(progress) = self.progress.take() {
            progress.activity.set_upload(progress.request, upload);
        }
    }
}

impl Progress {
    fn set_awaited(&mut self, is_awaited: bool) {
        if is_awaited && self.is_awaited {
            return;
        }
        self.is_awaited = is_awaited;
        let upload = if is_awaited {
            UploadState::Awaited(Instant::now())
        } else {
            UploadState::Unread(Instant::now())
        };
        self.activity.set_upload(self.request, upload);
    }
}

impl Body for CallerBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, hyper::Error>>> {
        let poll = Pin::new(&mut self.incoming).poll_frame(cx);
        let has_ended = match &poll {
            Poll::Pending => false,
            Poll::Ready(Some(Ok(frame))) => frame.is_trailers() || self.incoming.is_end_stream(),
            Poll::Ready(Some(Err(_)) | None) => true,
        };
        if has_ended {
            self.end(UploadState::Complete);
        } else if let Some(progress) = &mut self.progress {
            progress.set_awaited(poll.is_pending());
        }
        poll
    }

    fn is_end_stream(&self) -> bool {
        self.incoming.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.incoming.size_hint()
    }
}

impl Drop for CallerBody {
    fn drop(&mut self) {
        self.end(UploadState::Abandoned);
    }
}

/// What lasts as long as a response's body.
pub(super) trait ResponseGuard {
    /// It is told after each poll whether the body gave a frame.
    fn polled(&self, _gave_frame: bool) {}
}

pin_project! {
    /// The body of a response, with its guard.
    pub(super) struct GuardedBody<B, G> {
        #[pin]
        body: B,
        guard: G,
    }
}

impl<B, G> GuardedBody<B, G> {
    pub(super) fn new(body: B, guard: G) -> GuardedBody<B, G> {
        GuardedBody { body, guard }
    }
}

impl<B: Body, G: ResponseGuard> Body for GuardedBody<B, G> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        let this = self.project();
        let poll = this.body.poll_frame(cx);
        this.guard.polled(poll.is_ready());
        poll
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
