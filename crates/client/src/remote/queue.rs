//! Work on reservations that goes on in the background, in one task however many there are.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;
use tokio::task::coop::consume_budget;
use tokio::time::{Instant, sleep_until};

use crate::schedule::{ReservationName, Schedule};

/// The most jobs that wait for a node at once. It leaves a link nearly all its room for decisions.
pub(super) const MAX_RUNNING: usize = 1024;

pub(super) struct Queue<Job> {
    schedule: Mutex<Schedule<Instant, Job>>,
    wake: Notify,
    is_closed: AtomicBool,
}

impl<Job: Clone> Queue<Job> {
    pub(super) fn new() -> Queue<Job> {
        Queue {
            schedule: Mutex::new(Schedule::new()),
            wake: Notify::new(),
            is_closed: AtomicBool::new(false),
        }
    }

    /// For reading and removing. Jobs are added through the queue, which wakes its task.
    pub(super) fn lock(&self) -> MutexGuard<'_, Schedule<Instant, Job>> {
        self.schedule.lock()
    }

    pub(super) fn insert(&self, name: &ReservationName, job: Job, due: Instant) {
        if self.lock().insert(name, job, due) {
            self.wake.notify_one();
        }
    }

    pub(super) fn set_due(&self, name: &ReservationName, due: Instant) {
        if self.lock().set_due(name, due) {
            self.wake.notify_one();
        }
    }

    /// Makes [`Queue::run`] end once no job is left.
    pub(super) fn close(&self) {
        self.is_closed.store(true, SeqCst);
        self.wake.notify_one();
    }

    /// Gives each job to `work` when it is due. `work` sets its next time, or removes it.
    pub(super) async fn run<F: Future<Output = ()>>(
        &self,
        work: impl Fn(ReservationName, Job) -> F,
    ) {
        let mut running = FuturesUnordered::new();
        loop {
            let now = Instant::now();
            while running.len() < MAX_RUNNING {
                let Some((name, job)) = self.lock().take_due(now) else {
                    break;
                };
                running.push(work(name, job));
            }
            if self.is_closed.load(SeqCst) && self.lock().len() == 0 {
                return;
            }
            let alarm = self.lock().next_alarm(now);
            let has_alarm = alarm.is_some() && running.len() < MAX_RUNNING;
            tokio::select! {
                biased;
                // In an outage jobs fail without ever waiting, and must not starve other tasks.
                Some(()) = running.next() => consume_budget().await,
                () = self.wake.notified() => {}
                () = sleep_until(alarm.unwrap_or(now)), if has_alarm => {}
            }
        }
    }
}
