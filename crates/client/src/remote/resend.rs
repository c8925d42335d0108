//! Sends the commands that are safe to run twice: those that name a reservation.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use super::in_flight::{CallError, Reply};
use super::link::Link;
use super::router::Router;

const FIRST_PAUSE: Duration = Duration::from_millis(2);
const MAX_PAUSE: Duration = Duration::from_millis(100);

/// Sends `command`, and sends it again whenever its reply is lost, until the deadline.
///
/// `node` is where the command must go, if it is set. Otherwise it becomes the node that may have
/// run the command. That holds at every moment, so the future can be dropped.
pub(super) async fn send_until_answered(
    router: &Arc<Router>,
    key: &[u8],
    command: &[u8],
    node: &mut Option<Arc<Link>>,
    deadline: Instant,
) -> Reply {
    let given_node = node.clone();
    match send(router, key, command, node, deadline).await {
        Err(CallError::NoReply) => {}
        Err(error @ (CallError::NotSent | CallError::Refused(_))) => {
            *node = given_node;
            return Err(error);
        }
        Ok(reply) => return Ok(reply),
    }
    resend_until_answered(router, key, command, node, deadline).await
}

/// The same, for a command whose first reply has been lost. It also waits for a link that is down.
pub(super) async fn resend_until_answered(
    router: &Arc<Router>,
    key: &[u8],
    command: &[u8],
    node: &mut Option<Arc<Link>>,
    deadline: Instant,
) -> Reply {
    let mut pause = FIRST_PAUSE;
    while Instant::now() + pause < deadline {
        sleep(pause).await;
        pause = (pause * 2).min(MAX_PAUSE);
        // A link expects its deadlines in order, and this one is earlier than its newest.
        match timeout_at(deadline, send(router, key, command, node, deadline)).await {
            Ok(Err(CallError::NoReply | CallError::NotSent)) | Err(_) => {}
            Ok(reply @ (Ok(_) | Err(CallError::Refused(_)))) => return reply,
        }
    }
    Err(CallError::NoReply)
}

async fn send(
    router: &Arc<Router>,
    key: &[u8],
    command: &[u8],
    node: &mut Option<Arc<Link>>,
    deadline: Instant,
) -> Reply {
    let pinned = router.pin(node.as_ref());
    let note_node = |link: &Arc<Link>| {
        *node = Some(link.clone());
        command.to_vec()
    };
    router.call_on(key, pinned, deadline, note_node).await
}
