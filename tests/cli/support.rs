//! Runs the binary, and talks to it.

mod backend;
mod control;
mod gateway;
mod http;
mod process;
mod resp;

use std::time::{Duration, Instant};

pub(crate) use self::backend::Backend;
pub(crate) use self::control::{ADMIN, Control, READER};
pub(crate) use self::gateway::Gateway;
pub(crate) use self::http::{http, http_with_body, metric};
pub(crate) use self::process::{Process, failure, limited, tollgate};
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

/// Writes a self-signed certificate for localhost and its key, and gives their paths.
pub(crate) fn certificate(dir: &std::path::Path) -> [String; 2] {
    let made =
        rcgen::generate_simple_self_signed(["localhost".into(), "127.0.0.1".into()]).unwrap();
    [
        ("cert.pem", made.cert.pem()),
        ("key.pem", made.signing_key.serialize_pem()),
    ]
    .map(|(name, pem)| {
        std::fs::write(dir.join(name), pem).unwrap();
        dir.join(name).display().to_string()
    })
}
