//! When the senders stop sending.

use std::cell::Cell;
use std::time::Instant;

use tokio::sync::Notify;
use tokio::time::timeout_at;

/// The end of a run. A signal brings it forward.
pub(crate) struct Deadline {
    at: Cell<Instant>,
    moved: Notify,
}

impl Deadline {
    pub(crate) fn new(at: Instant) -> Deadline {
        Deadline {
            at: Cell::new(at),
            moved: Notify::new(),
        }
    }

    pub(crate) fn get(&self) -> Instant {
        self.at.get()
    }

    pub(crate) fn expire_now(&self) {
        self.at.set(Instant::now());
        self.moved.notify_waiters();
    }

    /// Sleeps until `wake_at` or the deadline, whichever comes first.
    pub(crate) async fn sleep_until(&self, wake_at: Instant) {
        let _ = timeout_at(wake_at.min(self.get()).into(), self.moved.notified()).await;
    }
}
