//! The link on which a node sends to one peer.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;
use tokio::time::sleep;
use tollgate_cluster::wire::{Control, Frame, Purpose};
use tollgate_cluster::{Boot, Member};
use tollgate_protocol::SLOTS;

use super::driver::Driver;
use super::link::{is_refusal, malformed, read_frame};
use super::pace::Pace;

/// A follower that is further behind than either of these gets a new link, and a whole copy.
const MAX_QUEUED_BYTES: usize = 64 << 20;
const MAX_LAG: Duration = Duration::from_secs(10);
const ECHO_INTERVAL: Duration = Duration::from_millis(200);
const REDIAL: Duration = Duration::from_millis(100);

/// What waits to go on a link.
#[derive(Default)]
pub(super) struct Queue {
    frames: RefCell<VecDeque<Vec<u8>>>,
    bytes: Cell<usize>,
    overflowed: Cell<bool>,
    /// The next shard to copy, and to offer at which epoch. They are read only as fast as the link takes them.
    copy: Cell<Option<usize>>,
    offer: Cell<Option<(usize, u64)>>,
    wake: Notify,
    /// When the echo that is on its way was queued, and how long the last took.
    echo: Cell<(Option<Instant>, Duration)>,
}

impl Queue {
    pub(super) fn push(&self, frames: Vec<u8>) {
        // Once anything has been lost, nothing more may follow it.
        self.overflowed
            .set(self.overflowed.get() || self.bytes.get() > MAX_QUEUED_BYTES);
        if !self.overflowed.get() {
            self.bytes.set(self.bytes.get() + frames.len());
            self.frames.borrow_mut().push_back(frames);
            self.wake.notify_one();
        }
    }

    pub(super) fn start_copy(&self) {
        self.copy.set(Some(0));
        self.wake.notify_one();
    }

    pub(super) fn start_offer(&self, epoch: u64) {
        self.offer.set(Some((0, epoch)));
        self.wake.notify_one();
    }

    pub(super) fn is_empty(&self) -> bool {
        self.bytes.get() == 0
    }

    /// How long what is queued now takes to be applied.
    pub(super) fn lag(&self) -> Duration {
        let (sent, last) = self.echo.get();
        last.max(sent.map(|sent| sent.elapsed()).unwrap_or_default())
    }
}

/// Keeps a link to a peer for as long as it is a member.
pub(super) async fn keep(driver: Rc<Driver>, peer: Member) {
    let mut complained = false;
    loop {
        let Err(error) = connect(&driver, &peer).await;
        let was_up = driver.queues.borrow_mut().remove(&peer.boot).is_some();
        driver.update(|machine, _| machine.set_connected(peer.boot, false));
        if was_up {
            driver.note_unlinked(peer.boot);
        }
        if was_up || (is_refusal(&error) && !complained) {
            tracing::warn!(peer = peer.name, %error, "no link to a peer");
        }
        complained = is_refusal(&error);
        sleep(REDIAL).await;
    }
}

async fn connect(driver: &Rc<Driver>, peer: &Member) -> io::Result<Infallible> {
    let me = driver.machine().boot();
    let (found, stream) = driver.dialer.dial(&peer.address, me, peer.boot).await?;
    if found != peer.boot {
        return Err(io::Error::other("another node is at its address"));
    }
    let (queue, (reader, writer)) = (Rc::new(Queue::default()), tokio::io::split(stream));
    driver.queues.borrow_mut().insert(peer.boot, queue.clone());
    driver.update(|machine, _| machine.set_connected(peer.boot, true));
    tokio::select! {
        failed = read(driver, peer.boot, &queue, reader) => failed,
        failed = write(driver, peer.boot, &queue, writer) => failed,
        failed = watch_lag(&queue) => failed,
    }
}

async fn read(
    driver: &Rc<Driver>,
    peer: Boot,
    queue: &Queue,
    mut reader: impl AsyncRead + Unpin,
) -> io::Result<Infallible> {
    let mut frame = Vec::new();
    loop {
        read_frame(&mut reader, &mut frame).await?;
        match Frame::parse(&frame) {
            Some(Frame::Control(Control::Reply(reply))) => {
                driver.update(|machine, now| machine.replied(peer, reply, now))
            }
            Some(Frame::Control(Control::Echo)) => queue.echo.set((
                None,
                queue
                    .echo
                    .get()
                    .0
                    .map(|sent| sent.elapsed())
                    .unwrap_or_default(),
            )),
            _ => return Err(malformed()),
        }
    }
}

async fn write(
    driver: &Rc<Driver>,
    peer: Boot,
    queue: &Queue,
    mut writer: impl AsyncWrite + Unpin,
) -> io::Result<Infallible> {
    let mut pace = Pace::default();
    loop {
        while let Some(frames) = { queue.frames.borrow_mut().pop_front() } {
            writer.write_all(&frames).await?;
            writer.flush().await?;
            queue.bytes.set(queue.bytes.get() - frames.len());
        }
        let is_last = |index: usize| index == driver.node.store.shard_count();
        match (queue.copy.take(), queue.offer.get()) {
            (Some(index), _) if is_last(index) => driver.update(|machine, _| machine.copied(peer)),
            (Some(index), _) => {
                let slots = driver.machine().copying(peer).cloned().unwrap_or_default();
                queue.copy.set(Some(index + 1));
                pace.step(|| driver.copy_shard(index, Purpose::Replace, peer, &slots))
                    .await;
            }
            (None, Some((index, epoch))) if is_last(index) => {
                queue.offer.set(None);
                driver.update(|machine, _| machine.offered(peer, epoch));
            }
            (None, Some((index, epoch))) => {
                let slots = (0..SLOTS.into())
                    .filter(|slot| driver.machine().owner(*slot) == Some(peer))
                    .collect();
                queue.offer.set(Some((index + 1, epoch)));
                pace.step(|| driver.copy_shard(index, Purpose::Offer, peer, &slots))
                    .await;
            }
            (None, None) => queue.wake.notified().await,
        }
    }
}

async fn watch_lag(queue: &Queue) -> io::Result<Infallible> {
    while !queue.overflowed.get() && queue.lag() < MAX_LAG {
        if let (None, last) = queue.echo.get() {
            queue.echo.set((Some(Instant::now()), last));
            queue.push(Control::Echo.encode());
        }
        sleep(ECHO_INTERVAL).await;
    }
    Err(io::Error::other("it has fallen too far behind"))
}
