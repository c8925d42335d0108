//! Tells an HTTP/1.1 caller that has gone from one that has only finished sending.
//!
//! Both send a FIN. But a closed socket answers any data with a reset, and every response starts with
//! the same bytes. So those are sent early, one at a time, as probes. Unlike a 1xx response, that
//! changes nothing in what the caller reads.

use std::mem::MaybeUninit;
use std::time::Duration;

use socket2::SockRef;
use tokio::io::Interest;
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep};

use super::socket::SocketHandle;

const START_OF_RESPONSE: &[u8] = b"HTTP/1.";
/// How often a connection is looked at after its FIN. Most responses come before the first look.
const CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// The wait for the second probe. It doubles after each.
const PROBE_INTERVAL: Duration = Duration::from_secs(1);

/// Ends when the caller has gone.
pub(super) async fn until_hung_up(socket: &SocketHandle) {
    tokio::select! {
        biased;
        _ = socket.stream().ready(Interest::ERROR) => {}
        () = until_gone_after_fin(socket) => {}
    }
}

async fn until_gone_after_fin(socket: &SocketHandle) {
    until_fin(socket.stream()).await;
    // A caller that half-closes does so with its request, and not in the middle of the response.
    // No byte can be sent ahead there, so a pause in such a response counts as a hang-up.
    let mut fin_was_late = socket.activity.is_responding();
    let mut prober = Prober::default();
    while !socket.activity.is_held() {
        let writes = socket.wire.lock().writes;
        sleep(CHECK_INTERVAL).await;
        if socket.activity.is_unanswered() {
            fin_was_late = false;
            prober.probe(socket);
        }
        let is_quiet = socket.wire.lock().writes == writes && !socket.activity.is_blocked();
        if fin_was_late && is_quiet {
            return;
        }
    }
}

/// Waits for a FIN, even behind bytes that have not been read.
#[cfg(any(target_os = "linux", target_os = "android"))]
async fn until_fin(stream: &TcpStream) {
    // Sockets are not registered for urgent data, so only the end of the input wakes this.
    let _ = stream.ready(Interest::PRIORITY).await;
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
async fn until_fin(stream: &TcpStream) {
    while let Ok(ready) = stream.ready(Interest::READABLE).await
        && !ready.is_read_closed()
    {
        sleep(CHECK_INTERVAL).await;
    }
}

#[derive(Default)]
pub(super) struct Prober {
    last_probe: Option<Instant>,
}

impl Prober {
    /// A FIN waits behind the body that its caller has yet to send, so it cannot be waited for.
    pub(super) fn probe_behind_body(&mut self, socket: &SocketHandle) {
        let unread = SockRef::from(socket.stream()).peek(&mut [MaybeUninit::uninit()]);
        if unread.is_ok() && socket.activity.is_unanswered() {
            self.probe(socket);
        }
    }

    fn probe(&mut self, socket: &SocketHandle) {
        // The end of an earlier response must go first.
        if socket.activity.is_blocked() {
            return;
        }
        let mut wire = socket.wire.lock();
        let Some(byte) = START_OF_RESPONSE.get(wire.sent_ahead) else {
            return;
        };
        if wire.sent_ahead > 0
            && let Some(last_probe) = self.last_probe
            && last_probe.elapsed() < PROBE_INTERVAL * (1 << (wire.sent_ahead - 1))
        {
            return;
        }
        if socket.stream().try_write(&[*byte]).is_ok() {
            wire.sent_ahead += 1;
            self.last_probe = Some(Instant::now());
        }
    }
}
