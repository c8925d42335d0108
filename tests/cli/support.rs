//! Runs the binary, and talks to it.

mod backend;
mod certificate;
mod control;
mod gateway;
mod http;
mod node;
mod process;
mod resp;
mod wait;

pub(crate) use self::backend::Backend;
pub(crate) use self::certificate::Certificate;
pub(crate) use self::control::{ADMIN, Control, READER};
pub(crate) use self::gateway::Gateway;
pub(crate) use self::http::{Response, http, http_with_body, metric};
pub(crate) use self::node::{ALGORITHMS, manual_node, node};
pub(crate) use self::process::{Process, failure, success, tollgate, tollgate_with_ulimit};
pub(crate) use self::resp::{Conn, count_allowed, frame};
pub(crate) use self::wait::{PATIENCE, wait_for};

#[track_caller]
pub(crate) fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

#[track_caller]
pub(crate) fn assert_starts_with(text: &str, start: &str) {
    assert!(
        text.starts_with(start),
        "{text:?} does not start with {start:?}"
    );
}
