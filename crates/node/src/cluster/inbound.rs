//! The link on which a node receives from one peer.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use tokio::io::{AsyncWriteExt, BufReader};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::yield_now;
use tokio::time::timeout;
use tollgate_cluster::{IncarnationId, MAX_MEMBERS, Receipt};
use tollgate_net::Stream;

use super::link::{LinkError, read_frame};
use super::local_node::{IncomingLink, LinkRequest};
use super::runner::Runner;
use super::task::Task;

/// A live peer sends ten heartbeats a second.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// One link for each member, and one for an earlier incarnation of each.
const MAX_LINKS: usize = 2 * MAX_MEMBERS;
const READ_BUFFER_BYTES: usize = 64 << 10;
/// How much one link reads before the thread's other tasks get a turn.
const BYTES_PER_TURN: usize = 64 << 10;

pub(super) async fn accept_links(
    runner: Rc<Runner>,
    mut incoming: UnboundedReceiver<IncomingLink>,
) {
    let mut tasks = BTreeMap::<IncarnationId, Task>::new();
    while let Some(IncomingLink { request, stream }) = incoming.recv().await {
        let LinkRequest { peer, version } = request;
        tasks.retain(|_, task| !task.is_finished());
        let is_member = runner.driver().machine().topology().contains(peer);
        if is_member || tasks.len() < MAX_LINKS {
            runner.update(|driver| driver.accept_link(peer, version));
            // This aborts the peer's older link, whose frames must not be applied after newer ones.
            tasks.insert(peer, Task::spawn(serve_link(runner.clone(), peer, stream)));
        }
    }
}

async fn serve_link(runner: Rc<Runner>, peer: IncarnationId, stream: Box<dyn Stream>) {
    let Err(error) = read_frames(&runner, peer, stream).await;
    if error.is_refusal() {
        tracing::warn!(%error, "closing a peer's link");
    }
    runner.update(|driver| driver.inbound_closed(peer));
}

async fn read_frames(
    runner: &Rc<Runner>,
    peer: IncarnationId,
    stream: Box<dyn Stream>,
) -> Result<Infallible, LinkError> {
    let mut stream = BufReader::with_capacity(READ_BUFFER_BYTES, stream);
    let mut frame = Vec::new();
    let mut bytes_this_turn = 0;
    loop {
        let max_bytes = runner.driver().max_frame_bytes(peer);
        timeout(IDLE_TIMEOUT, read_frame(&mut stream, &mut frame, max_bytes)).await??;
        let answer = apply(runner, peer, &frame).await?;
        if !answer.is_empty() {
            timeout(IDLE_TIMEOUT, stream.write_all(&answer)).await??;
            timeout(IDLE_TIMEOUT, stream.flush()).await??;
        }
        bytes_this_turn += frame.len();
        if bytes_this_turn > BYTES_PER_TURN {
            bytes_this_turn = 0;
            yield_now().await;
        }
    }
}

/// Returns the bytes to write back.
async fn apply(
    runner: &Rc<Runner>,
    peer: IncarnationId,
    frame: &[u8],
) -> Result<Vec<u8>, LinkError> {
    loop {
        match runner.update(|driver| driver.receive(peer, frame))? {
            Receipt::Applied(answer) => return Ok(answer),
            Receipt::Busy => yield_now().await,
            Receipt::Blocked => runner.next_update().await,
        }
    }
}
