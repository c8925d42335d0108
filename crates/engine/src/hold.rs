//! Holds the requests that leaky limits have queued.
//!
//! A refund takes a place off the end of the store's queue, whichever request has left. So when a
//! request leaves from the middle, the last one that is held here moves into its place. Otherwise the
//! next request would be released together with that one.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, sleep_until};
use tollgate_rules::StoreKey;

use crate::Verdict;
use crate::telemetry::HeldRequest;

/// The most requests that are held at once.
const MAX_HELD: usize = 10_000;

/// One leaky rule that a request has passed.
#[derive(Clone, PartialEq, Eq, Hash)]
struct QueueEntry {
    key: StoreKey,
    rule: String,
    cost: u64,
}

/// Requests can take each other's places only if they have the same cost in the same queues.
type QueueId = Vec<QueueEntry>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    release_at: Instant,
    /// It keeps places with the same time apart.
    serial: u64,
}

/// Each place, and the way to tell its request that it has another.
type Queue = BTreeMap<Place, watch::Sender<Place>>;

pub(crate) struct Holds {
    room: Semaphore,
    queues: Mutex<HashMap<QueueId, Queue>>,
    next_serial: AtomicU64,
}

impl Holds {
    pub(crate) fn new() -> Holds {
        Holds {
            room: Semaphore::new(MAX_HELD),
            queues: Mutex::default(),
            next_serial: AtomicU64::new(0),
        }
    }

    /// Sleeps out a verdict's hold. It gives false at once if too many requests are held already.
    pub(crate) async fn try_hold(&self, verdict: &Verdict, set_held: impl Fn(bool)) -> bool {
        let time = verdict.hold_time();
        if time.is_zero() {
            return true;
        }
        let Ok(_room) = self.room.try_acquire() else {
            return false;
        };
        let _in_metrics = HeldRequest::new();
        set_held(true);
        // Boxed, to keep the future of every request small.
        Box::pin(self.join(verdict, Instant::now() + time).wait()).await;
        set_held(false);
        true
    }

    fn join(&self, verdict: &Verdict, release_at: Instant) -> Waiter<'_> {
        let queue_id = queue_id(verdict);
        let serial = self.next_serial.fetch_add(1, Relaxed);
        let place = Place { release_at, serial };
        let (sender, receiver) = watch::channel(place);
        let mut queues = self.queues.lock();
        queues
            .entry(queue_id.clone())
            .or_default()
            .insert(place, sender);
        Waiter {
            holds: self,
            queue_id,
            place: receiver,
            frees_its_place: verdict.gives_back_on_drop(),
        }
    }
}

/// A request in a queue. Dropping it leaves the queue.
struct Waiter<'a> {
    holds: &'a Holds,
    queue_id: QueueId,
    place: watch::Receiver<Place>,
    /// Whether the request is given back if it leaves now.
    frees_its_place: bool,
}

impl Waiter<'_> {
    async fn wait(mut self) {
        loop {
            let release_at = self.place.borrow_and_update().release_at;
            tokio::select! {
                () = sleep_until(release_at) => break,
                Ok(()) = self.place.changed() => {}
            }
        }
        self.frees_its_place = false;
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        let mut queues = self.holds.queues.lock();
        let queue = queues
            .get_mut(&self.queue_id)
            .expect("this request is in it");
        let place = *self.place.borrow();
        queue.remove(&place);
        if self.frees_its_place
            && let Some(last) = queue.last_entry()
            && *last.key() > place
        {
            let moved = last.remove();
            moved.send_replace(place);
            queue.insert(place, moved);
        }
        if queue.is_empty() {
            queues.remove(&self.queue_id);
        }
    }
}

fn queue_id(verdict: &Verdict) -> QueueId {
    let mut entries = Vec::new();
    for (taken, _) in verdict.enforced_charges() {
        for part in &taken.step.parts {
            if part.has_leaky_limit() {
                entries.push(QueueEntry {
                    key: taken.step.key.clone(),
                    rule: part.rule.name.clone(),
                    cost: part.cost,
                });
            }
        }
    }
    entries
}
