//! The link on which a node sends to one peer.

use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::time::sleep;
use tollgate_cluster::wire::{MAX_CONTROL_BYTES, Version};
use tollgate_cluster::{IncarnationId, Member};

use super::dial::Handshake;
use super::link::{LinkError, read_frame};
use super::pacer::Pacer;
use super::runner::Runner;

const REDIAL_DELAY: Duration = Duration::from_millis(100);
/// The first dial after a link has broken tells whether the peer's process has ended.
const FIRST_REDIAL_DELAY: Duration = Duration::from_millis(20);

/// Keeps a link to a peer. The runner aborts this when the peer is no longer a member.
pub(super) async fn maintain_link(runner: Rc<Runner>, peer: Member) {
    let id = peer.incarnation;
    let mut was_refused = false;
    loop {
        let me = runner.driver().machine().incarnation();
        match runner.dialer.open_link(&peer.address, me, id).await {
            Ok(handshake) => {
                let Err(error) = run_link(&runner, id, handshake).await;
                runner.update(|driver| driver.link_down(id));
                tracing::warn!(peer = peer.name, %error, "no link to a peer");
                was_refused = false;
                sleep(FIRST_REDIAL_DELAY).await;
            }
            Err(error) => {
                if error.says_peer_is_gone() {
                    runner.update(|driver| driver.dial_refused(id));
                }
                if error.is_refusal() && !was_refused {
                    tracing::warn!(peer = peer.name, %error, "no link to a peer");
                }
                was_refused = error.is_refusal();
                sleep(REDIAL_DELAY).await;
            }
        }
    }
}

async fn run_link(
    runner: &Rc<Runner>,
    peer: IncarnationId,
    handshake: Handshake,
) -> Result<Infallible, LinkError> {
    let version = Version::at_most(handshake.version);
    let (reader, writer) = tokio::io::split(handshake.stream);
    runner.update(|driver| driver.link_up(peer, version));
    tokio::select! {
        failure = read_replies(runner, peer, reader) => failure,
        failure = write_frames(runner, peer, writer) => failure,
        failure = watch_lag(runner, peer) => failure,
    }
}

async fn read_replies(
    runner: &Rc<Runner>,
    peer: IncarnationId,
    mut reader: impl AsyncRead + Unpin,
) -> Result<Infallible, LinkError> {
    let mut frame = Vec::new();
    loop {
        read_frame(&mut reader, &mut frame, MAX_CONTROL_BYTES).await?;
        runner.update(|driver| driver.receive_reply(peer, &frame))?;
    }
}

async fn write_frames(
    runner: &Rc<Runner>,
    peer: IncarnationId,
    mut writer: impl AsyncWrite + Unpin,
) -> Result<Infallible, LinkError> {
    let mut pacer = Pacer::default();
    loop {
        while let Some(frames) = runner.update(|driver| driver.next_frames(peer)) {
            writer.write_all(&frames).await?;
            writer.flush().await?;
        }
        if runner.driver().is_transferring(peer) {
            let step = || runner.update(|driver| driver.continue_transfer(peer));
            pacer.step(step).await;
        } else {
            runner.next_update().await;
        }
    }
}

async fn watch_lag(runner: &Runner, peer: IncarnationId) -> Result<Infallible, LinkError> {
    loop {
        runner.driver().check_link(peer)?;
        runner.next_update().await;
    }
}
