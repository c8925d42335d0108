//! A case, checked and ready to run.

use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use http::{HeaderMap, Method, StatusCode, Uri};

pub(super) struct Case {
    pub(super) name: String,
    pub(super) line: usize,
    pub(super) start: SystemTime,
    pub(super) requests: Vec<Request>,
}

pub(super) struct Request {
    pub(super) line: usize,
    pub(super) method: Method,
    pub(super) uri: Uri,
    pub(super) message: Message,
    pub(super) peer: IpAddr,
    pub(super) schedule: Schedule,
    pub(super) backend: Backend,
    pub(super) expected: Expected,
}

#[derive(Default)]
pub(super) struct Message {
    pub(super) headers: HeaderMap,
    pub(super) body: Vec<u8>,
}

/// When the copies of a request are sent.
pub(super) struct Schedule {
    pub(super) first: SystemTime,
    pub(super) every: Duration,
    /// At least 1.
    pub(super) repeat: u32,
}

impl Schedule {
    pub(super) fn time_of(&self, index: u32) -> Option<SystemTime> {
        self.first.checked_add(self.every.checked_mul(index)?)
    }
}

/// What the backend answers, if the request reaches it.
#[derive(Default)]
pub(super) struct Backend {
    pub(super) status: StatusCode,
    pub(super) message: Message,
    pub(super) trailers: HeaderMap,
    /// From the response's head to its last byte.
    pub(super) duration: Duration,
}

/// What each copy of a request must get.
pub(super) struct Expected {
    pub(super) status: StatusCode,
    /// A rule that must deny it.
    pub(super) rule: Option<String>,
    /// An empty value means that the header must be absent.
    pub(super) headers: HeaderMap,
}
