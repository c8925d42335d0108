//! Delivers the endings of reservations, whether or not anybody waits for them.
//!
//! An ending is put on its link at once, so the caller's next hit comes after it. If that try
//! fails, one task tries again until the reservation would have lapsed anyway.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use redis_protocol::resp2::types::OwnedFrame;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout_at};
use tollgate_net::LogThrottle;

use super::denials::RecentDenials;
use super::in_flight::{AwaitedReply, CallError, Reply};
use super::link::Link;
use super::nodes::{Nodes, encode_ending};
use super::queue::{MAX_RUNNING, Queue};
use super::replies::read_flag;
use crate::Error;
use crate::ending::Ending;
use crate::schedule::ReservationName;

/// Past this, a reservation is left to lapse.
const MAX_PENDING: usize = 131_072;
/// Past this, endings wait for the task, so that a burst of them cannot fill a link.
const MAX_SENT_AT_ONCE: usize = 4096;
/// By then a caller that waits for the reply has usually read it, and the task has nothing to do.
const FIRST_CHECK: Duration = Duration::from_millis(10);
const FIRST_RETRY: Duration = Duration::from_millis(50);
const MAX_RETRY: Duration = Duration::from_secs(2);
/// The longest that an ending is tried, however long its lease.
const MAX_AGE: Duration = Duration::from_secs(600);

pub(super) struct Endings {
    nodes: Arc<Nodes>,
    denials: Arc<RecentDenials>,
    queue: Queue<Arc<Pending>>,
}

struct Pending {
    name: ReservationName,
    node: Arc<Link>,
    ending: Ending,
    gives_up_at: Instant,
    failures: AtomicU32,
    /// Whoever holds the lock sends: the task, or a caller that needs the ending done.
    progress: Mutex<Progress>,
}

enum Progress {
    Sent(AwaitedReply),
    Unsent,
    Done(Result<bool, Error>),
}

/// An ending that is on its way. Dropping this does not stop it.
pub(crate) struct Delivery {
    endings: Arc<Endings>,
    pending: Arc<Pending>,
}

impl Delivery {
    /// Waits for the node's answer, for no longer than any call.
    pub(crate) async fn outcome(&self) -> Result<bool, Error> {
        let deadline = self.endings.nodes.deadline();
        timeout_at(deadline, self.endings.deliver(&self.pending))
            .await
            .unwrap_or(Err(Error::Unavailable))
    }
}

impl Endings {
    pub(super) fn new(nodes: Arc<Nodes>, denials: Arc<RecentDenials>) -> Endings {
        Endings {
            nodes,
            denials,
            queue: Queue::new(),
        }
    }

    /// Delivers endings until it is closed and has none left.
    pub(super) async fn run(self: Arc<Endings>) {
        self.queue.run(|_, pending| self.retry(pending)).await;
    }

    pub(super) fn close(&self) {
        self.queue.close();
    }

    /// Starts an ending without waiting. If the reservation already has one, that one stands.
    pub(super) fn start(
        self: &Arc<Endings>,
        name: &ReservationName,
        node: &Arc<Link>,
        ending: Ending,
        lease: Duration,
    ) -> Delivery {
        static LOG: LogThrottle = LogThrottle::new();
        if let Some(earlier) = self.find(name) {
            return earlier;
        }
        let backlog = self.queue.lock().len();
        let mut progress = Progress::Unsent;
        if backlog < MAX_SENT_AT_ONCE
            && let Some(reply) = self
                .nodes
                .send_now(&name.key, node, encode_ending(name, &ending))
        {
            progress = Progress::Sent(reply);
        }
        self.denials.forget(&name.key);
        let now = Instant::now();
        let pending = Arc::new(Pending {
            name: name.clone(),
            node: node.clone(),
            ending,
            gives_up_at: now + lease.min(MAX_AGE),
            failures: AtomicU32::new(0),
            progress: Mutex::new(progress),
        });
        if backlog < MAX_PENDING {
            self.queue.insert(name, pending.clone(), now + FIRST_CHECK);
        } else {
            LOG.error("too many reservations wait to be settled; further ones are left to lapse");
        }
        Delivery {
            endings: self.clone(),
            pending,
        }
    }

    /// The ending that a reservation is waiting for.
    pub(super) fn find(self: &Arc<Endings>, name: &ReservationName) -> Option<Delivery> {
        Some(Delivery {
            pending: self.queue.lock().get(name)?.clone(),
            endings: self.clone(),
        })
    }

    /// Tries every pending ending now.
    pub(super) async fn flush(&self) {
        let all: Vec<_> = self.queue.lock().jobs().cloned().collect();
        let deliver = |pending: Arc<Pending>| async move {
            let _ = self.deliver(&pending).await;
        };
        stream::iter(all)
            .for_each_concurrent(MAX_RUNNING, deliver)
            .await;
    }

    async fn retry(&self, pending: Arc<Pending>) {
        static LOG: LogThrottle = LogThrottle::new();
        match self.deliver(&pending).await {
            Ok(_) => {}
            Err(Error::Unavailable) if Instant::now() < pending.gives_up_at => {
                let failures = pending.failures.fetch_add(1, Relaxed);
                let pause = FIRST_RETRY.saturating_mul(2_u32.saturating_pow(failures));
                let due = Instant::now() + pause.min(MAX_RETRY);
                self.queue.set_due(&pending.name, due);
            }
            Err(error) => {
                self.remove(&pending);
                LOG.error(format_args!(
                    "cannot settle or cancel a reservation: {error}"
                ));
            }
        }
    }

    /// Makes one try, unless the node has answered already.
    async fn deliver(&self, pending: &Arc<Pending>) -> Result<bool, Error> {
        let mut progress = pending.progress.lock().await;
        let mut first_reply = None;
        match &mut *progress {
            Progress::Done(result) => return result.clone(),
            Progress::Sent(reply) => first_reply = Some(reply.await),
            Progress::Unsent => {}
        }
        *progress = Progress::Unsent;
        let result = self.send(pending, first_reply).await;
        self.denials.forget(&pending.name.key);
        if result != Err(Error::Unavailable) {
            *progress = Progress::Done(result.clone());
            self.remove(pending);
        }
        result
    }

    /// `first_reply` is that of the try that [`Endings::start`] made, which follows no redirect.
    async fn send(&self, pending: &Pending, first_reply: Option<Reply>) -> Result<bool, Error> {
        let Pending {
            name, node, ending, ..
        } = pending;
        let command = || encode_ending(name, ending);
        let result = match first_reply {
            Some(reply @ Ok(OwnedFrame::Integer(_))) => read_flag(reply),
            Some(Err(CallError::NoReply)) => {
                self.nodes.change_again_on(&name.key, node, command()).await
            }
            Some(Ok(_) | Err(CallError::NotSent | CallError::Refused(_))) | None => {
                self.nodes.change_on(&name.key, node, command()).await
            }
        };
        let is_refused = result
            .as_ref()
            .is_err_and(|error| *error != Error::Unavailable);
        if is_refused && matches!(ending, Ending::SettleWith(_)) {
            // Costs that the node refuses must not keep the places taken.
            let as_charged = encode_ending(name, &Ending::Settle);
            self.nodes.change_on(&name.key, node, as_charged).await?;
        }
        result
    }

    /// Leaves a later ending with the same name.
    fn remove(&self, pending: &Arc<Pending>) {
        let mut schedule = self.queue.lock();
        let queued = schedule.get(&pending.name);
        if queued.is_some_and(|queued| Arc::ptr_eq(queued, pending)) {
            schedule.remove(&pending.name);
        }
    }
}
