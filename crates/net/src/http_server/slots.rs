//! Counts connections and HTTP/2 streams against one limit, and cuts off those that have stalled.
//!
//! One task looks at all of them twice a second, so that a request needs no timer.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep, timeout};

use super::activity::{Activity, Signal, Stall};
use crate::LogThrottle;

/// How long a caller may take over a head, stay idle, or pause in sending or reading a body. It is
/// above the minute for which load balancers usually keep their idle connections.
const STALL_TIMEOUT: Duration = Duration::from_secs(75);
/// The same, while others are waiting for a slot.
const STALL_TIMEOUT_WHEN_SHORT: Duration = Duration::from_secs(1);
/// How long a request may wait for its response, while others are waiting for a slot.
const RESPONSE_TIMEOUT_WHEN_SHORT: Duration = Duration::from_secs(30);
const SWEEP_INTERVAL: Duration = Duration::from_millis(500);
const MIN_SWEEP_INTERVAL: Duration = Duration::from_millis(5);
/// A sweep looks at every slot, so it frees several: one in this many.
const SLOTS_PER_SHED: usize = 64;

pub(super) struct Slots {
    count: u32,
    permits: Arc<Semaphore>,
    taken: Mutex<HashMap<u64, Arc<Activity>>>,
    next_id: AtomicU64,
    waiters: AtomicUsize,
    ran_short: Notify,
}

/// The place of one connection or stream. Dropping it frees the place.
pub(super) struct Slot {
    pub(super) activity: Arc<Activity>,
    slots: Arc<Slots>,
    id: u64,
    _permit: OwnedSemaphorePermit,
}

impl Slots {
    pub(super) fn new(count: u32) -> Arc<Slots> {
        Arc::new(Slots {
            count,
            permits: Arc::new(Semaphore::new(count as usize)),
            taken: Mutex::default(),
            next_id: AtomicU64::new(0),
            waiters: AtomicUsize::new(0),
            ran_short: Notify::new(),
        })
    }

    /// Waits for room, which is made by shedding if need be.
    pub(super) async fn permit(&self) -> OwnedSemaphorePermit {
        if let Ok(permit) = self.permits.clone().try_acquire_owned() {
            return permit;
        }
        let _waiter = Waiter::new(self);
        let permit = self.permits.clone().acquire_owned().await;
        permit.expect("the semaphore is never closed")
    }

    pub(super) fn take(
        self: &Arc<Slots>,
        permit: OwnedSemaphorePermit,
        activity: Arc<Activity>,
    ) -> Slot {
        let id = self.next_id.fetch_add(1, Relaxed);
        self.taken.lock().insert(id, activity.clone());
        Slot {
            activity,
            slots: self.clone(),
            id,
            _permit: permit,
        }
    }

    pub(super) fn are_short(&self) -> bool {
        self.waiters.load(Relaxed) > 0
    }

    /// Asks every connection to finish, and waits until all have.
    pub(super) async fn drain(&self) {
        for activity in self.taken.lock().values() {
            activity.send(Signal::Stop);
        }
        // Waiting in the semaphore's queue would starve the streams that are still to be served.
        while self.permits.available_permits() < self.count as usize {
            sleep(MIN_SWEEP_INTERVAL).await;
        }
    }

    pub(super) async fn sweep_forever(&self) -> Infallible {
        loop {
            let _ = timeout(SWEEP_INTERVAL, self.ran_short.notified()).await;
            self.sweep();
            sleep(MIN_SWEEP_INTERVAL).await;
        }
    }

    fn sweep(&self) {
        let now = Instant::now();
        let waiters = self.waiters.load(Relaxed);
        let mut sheddable = Vec::new();
        for activity in self.taken.lock().values() {
            if activity.needs_probe(now) {
                activity.send(Signal::Probe);
            }
            let Some(stall) = activity.stall() else {
                continue;
            };
            if has_timed_out(stall, now) {
                activity.send(Signal::Cut);
            } else if waiters > 0 && may_be_shed(stall, now) {
                sheddable.push((stall, activity.clone()));
            }
        }
        if waiters > 0 {
            self.shed(sheddable, waiters);
        }
    }

    fn shed(&self, mut sheddable: Vec<(Stall, Arc<Activity>)>, waiters: usize) {
        static LOG: LogThrottle = LogThrottle::new();
        LOG.error(format_args!(
            "all {} connections are in use, so stalled ones are closed early; \
             the limit on open files may be too low",
            self.count
        ));
        sheddable.sort_unstable_by_key(|(stall, _)| *stall);
        let spare = self.count as usize / SLOTS_PER_SHED;
        for (_, activity) in sheddable.iter().take(waiters + spare) {
            activity.send(Signal::Cut);
        }
    }
}

fn has_timed_out(stall: Stall, now: Instant) -> bool {
    match stall {
        Stall::Caller(since) => now - since >= STALL_TIMEOUT,
        Stall::Server(_) => false,
    }
}

fn may_be_shed(stall: Stall, now: Instant) -> bool {
    match stall {
        Stall::Caller(since) => now - since >= STALL_TIMEOUT_WHEN_SHORT,
        Stall::Server(since) => now - since >= RESPONSE_TIMEOUT_WHEN_SHORT,
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.slots.taken.lock().remove(&self.id);
    }
}

/// Counts as a waiter until it is dropped.
struct Waiter<'a>(&'a Slots);

impl Waiter<'_> {
    fn new(slots: &Slots) -> Waiter<'_> {
        slots.waiters.fetch_add(1, Relaxed);
        slots.ran_short.notify_one();
        Waiter(slots)
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.0.waiters.fetch_sub(1, Relaxed);
    }
}
