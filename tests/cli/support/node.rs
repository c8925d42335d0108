//! Starts nodes.

use super::process::{Process, tollgate};
use super::resp::Conn;

pub(crate) const ALGORITHMS: [&str; 5] = ["fixed", "log", "sliding", "token", "leaky"];

/// A node on a free port.
pub(crate) fn node(flags: &[&str]) -> Process {
    Process::start(tollgate().args(["serve", "--port", "0"]).args(flags))
}

/// A node with a manual clock that starts at 0, and a connection to it.
pub(crate) fn manual_node() -> (Process, Conn) {
    let node = node(&["--manual-clock"]);
    let conn = node.connect();
    (node, conn)
}
