//! What waits to be sent on one link, and how far behind the peer is.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tollgate_cluster::Epoch;
use tollgate_cluster::wire::Control;

// A follower that is further behind than either of these gets a new link, and a full copy.
const MAX_QUEUED_BYTES: usize = 64 << 20;
const MAX_LAG: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
struct Offer {
    next_shard: usize,
    epoch: Epoch,
}

/// The next step of a copy or an offer. They go a shard at a time, as fast as the link takes them.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum TransferStep {
    CopyShard(usize),
    EndCopy,
    OfferShard(usize),
    EndOffer(Epoch),
}

#[derive(Default)]
pub(super) struct SendQueue {
    /// Each entry holds one or more whole frames.
    frames: RefCell<VecDeque<Vec<u8>>>,
    /// The bytes that are queued or being written.
    unsent_bytes: Cell<usize>,
    has_overflowed: Cell<bool>,
    next_shard_to_copy: Cell<Option<usize>>,
    offer: Cell<Option<Offer>>,
    has_work: Notify,
    /// When the unanswered echo was queued.
    echo_queued_at: Cell<Option<Instant>>,
    last_round_trip: Cell<Duration>,
}

impl SendQueue {
    pub(super) fn push(&self, frames: Vec<u8>) {
        if self.unsent_bytes.get() > MAX_QUEUED_BYTES {
            self.has_overflowed.set(true);
        }
        // Once a frame has been dropped, no later one may be sent.
        if self.has_overflowed.get() {
            return;
        }
        self.unsent_bytes.update(|bytes| bytes + frames.len());
        self.frames.borrow_mut().push_back(frames);
        self.has_work.notify_one();
    }

    /// The frames count as unsent until [`SendQueue::mark_sent`].
    pub(super) fn pop(&self) -> Option<Vec<u8>> {
        self.frames.borrow_mut().pop_front()
    }

    pub(super) fn mark_sent(&self, frames: &[u8]) {
        self.unsent_bytes.update(|bytes| bytes - frames.len());
    }

    pub(super) fn is_empty(&self) -> bool {
        self.unsent_bytes.get() == 0
    }

    pub(super) fn start_copy(&self) {
        self.next_shard_to_copy.set(Some(0));
        self.has_work.notify_one();
    }

    pub(super) fn start_offer(&self, epoch: Epoch) {
        self.offer.set(Some(Offer {
            next_shard: 0,
            epoch,
        }));
        self.has_work.notify_one();
    }

    /// A copy goes before an offer.
    pub(super) fn next_transfer_step(&self, shard_count: usize) -> Option<TransferStep> {
        if let Some(shard) = self.next_shard_to_copy.take() {
            if shard == shard_count {
                return Some(TransferStep::EndCopy);
            }
            self.next_shard_to_copy.set(Some(shard + 1));
            return Some(TransferStep::CopyShard(shard));
        }
        let offer = self.offer.take()?;
        if offer.next_shard == shard_count {
            return Some(TransferStep::EndOffer(offer.epoch));
        }
        self.offer.set(Some(Offer {
            next_shard: offer.next_shard + 1,
            ..offer
        }));
        Some(TransferStep::OfferShard(offer.next_shard))
    }

    pub(super) async fn wait_for_work(&self) {
        self.has_work.notified().await;
    }

    /// Queues an echo, unless one is unanswered.
    pub(super) fn send_echo(&self) {
        if self.echo_queued_at.get().is_none() {
            self.echo_queued_at.set(Some(Instant::now()));
            self.push(Control::Echo.encode());
        }
    }

    pub(super) fn echo_returned(&self) {
        self.last_round_trip.set(self.echo_age());
        self.echo_queued_at.set(None);
    }

    /// How long the peer takes to apply what is queued now.
    pub(super) fn lag(&self) -> Duration {
        self.last_round_trip.get().max(self.echo_age())
    }

    pub(super) fn is_too_far_behind(&self) -> bool {
        self.has_overflowed.get() || self.lag() >= MAX_LAG
    }

    fn echo_age(&self) -> Duration {
        match self.echo_queued_at.get() {
            Some(queued_at) => queued_at.elapsed(),
            None => Duration::ZERO,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_sent_after_a_dropped_frame() {
        let queue = SendQueue::default();
        queue.push(vec![0; MAX_QUEUED_BYTES + 1]);
        assert!(!queue.is_too_far_behind());
        queue.push(b"dropped".to_vec());
        queue.mark_sent(&queue.pop().unwrap());

        queue.push(b"later".to_vec());
        assert_eq!(queue.pop(), None);
        assert!(queue.is_too_far_behind());
    }

    #[test]
    fn a_copy_interrupts_an_offer() {
        let queue = SendQueue::default();
        queue.start_offer(7);
        assert_eq!(
            queue.next_transfer_step(2),
            Some(TransferStep::OfferShard(0))
        );
        queue.start_copy();
        let steps: Vec<_> = std::iter::from_fn(|| queue.next_transfer_step(2)).collect();
        let expected = [
            TransferStep::CopyShard(0),
            TransferStep::CopyShard(1),
            TransferStep::EndCopy,
            TransferStep::OfferShard(1),
            TransferStep::EndOffer(7),
        ];
        assert_eq!(steps, expected);
    }
}
