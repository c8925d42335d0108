//! The link on which a node sends to one peer.

use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::time::sleep;
use tollgate_cluster::wire::{Control, Frame, Purpose};
use tollgate_cluster::{IncarnationId, Member, SlotSet};
use tollgate_protocol::SLOTS;

use super::driver::Driver;
use super::link::{LinkError, read_frame};
use super::pacer::Pacer;
use super::send_queue::{SendQueue, TransferStep};

const ECHO_INTERVAL: Duration = Duration::from_millis(200);
const REDIAL_DELAY: Duration = Duration::from_millis(100);

/// Keeps a link to a peer. The driver aborts this when the peer is no longer a member.
pub(super) async fn maintain_link(driver: Rc<Driver>, peer: Member) {
    let mut was_refused = false;
    loop {
        let Err(error) = run_link(&driver, &peer).await;
        let was_up = driver.is_linked(peer.incarnation);
        driver.link_down(peer.incarnation);
        let is_new_refusal = error.is_refusal() && !was_refused;
        if was_up || is_new_refusal {
            tracing::warn!(peer = peer.name, %error, "no link to a peer");
        }
        was_refused = error.is_refusal();
        sleep(REDIAL_DELAY).await;
    }
}

async fn run_link(driver: &Rc<Driver>, peer: &Member) -> Result<Infallible, LinkError> {
    let me = driver.machine().incarnation();
    let dialer = &driver.dialer;
    let stream = dialer
        .open_link(&peer.address, me, peer.incarnation)
        .await?
        .stream;
    let (reader, writer) = tokio::io::split(stream);
    let link = Outbound {
        driver,
        peer: peer.incarnation,
        queue: Rc::default(),
    };
    driver.link_up(link.peer, link.queue.clone());
    tokio::select! {
        failure = link.read_replies(reader) => failure,
        failure = link.write_frames(writer) => failure,
        failure = link.monitor_lag() => failure,
    }
}

struct Outbound<'a> {
    driver: &'a Rc<Driver>,
    peer: IncarnationId,
    queue: Rc<SendQueue>,
}

impl Outbound<'_> {
    async fn read_replies(
        &self,
        mut reader: impl AsyncRead + Unpin,
    ) -> Result<Infallible, LinkError> {
        let mut frame = Vec::new();
        loop {
            read_frame(&mut reader, &mut frame).await?;
            match Frame::parse(&frame) {
                Some(Frame::Control(Control::Reply(reply))) => self
                    .driver
                    .update(|machine, now_ms| machine.receive_reply(self.peer, reply, now_ms)),
                Some(Frame::Control(Control::Echo)) => self.queue.echo_returned(),
                Some(Frame::Control(Control::Message(_)) | Frame::Records(..)) | None => {
                    return Err(LinkError::MalformedFrame);
                }
            }
        }
    }

    /// A copy or an offer takes its next step only when the queue is empty, which bounds its memory.
    async fn write_frames(
        &self,
        mut writer: impl AsyncWrite + Unpin,
    ) -> Result<Infallible, LinkError> {
        let shard_count = self.driver.node.store().shard_count();
        let mut pacer = Pacer::default();
        loop {
            while let Some(frames) = self.queue.pop() {
                writer.write_all(&frames).await?;
                writer.flush().await?;
                self.queue.mark_sent(&frames);
            }
            match self.queue.next_transfer_step(shard_count) {
                Some(step) => self.transfer(step, &mut pacer).await,
                None => self.queue.wait_for_work().await,
            }
        }
    }

    async fn transfer(&self, step: TransferStep, pacer: &mut Pacer) {
        let Outbound { driver, peer, .. } = *self;
        match step {
            TransferStep::CopyShard(shard) => {
                let slots = self.slots_being_copied();
                let send = || driver.send_shard(peer, shard, &slots, Purpose::Replace);
                pacer.step(send).await;
            }
            TransferStep::OfferShard(shard) => {
                let slots = self.slots_owned_by_peer();
                let send = || driver.send_shard(peer, shard, &slots, Purpose::Offer);
                pacer.step(send).await;
            }
            TransferStep::EndCopy => driver.update(|machine, _| machine.copy_sent(peer)),
            TransferStep::EndOffer(epoch) => {
                driver.update(|machine, _| machine.offer_sent(peer, epoch));
            }
        }
    }

    fn slots_being_copied(&self) -> SlotSet {
        let machine = self.driver.machine();
        let slots = machine.slots_being_copied(self.peer);
        slots.cloned().unwrap_or_default()
    }

    fn slots_owned_by_peer(&self) -> SlotSet {
        let machine = self.driver.machine();
        (0..usize::from(SLOTS))
            .filter(|&slot| machine.owner(slot) == Some(self.peer))
            .collect()
    }

    async fn monitor_lag(&self) -> Result<Infallible, LinkError> {
        while !self.queue.is_too_far_behind() {
            self.queue.send_echo();
            sleep(ECHO_INTERVAL).await;
        }
        Err(LinkError::TooFarBehind)
    }
}
