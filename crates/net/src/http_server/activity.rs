//! What one connection, or one HTTP/2 stream, is waiting for, and since when.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

/// How long a request's body lies unread before the caller is probed.
const UNREAD_BEFORE_PROBE: Duration = Duration::from_millis(500);

/// What the server asks of the task that serves a connection.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Signal {
    /// Find out whether the caller is still there.
    Probe,
    /// Finish the requests under way, and take no more.
    Stop,
    /// Close now.
    Cut,
}

/// Whose turn it has been, and since when. The caller's stalls sort first, and then the oldest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stall {
    Caller(Instant),
    /// The request has no response yet.
    Server(Instant),
}

#[derive(Clone, Copy)]
enum Phase {
    /// There is no request, or only part of its head. A connection that is closing is idle too.
    Idle(Instant),
    Waiting(Instant),
    Held,
    Responding,
    Tunnel,
}

/// How the body of the current request stands.
#[derive(Clone, Copy)]
pub(super) enum UploadState {
    Complete,
    /// The server is not asking for more.
    Unread(Instant),
    /// The server has asked for more.
    Awaited(Instant),
    /// The server has dropped it unfinished.
    Abandoned,
}

/// Whether a pause in a request's body is a stall.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pauses {
    Stall,
    /// A body of unknown length is one half of a stream once its response has begun.
    StallUntilResponse,
    /// gRPC may keep a stream open without sending even the response's head.
    NeverStall,
}

/// Tells a request's body from that of the next request on its connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct RequestId(u64);

pub(super) struct Activity {
    state: Mutex<State>,
    signalled: Notify,
}

struct State {
    phase: Phase,
    request: RequestId,
    /// The streams of an HTTP/2 connection. Each has an `Activity` of its own.
    streams: usize,
    upload: UploadState,
    pauses: Pauses,
    blocked_since: Option<Instant>,
    signal: Option<Signal>,
}

impl Activity {
    pub(super) fn new() -> Activity {
        Activity {
            state: Mutex::new(State {
                phase: Phase::Idle(Instant::now()),
                request: RequestId(0),
                streams: 0,
                upload: UploadState::Complete,
                pauses: Pauses::Stall,
                blocked_since: None,
                signal: None,
            }),
            signalled: Notify::new(),
        }
    }

    pub(super) fn begin_request(&self, has_body: bool, pauses: Pauses) -> RequestId {
        let now = Instant::now();
        let mut state = self.state.lock();
        state.phase = Phase::Waiting(now);
        state.request.0 += 1;
        // The connection is no longer the idle one that was chosen.
        state.signal.take_if(|signal| *signal == Signal::Cut);
        state.pauses = pauses;
        state.upload = if has_body {
            UploadState::Unread(now)
        } else {
            UploadState::Complete
        };
        state.request
    }

    pub(super) fn set_held(&self, is_held: bool) {
        self.state.lock().phase = if is_held {
            Phase::Held
        } else {
            Phase::Waiting(Instant::now())
        };
    }

    pub(super) fn set_upload(&self, request: RequestId, upload: UploadState) {
        let mut state = self.state.lock();
        if state.request != request {
            return;
        }
        state.upload = upload;
        if let Phase::Idle(since) | Phase::Waiting(since) = &mut state.phase {
            *since = Instant::now();
        }
    }

    /// Gives how the request's body stands.
    pub(super) fn begin_response(&self, is_tunnel: bool) -> UploadState {
        let mut state = self.state.lock();
        state.phase = if is_tunnel {
            Phase::Tunnel
        } else {
            Phase::Responding
        };
        state.upload
    }

    pub(super) fn end_response(&self) {
        let mut state = self.state.lock();
        if matches!(state.phase, Phase::Responding) {
            state.phase = Phase::Idle(Instant::now());
        }
    }

    pub(super) fn begin_stream(&self) {
        self.state.lock().streams += 1;
    }

    pub(super) fn end_stream(&self) {
        let mut state = self.state.lock();
        state.streams -= 1;
        state.phase = Phase::Idle(Instant::now());
    }

    /// A connection that is closing is idle from its last byte.
    pub(super) fn restart_idle(&self) {
        self.state.lock().phase = Phase::Idle(Instant::now());
    }

    /// Says whether there is output that the caller is not taking.
    pub(super) fn set_blocked(&self, is_blocked: bool) {
        let mut state = self.state.lock();
        if is_blocked {
            state.blocked_since.get_or_insert_with(Instant::now);
            return;
        }
        // The end of a response may still be on its way to a slow reader.
        if state.blocked_since.take().is_some()
            && let Phase::Idle(since) = &mut state.phase
        {
            *since = Instant::now();
        }
    }

    pub(super) fn is_blocked(&self) -> bool {
        self.state.lock().blocked_since.is_some()
    }

    pub(super) fn is_held(&self) -> bool {
        matches!(self.state.lock().phase, Phase::Held)
    }

    pub(super) fn is_responding(&self) -> bool {
        matches!(self.state.lock().phase, Phase::Responding)
    }

    /// Whether there is a request that has no response yet.
    pub(super) fn is_unanswered(&self) -> bool {
        matches!(self.state.lock().phase, Phase::Waiting(_) | Phase::Held)
    }

    /// Whether the caller may still be sending the body of its last request.
    #[cfg(feature = "tls")]
    pub(super) fn has_abandoned_upload(&self) -> bool {
        matches!(self.state.lock().upload, UploadState::Abandoned)
    }

    /// Whether a hang-up could be hidden behind a body that is not being read.
    pub(super) fn needs_probe(&self, now: Instant) -> bool {
        match self.state.lock().upload {
            UploadState::Unread(since) => now - since >= UNREAD_BEFORE_PROBE,
            UploadState::Complete | UploadState::Awaited(_) | UploadState::Abandoned => false,
        }
    }

    /// It is `None` for what may last: a held request, a quiet stream or a tunnel.
    pub(super) fn stall(&self) -> Option<Stall> {
        let state = self.state.lock();
        let blocked = state.blocked_since.map(Stall::Caller);
        [blocked, state.stall_of_request()]
            .into_iter()
            .flatten()
            .min()
    }

    /// A signal replaces a weaker one that has not been taken yet.
    pub(super) fn send(&self, signal: Signal) {
        let mut state = self.state.lock();
        state.signal = state.signal.max(Some(signal));
        self.signalled.notify_one();
    }

    pub(super) async fn next_signal(&self) -> Signal {
        loop {
            self.signalled.notified().await;
            if let Some(signal) = self.state.lock().signal.take() {
                return signal;
            }
        }
    }

    pub(super) async fn until_cut(&self) {
        while self.next_signal().await != Signal::Cut {}
    }
}

impl State {
    fn stall_of_request(&self) -> Option<Stall> {
        match (self.phase, self.upload) {
            (Phase::Idle(_), _) if self.streams > 0 => None,
            (Phase::Idle(since), _) => Some(Stall::Caller(since)),
            (Phase::Waiting(_), UploadState::Awaited(_)) if self.pauses == Pauses::NeverStall => {
                None
            }
            (Phase::Waiting(_), UploadState::Awaited(since)) => Some(Stall::Caller(since)),
            (Phase::Waiting(since), _) => Some(Stall::Server(since)),
            (Phase::Responding, UploadState::Awaited(since)) if self.pauses == Pauses::Stall => {
                Some(Stall::Caller(since))
            }
            (Phase::Responding | Phase::Held | Phase::Tunnel, _) => None,
        }
    }
}
