//! How one attempt to call the backend can fail.

use std::io;
use std::time::Duration;

use super::upload::OutgoingRequest;

/// A request that crosses the backend's closing of an idle connection is lost, and only some can be
/// repeated. So the proxy closes first: gunicorn waits 2 s, and Node.js and Apache 5 s.
pub(super) const IDLE_TIMEOUT: Duration = Duration::from_secs(1);

/// Why a request has no response.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CallError {
    #[error("it did not answer within --upstream-timeout")]
    Timeout,
    #[error("the request's body is cut short or malformed")]
    CallerBody,
    #[error("cannot connect")]
    Connect(#[from] io::Error),
    #[error("the exchange failed")]
    Http(#[from] hyper::Error),
}

pub(super) struct Failure {
    pub(super) error: CallError,
    pub(super) reach: Reach,
}

impl Failure {
    pub(super) const TIMEOUT: Failure = Failure {
        error: CallError::Timeout,
        reach: Reach::Unknown,
    };
}

/// How far a failed request got.
pub(super) enum Reach {
    /// None of it was written.
    Unsent(OutgoingRequest),
    /// The backend says that it has not acted on it.
    Refused,
    /// The connection ended before any byte of a response.
    Unanswered,
    Unknown,
}

/// Whether a request may go on a connection from the pool.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reuse {
    Allowed,
    Forbidden,
}
