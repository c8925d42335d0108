//! A response's body that drives a [`ResponseWatch`].

use std::fmt;
use std::pin::Pin;
use std::sync::{Mutex, PoisonError};
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http_body::{Body, Frame, SizeHint};

use crate::ResponseWatch;

pin_project_lite::pin_project! {
    /// The backend's body. Each frame passes at once, but for the last, which waits for the request to
    /// be settled.
    pub struct WatchedBody<B> {
        #[pin]
        inner: B,
        // `None` if no rule needs the body, and once the request is settled. The mutex makes the body
        // `Sync` and unwind-safe whenever `B` is.
        progress: Option<Box<Mutex<Progress>>>,
    }
}

enum Progress {
    Watching(Box<ResponseWatch>),
    Settling {
        settlement: BoxFuture<'static, ()>,
        /// `None` if the body ended after its last frame had gone.
        last_frame: Option<Frame<Bytes>>,
    },
}

impl<B> WatchedBody<B> {
    /// A body that shows itself to `watch`, if there is one.
    pub fn new(inner: B, watch: Option<ResponseWatch>) -> WatchedBody<B> {
        let watching = watch.map(|watch| Progress::Watching(Box::new(watch)));
        WatchedBody {
            inner,
            progress: watching.map(|progress| Box::new(Mutex::new(progress))),
        }
    }

    /// Takes the watch, for a response that outlives its body, as a WebSocket's does.
    pub fn take_watch(&mut self) -> Option<ResponseWatch> {
        into_watch(&mut self.progress)
    }
}

impl<B: Body<Data = Bytes>> Body for WatchedBody<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        let mut this = self.project();
        loop {
            let Some(progress) = this.progress else {
                return this.inner.poll_frame(cx);
            };
            let watch = match progress.get_mut().unwrap_or_else(PoisonError::into_inner) {
                Progress::Watching(watch) => watch,
                Progress::Settling {
                    settlement,
                    last_frame,
                } => {
                    ready!(settlement.poll_unpin(cx));
                    let last_frame = last_frame.take();
                    *this.progress = None;
                    return Poll::Ready(last_frame.map(Ok));
                }
            };
            let frame = match ready!(this.inner.as_mut().poll_frame(cx)).transpose() {
                Ok(frame) => frame,
                Err(error) => {
                    *this.progress = None;
                    return Poll::Ready(Some(Err(error)));
                }
            };
            let is_last = show_frame(watch, frame.as_ref()) || this.inner.is_end_stream();
            if !is_last {
                return Poll::Ready(frame.map(Ok));
            }
            let watch = into_watch(this.progress).expect("it is being watched");
            *this.progress = Some(Box::new(Mutex::new(Progress::Settling {
                settlement: watch.finish().boxed(),
                last_frame: frame,
            })));
        }
    }

    fn is_end_stream(&self) -> bool {
        let has_ended = self.held_bytes().is_none() && self.inner.is_end_stream();
        // A server drops an empty body without polling it, as in the answer to HEAD.
        if has_ended
            && let Some(progress) = &self.progress
            && let Ok(mut progress) = progress.lock()
            && let Progress::Watching(watch) = &mut *progress
        {
            watch.mark_whole();
        }
        has_ended
    }

    fn size_hint(&self) -> SizeHint {
        let inner = self.inner.size_hint();
        let held = self.held_bytes().unwrap_or(0);
        let mut hint = SizeHint::new();
        hint.set_lower(inner.lower().saturating_add(held));
        if let Some(upper) = inner.upper() {
            hint.set_upper(upper.saturating_add(held));
        }
        hint
    }
}

impl<B> WatchedBody<B> {
    /// The length of the frame that waits for the settlement, while there is one under way.
    fn held_bytes(&self) -> Option<u64> {
        let progress = self.progress.as_ref()?.lock().ok()?;
        let Progress::Settling { last_frame, .. } = &*progress else {
            return None;
        };
        let data = last_frame.as_ref().and_then(Frame::data_ref);
        Some(data.map_or(0, |data| data.len() as u64))
    }
}

impl<B: fmt::Debug> fmt::Debug for WatchedBody<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}

/// Says whether the response ends with this frame. `None` is the end itself.
fn show_frame(watch: &mut ResponseWatch, frame: Option<&Frame<Bytes>>) -> bool {
    if let Some(data) = frame.and_then(Frame::data_ref) {
        watch.read_data(data);
        return watch.is_complete();
    }
    if let Some(trailers) = frame.and_then(Frame::trailers_ref) {
        watch.read_trailers(trailers);
    }
    true
}

fn into_watch(progress: &mut Option<Box<Mutex<Progress>>>) -> Option<ResponseWatch> {
    match progress.take()?.into_inner().ok()? {
        Progress::Watching(watch) => Some(*watch),
        Progress::Settling { .. } => None,
    }
}
