//! Runs the binary, and talks to it.

mod process;
mod resp;

use std::time::{Duration, Instant};

pub(crate) use self::process::{Process, tollgate};
pub(crate) use self::resp::{Conn, frame};

/// Long enough that only a fault reaches it, on the slowest machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

#[track_caller]
pub(crate) fn wait_for(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A node on a free port.
pub(crate) fn node(flags: &[&str]) -> Process {
    Process::start(tollgate().args(["serve", "--port", "0"]).args(flags))
}

/// A node whose clock stands at 0, and a connection to it.
pub(crate) fn manual_node() -> (Process, Conn) {
    let node = node(&["--manual-clock"]);
    let conn = node.connect();
    (node, conn)
}
