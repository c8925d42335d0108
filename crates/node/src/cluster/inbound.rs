//! The link on which a node receives from one peer.

use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use tokio::io::{AsyncWriteExt, BufReader};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::yield_now;
use tokio::time::timeout;
use tollgate_cluster::wire::{Control, Frame, Purpose};
use tollgate_cluster::{IncarnationId, MAX_MEMBERS, Message, Reply, SlotSet};
use tollgate_net::Stream;
use tollgate_protocol::{SLOTS, slot_of};
use tollgate_store::{Chunk, LoadMode, Review};

use super::driver::Driver;
use super::link::{LinkError, read_frame};
use super::local_node::IncomingLink;
use super::task::Task;

/// A live peer sends several echoes a second.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// One link for each member, and one for an earlier incarnation of each.
const MAX_LINKS: usize = 2 * MAX_MEMBERS;
const READ_BUFFER_BYTES: usize = 64 << 10;
/// How much one link reads before the thread's other tasks get a turn.
const BYTES_PER_TURN: usize = 64 << 10;

pub(super) async fn accept_links(
    driver: Rc<Driver>,
    mut incoming: UnboundedReceiver<IncomingLink>,
) {
    while let Some(link) = incoming.recv().await {
        let mut tasks = driver.inbound.borrow_mut();
        if tasks.len() < MAX_LINKS {
            // This aborts the peer's older link, whose frames must not be applied after newer ones.
            tasks.insert(link.peer, Task::spawn(serve_link(driver.clone(), link)));
        }
    }
}

async fn serve_link(driver: Rc<Driver>, link: IncomingLink) {
    let inbound = Inbound {
        driver: &driver,
        peer: link.peer,
        accepted: SlotSet::new(),
        accepted_version: None,
        slots_with_old_keys: SlotSet::new(),
    };
    let Err(error) = inbound.run(link.stream).await;
    if error.is_refusal() {
        tracing::warn!(%error, "closing a peer's link");
    }
    driver.inbound.borrow_mut().remove(&link.peer);
}

struct Inbound<'a> {
    driver: &'a Rc<Driver>,
    peer: IncarnationId,
    /// A cache of the slots whose records are accepted from this peer.
    accepted: SlotSet,
    /// The machine's version for which `accepted` holds.
    accepted_version: Option<u64>,
    /// The slots of the copy under way that had keys when it began. Usually there are none, and
    /// then the store is not scanned.
    slots_with_old_keys: SlotSet,
}

impl Inbound<'_> {
    async fn run(mut self, stream: Box<dyn Stream>) -> Result<Infallible, LinkError> {
        let mut stream = BufReader::with_capacity(READ_BUFFER_BYTES, stream);
        let mut bytes = Vec::new();
        let mut bytes_this_turn = 0;
        loop {
            timeout(IDLE_TIMEOUT, read_frame(&mut stream, &mut bytes)).await??;
            let frame = Frame::parse(&bytes).ok_or(LinkError::MalformedFrame)?;
            if let Some(answer) = self.handle(frame).await? {
                stream.write_all(&answer.encode()).await?;
                stream.flush().await?;
            }
            bytes_this_turn += bytes.len();
            if bytes_this_turn > BYTES_PER_TURN {
                bytes_this_turn = 0;
                yield_now().await;
            }
        }
    }

    /// Applies a frame, and gives its answer if it has one.
    async fn handle(&mut self, frame: Frame<'_>) -> Result<Option<Control>, LinkError> {
        match frame {
            Frame::Records(purpose, bytes) => {
                let chunk = Chunk::parse(bytes).map_err(|_| LinkError::MalformedFrame)?;
                match purpose {
                    Purpose::Replace => self.replace_keys(chunk)?,
                    Purpose::Offer => self.merge_keys(chunk).await?,
                }
                Ok(None)
            }
            Frame::Control(Control::Message(message)) => {
                Ok(self.receive(message).await.map(Control::Reply))
            }
            Frame::Control(Control::Echo) => {
                match self.driver.machine().reply_to_non_member(self.peer) {
                    Some(reply) => Ok(Some(Control::Reply(reply))),
                    None => Ok(Some(Control::Echo)),
                }
            }
            Frame::Control(Control::Reply(_)) => Err(LinkError::MalformedFrame),
        }
    }

    fn accepted_slots(&mut self) -> &SlotSet {
        let machine = self.driver.machine();
        if self.accepted_version != Some(machine.version()) {
            self.accepted_version = Some(machine.version());
            self.accepted = (0..usize::from(SLOTS))
                .filter(|&slot| machine.accepts(self.peer, slot))
                .collect();
        }
        &self.accepted
    }

    fn replace_keys(&mut self, chunk: Chunk<'_>) -> Result<(), LinkError> {
        let node = &self.driver.node;
        let accepted = self.accepted_slots();
        let is_accepted = |key: &[u8]| accepted.contains(slot_of(key).into());
        node.store()
            .load(chunk, node.now(), LoadMode::Replace, is_accepted)
            .map_err(|_| LinkError::MalformedFrame)
    }

    async fn merge_keys(&self, chunk: Chunk<'_>) -> Result<(), LinkError> {
        let driver = self.driver;
        driver
            .wait_until(|machine| !machine.is_handing_over())
            .await;
        let machine = driver.machine();
        let is_member = machine.topology().contains(self.peer);
        let is_accepted = |key: &[u8]| is_member && machine.serves(slot_of(key).into());
        let node = &driver.node;
        node.store()
            .load(chunk, node.now(), LoadMode::Merge, is_accepted)
            .map_err(|_| LinkError::MalformedFrame)
    }

    /// An old copy stays until the new one is complete. Its keys are marked as stale when the new
    /// copy begins, loading a key clears its mark, and the keys still marked at the end are dropped.
    async fn receive(&mut self, message: Message) -> Option<Reply> {
        match &message {
            Message::CopyBegin(slots) => {
                let store = self.driver.node.store();
                self.slots_with_old_keys = slot_set(slots)
                    .ones()
                    .filter(|&slot| store.keys_in_slot(slot) > 0)
                    .collect();
                self.review_old_keys(|_| Review::MarkStale).await;
            }
            Message::CopyEnd(slots) => {
                self.slots_with_old_keys.intersect_with(&slot_set(slots));
                self.review_old_keys(drop_if_stale).await;
            }
            Message::Topology(_)
            | Message::Release(_)
            | Message::CaughtUp(_)
            | Message::OfferEnd(_) => {}
        }
        self.driver
            .update(|machine, now_ms| machine.receive(self.peer, message, now_ms))
    }

    /// This scan is not paced, since the peer's changes pile up until it ends.
    async fn review_old_keys(&mut self, review: fn(is_stale: bool) -> Review) {
        let store = self.driver.node.store();
        for shard in 0..store.shard_count() {
            // The routes may change between shards.
            let mut slots = self.slots_with_old_keys.clone();
            slots.intersect_with(self.accepted_slots());
            if slots.is_clear() {
                return;
            }
            store.review(shard, |slot, is_stale| {
                if slots.contains(slot.into()) {
                    review(is_stale)
                } else {
                    Review::Keep
                }
            });
            yield_now().await;
        }
    }
}

fn drop_if_stale(is_stale: bool) -> Review {
    if is_stale { Review::Drop } else { Review::Keep }
}

/// A number out of range wraps round, so that a faulty peer cannot cause a panic.
fn slot_set(slots: &[u16]) -> SlotSet {
    slots.iter().map(|slot| usize::from(slot % SLOTS)).collect()
}
