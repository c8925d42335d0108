//! A request's body on its way to the backend. It waits for `100 Continue`, keeps a copy of its start
//! for a retry, and knows whether the caller or the backend is holding it up.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use bytes::Bytes;
use http::header::EXPECT;
use http::request::Parts;
use http::{Request, StatusCode};
use hyper::body::{Body, Frame, SizeHint};
use parking_lot::Mutex;
use tokio::time::{Instant, Sleep, sleep};

use crate::request_body::RequestBody;

/// A request cannot be repeated once more of its body than this has been sent.
const MAX_COPY_BYTES: usize = 64 << 10;
/// How long the backend gets to answer `Expect: 100-continue`. Some never do.
const CONTINUE_TIMEOUT: Duration = Duration::from_secs(1);

/// One attempt. It is boxed, since it passes through several async functions.
pub(super) type OutgoingRequest = Box<Request<OutgoingBody>>;

/// It is empty for a request with no body.
#[derive(Clone, Default)]
pub(super) struct Upload(Option<Arc<Mutex<State>>>);

struct State {
    stage: Stage,
    /// It is `None` once nothing more will be read from it.
    source: Option<RequestBody>,
    /// All that has been read from `source`, while the request can still be repeated.
    copy: Option<Vec<u8>>,
    /// What an earlier attempt has read from `source`.
    to_repeat: Bytes,
    attempt: u8,
    /// When the backend last took some. It is `None` while the caller is waited for.
    last_taken: Option<Instant>,
    sender: Option<Waker>,
}

enum Stage {
    /// Reading the body is what sends the caller its `100 Continue`, so it is not read yet.
    AwaitingContinue(Pin<Box<Sleep>>),
    Flowing,
    /// The backend has refused the request without asking for its body.
    Withheld,
    Aborted,
    CallerFailed,
}

impl Upload {
    pub(super) fn start(
        head: Parts,
        body: RequestBody,
        may_repeat: bool,
    ) -> (OutgoingRequest, Upload) {
        let mut upload = Upload(None);
        let expects_continue = head
            .headers
            .get(EXPECT)
            .is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(b"100-continue"));
        let awaits_continue = expects_continue && body.is_streamed() && !body.is_end_stream();
        if !body.is_end_stream() {
            let stage = if awaits_continue {
                Stage::AwaitingContinue(Box::pin(sleep(CONTINUE_TIMEOUT)))
            } else {
                Stage::Flowing
            };
            upload.0 = Some(Arc::new(Mutex::new(State {
                stage,
                source: Some(body),
                copy: may_repeat.then(Vec::new),
                to_repeat: Bytes::new(),
                attempt: 0,
                last_taken: Some(Instant::now()),
                sender: None,
            })));
        }
        let mut request = Box::new(Request::from_parts(head, upload.body(0)));
        if awaits_continue {
            let upload = upload.clone();
            hyper::ext::on_informational(&mut request, move |response| {
                if response.status() == StatusCode::CONTINUE {
                    upload.let_flow();
                }
            });
        }
        (request, upload)
    }

    /// The request again, if its body can still be sent from the start.
    pub(super) fn repeat(&self, head: Request<()>) -> Option<OutgoingRequest> {
        let mut attempt = 0;
        if let Some(state) = &self.0 {
            let mut state = state.lock();
            state.to_repeat = state.copy.take()?.into();
            state.attempt += 1;
            attempt = state.attempt;
            state.wake_sender();
        }
        Some(Box::new(head.map(|()| self.body(attempt))))
    }

    /// The head of the final response has come.
    pub(super) fn answered(&self, status: StatusCode) {
        if status.is_success() {
            self.let_flow();
        }
        if let Some(state) = &self.0 {
            let mut state = state.lock();
            state.copy = None;
            if matches!(state.stage, Stage::AwaitingContinue(_)) {
                state.stage = Stage::Withheld;
                state.source = None;
            }
        }
    }

    /// Fails the body, unless all of it has been sent.
    pub(super) fn abort(&self) {
        if self.is_finished() {
            return;
        }
        if let Some(state) = &self.0 {
            let mut state = state.lock();
            state.stage = Stage::Aborted;
            state.source = None;
            state.wake_sender();
        }
    }

    pub(super) fn is_finished(&self) -> bool {
        self.0.as_ref().is_none_or(|state| state.lock().is_at_end())
    }

    pub(super) fn is_withheld(&self) -> bool {
        self.is_in(|stage| matches!(stage, Stage::Withheld))
    }

    pub(super) fn has_caller_failed(&self) -> bool {
        self.is_in(|stage| matches!(stage, Stage::CallerFailed))
    }

    /// Ends when the backend has kept the request waiting for `limit`. The time starts again whenever
    /// it takes more of the body, and does not run while the caller is waited for.
    pub(super) async fn until_backend_stalls(&self, mut timer: Pin<&mut Sleep>, limit: Duration) {
        let mut deadline = Instant::now() + limit;
        loop {
            timer.as_mut().reset(deadline);
            timer.as_mut().await;
            let Some(state) = &self.0 else { return };
            let now = Instant::now();
            deadline = state.lock().last_taken.unwrap_or(now) + limit;
            if deadline <= now {
                return;
            }
        }
    }

    fn let_flow(&self) {
        if let Some(state) = &self.0 {
            let mut state = state.lock();
            if matches!(state.stage, Stage::AwaitingContinue(_)) {
                state.stage = Stage::Flowing;
                state.wake_sender();
            }
        }
    }

    fn is_in(&self, is_wanted: fn(&Stage) -> bool) -> bool {
        let state = self.0.as_ref();
        state.is_some_and(|state| is_wanted(&state.lock().stage))
    }

    fn body(&self, attempt: u8) -> OutgoingBody {
        OutgoingBody {
            upload: self.clone(),
            attempt,
        }
    }
}

type FramePoll = Poll<Option<Result<Frame<Bytes>, Aborted>>>;

impl State {
    fn poll_frame(&mut self, cx: &mut Context<'_>) -> FramePoll {
        match &mut self.stage {
            Stage::AwaitingContinue(timer) => {
                ready!(timer.as_mut().poll(cx));
                self.stage = Stage::Flowing;
            }
            Stage::Flowing => {}
            // An error would close the connection, on which the response's body is still coming.
            Stage::Withheld => return Poll::Pending,
            Stage::Aborted | Stage::CallerFailed => return Poll::Ready(Some(Err(Aborted))),
        }
        if !self.to_repeat.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.to_repeat)))));
        }
        let Some(source) = &mut self.source else {
            return Poll::Ready(None);
        };
        match ready!(Pin::new(&mut *source).poll_frame(cx)) {
            Some(Ok(frame)) => {
                if frame.is_trailers() || source.is_end_stream() {
                    self.source = None;
                }
                self.keep_copy(&frame);
                Poll::Ready(Some(Ok(frame)))
            }
            Some(Err(_)) => {
                self.stage = Stage::CallerFailed;
                Poll::Ready(Some(Err(Aborted)))
            }
            None => {
                self.source = None;
                Poll::Ready(None)
            }
        }
    }

    fn keep_copy(&mut self, frame: &Frame<Bytes>) {
        match (&mut self.copy, frame.data_ref()) {
            (Some(copy), Some(data)) if copy.len() + data.len() <= MAX_COPY_BYTES => {
                copy.extend_from_slice(data);
            }
            _ => self.copy = None,
        }
    }

    fn is_at_end(&self) -> bool {
        matches!(self.stage, Stage::Flowing) && self.source.is_none() && self.to_repeat.is_empty()
    }

    fn wake_sender(&mut self) {
        if let Some(sender) = self.sender.take() {
            sender.wake();
        }
    }
}

/// The body of one attempt.
pub(super) struct OutgoingBody {
    upload: Upload,
    attempt: u8,
}

#[derive(Debug, thiserror::Error)]
#[error("the request's body was given up")]
pub(super) struct Aborted;

impl Body for OutgoingBody {
    type Data = Bytes;
    type Error = Aborted;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> FramePoll {
        let Some(state) = &self.upload.0 else {
            return Poll::Ready(None);
        };
        let mut state = state.lock();
        if state.attempt != self.attempt {
            return Poll::Ready(Some(Err(Aborted)));
        }
        let poll = state.poll_frame(cx);
        if poll.is_pending() {
            state.last_taken = None;
            state.sender = Some(cx.waker().clone());
        } else {
            state.last_taken = Some(Instant::now());
        }
        poll
    }

    fn is_end_stream(&self) -> bool {
        self.upload.is_finished()
    }

    fn size_hint(&self) -> SizeHint {
        let Some(state) = &self.upload.0 else {
            return SizeHint::with_exact(0);
        };
        let state = state.lock();
        let unread = match &state.source {
            Some(source) => source.size_hint().exact(),
            None => Some(0),
        };
        match unread {
            Some(unread) => SizeHint::with_exact(unread + state.to_repeat.len() as u64),
            None => SizeHint::new(),
        }
    }
}

impl Drop for OutgoingBody {
    /// hyper may drop a body while it waits for the caller, and then only the backend is waited for.
    fn drop(&mut self) {
        if let Some(state) = &self.upload.0 {
            state.lock().last_taken.get_or_insert_with(Instant::now);
        }
    }
}
