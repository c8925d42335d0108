//! Tells every watcher of this process to reload.
//!
//! Each watcher waits on a channel of its own. A shared lock or condition would be copied by a fork
//! with the parent's watchers still on it, and the child's would hang.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

/// It is global, as the signal that requests reloads is.
static WATCHERS: Mutex<Vec<Weak<SyncSender<()>>>> = Mutex::new(Vec::new());

/// Makes every watched value of this process load again at once, whether or not its files changed.
pub fn request_reload() {
    for watcher in WATCHERS.lock().iter().filter_map(Weak::upgrade) {
        // If the channel is full, a reload has been requested already.
        let _ = watcher.try_send(());
    }
}

pub(super) struct ReloadRequests {
    requests: Receiver<()>,
    _sender: Arc<SyncSender<()>>,
}

impl ReloadRequests {
    pub(super) fn subscribe() -> ReloadRequests {
        let (sender, requests) = sync_channel(1);
        let sender = Arc::new(sender);
        let mut watchers = WATCHERS.lock();
        watchers.retain(|watcher| watcher.strong_count() > 0);
        watchers.push(Arc::downgrade(&sender));
        ReloadRequests {
            requests,
            _sender: sender,
        }
    }

    /// Waits for a request, and says whether one came in time.
    pub(super) fn wait(&self, timeout: Duration) -> bool {
        self.requests.recv_timeout(timeout).is_ok()
    }
}
