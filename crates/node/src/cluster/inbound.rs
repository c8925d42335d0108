//! The link on which a node hears from one peer.

use std::convert::Infallible;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use tokio::io::{AsyncWriteExt, BufReader};
use tokio::task::yield_now;
use tokio::time::timeout;
use tollgate_cluster::wire::{Control, Frame, Purpose};
use tollgate_cluster::{Boot, MAX_MEMBERS, Message, Slots};
use tollgate_protocol::{SLOTS, slot_of};
use tollgate_store::{Chunk, Load, Review};

use super::driver::{Driver, Task};
use super::link::{is_refusal, malformed, read_frame};
use super::{Arrivals, Stream};

/// A live peer sends several echoes a second.
const SILENCE: Duration = Duration::from_secs(30);

pub(super) async fn accept(driver: Rc<Driver>, mut arrivals: Arrivals) {
    while let Some((peer, stream)) = arrivals.recv().await {
        let mut links = driver.inbound.borrow_mut();
        if links.len() < 2 * MAX_MEMBERS {
            // An older link from the same peer ends here, so that its frames cannot come after newer ones.
            links.insert(peer, Task::spawn(serve(driver.clone(), peer, stream)));
        }
    }
}

async fn serve(driver: Rc<Driver>, peer: Boot, stream: Box<dyn Stream>) {
    let Err(error) = Inbound {
        driver: &driver,
        peer,
        accepted: (None, Slots::new()),
        marked: Slots::new(),
    }
    .run(stream)
    .await;
    if is_refusal(&error) {
        tracing::warn!(%error, "closing a peer's link");
    }
    driver.inbound.borrow_mut().remove(&peer);
}

struct Inbound<'a> {
    driver: &'a Rc<Driver>,
    peer: Boot,
    /// The slots whose records are taken from this peer, and the machine's version that they hold for.
    accepted: (Option<u64>, Slots),
    /// The slots of the copy under way that had keys already. Usually there are none, and so no scans.
    marked: Slots,
}

impl Inbound<'_> {
    async fn run(mut self, stream: Box<dyn Stream>) -> io::Result<Infallible> {
        let (mut stream, mut frame, mut unyielded) =
            (BufReader::with_capacity(64 << 10, stream), Vec::new(), 0);
        loop {
            timeout(SILENCE, read_frame(&mut stream, &mut frame)).await??;
            let answer = match Frame::parse(&frame).ok_or_else(malformed)? {
                Frame::Records(purpose, chunk) => self.load(purpose, chunk).await.map(|()| None)?,
                Frame::Control(Control::Message(message)) => self.receive(message).await,
                Frame::Control(Control::Reply(_)) => return Err(malformed()),
                Frame::Control(echo) => Some(
                    self.driver
                        .machine()
                        .refusal(self.peer)
                        .map_or(echo, Control::Reply),
                ),
            };
            if let Some(answer) = answer {
                stream.write_all(&answer.encode()).await?;
                stream.flush().await?;
            }
            unyielded += frame.len();
            if unyielded > 64 << 10 {
                unyielded = 0;
                yield_now().await;
            }
        }
    }

    fn accepted(&mut self) -> &Slots {
        let machine = self.driver.machine();
        if self.accepted.0 != Some(machine.version()) {
            self.accepted = (
                Some(machine.version()),
                (0..SLOTS.into())
                    .filter(|slot| machine.accepts(self.peer, *slot))
                    .collect(),
            );
        }
        &self.accepted.1
    }

    async fn load(&mut self, purpose: Purpose, chunk: &[u8]) -> io::Result<()> {
        let (driver, chunk) = (self.driver, Chunk::parse(chunk).map_err(|_| malformed())?);
        let (store, clock) = (&driver.node.store, &driver.node.clock);
        let loaded = if purpose == Purpose::Replace {
            let accepted = self.accepted();
            store.load(chunk, clock.now(), Load::Replace, |key| {
                accepted.contains(slot_of(key).into())
            })
        } else {
            driver.until(|machine| !machine.is_handing_over()).await;
            let machine = driver.machine();
            let is_member = machine.refusal(self.peer).is_none();
            store.load(chunk, clock.now(), Load::Merge, |key| {
                is_member && machine.serves(slot_of(key).into())
            })
        };
        loaded.map_err(|_| malformed())
    }

    async fn receive(&mut self, message: Message) -> Option<Control> {
        // The old copy stays until the new one is whole, and then only what the new one lacks goes.
        let listed = |slots: &[u16]| {
            slots
                .iter()
                .map(|slot| usize::from(slot % SLOTS))
                .collect::<Slots>()
        };
        match &message {
            Message::Begin(slots) => {
                let store = &self.driver.node.store;
                self.marked = listed(slots)
                    .ones()
                    .filter(|slot| store.keys_in_slot(*slot) > 0)
                    .collect();
                self.review_marked(|_| Review::MarkStale).await
            }
            Message::End(slots) => {
                self.marked.intersect_with(&listed(slots));
                self.review_marked(|stale| if stale { Review::Drop } else { Review::Keep })
                    .await
            }
            _ => {}
        }
        self.driver
            .update(|machine, now| machine.receive(self.peer, message, now))
            .map(Control::Reply)
    }

    /// Not paced, since the peer's changes pile up meanwhile.
    async fn review_marked(&mut self, review: fn(bool) -> Review) {
        let store = &self.driver.node.store;
        for index in 0..store.shard_count() {
            let meant = &self.marked.clone() & self.accepted();
            if meant.is_clear() {
                return;
            }
            store.review(index, |slot, stale| {
                if meant.contains(slot.into()) {
                    review(stale)
                } else {
                    Review::Keep
                }
            });
            yield_now().await;
        }
    }
}
