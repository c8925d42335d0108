//! Hands calls to the background thread in batches.
//!
//! To start and spawn one call wakes that thread, which costs as much as the rest of the call. An
//! event loop that makes many calls in one turn queues them, and wakes it once.

use std::mem;
use std::sync::Arc;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use parking_lot::Mutex;

use crate::completions::Results;
use crate::driver::Driver;
use crate::{Call, Completions, Error};

/// A full batch goes at once, so that the node works on it while the loop makes the next.
const BATCH_SIZE: usize = 32;

/// Calls that have not been started. They start in order, and cannot be aborted.
pub struct CallQueue {
    driver: &'static Driver,
    results: Arc<Results>,
    /// Whoever takes calls from it starts them under the lock, which keeps their order.
    queued: Arc<Mutex<Vec<(u64, Call)>>>,
    /// How many have been pushed since the background thread was last told.
    unsubmitted: usize,
}

impl CallQueue {
    /// The results come to `completions`. It must not be used after a fork.
    pub fn new(completions: &Completions) -> Result<CallQueue, Error> {
        Ok(CallQueue {
            driver: Driver::for_store()?,
            results: completions.results(),
            queued: Arc::default(),
            unsubmitted: 0,
        })
    }

    /// Queues a limiter's call. The loop is woken, and must then [`submit`](CallQueue::submit).
    pub fn push(&mut self, id: u64, call: Call) {
        self.queued.lock().push((id, call));
        self.unsubmitted += 1;
        if self.unsubmitted == 1 {
            self.results.wake();
        } else if self.unsubmitted == BATCH_SIZE {
            self.submit();
        }
    }

    /// Has the background thread start the queued calls.
    pub fn submit(&mut self) {
        if mem::take(&mut self.unsubmitted) == 0 {
            return;
        }
        let queued = self.queued.clone();
        let results = self.results.clone();
        self.driver.spawn(async move {
            let started = start_all(&queued, &results);
            finish_all(started, results).await;
        });
    }

    /// Starts the queued calls on this thread, so that a call that is not queued comes after them.
    pub fn start_now(&mut self) {
        self.unsubmitted = 0;
        let started = start_all(&self.queued, &self.results);
        if !started.is_empty() {
            self.driver.spawn(finish_all(started, self.results.clone()));
        }
    }
}

/// Gives the calls that are still pending.
fn start_all(queued: &Mutex<Vec<(u64, Call)>>, results: &Results) -> Vec<(u64, Call)> {
    let mut queued = queued.lock();
    let mut pending = Vec::with_capacity(queued.len());
    let mut finished = Vec::new();
    for (id, mut call) in queued.drain(..) {
        match call.start() {
            Some(result) => finished.push((id, result)),
            None => pending.push((id, call)),
        }
    }
    results.add(finished);
    pending
}

async fn finish_all(calls: Vec<(u64, Call)>, results: Arc<Results>) {
    let running = FuturesUnordered::new();
    for (id, mut call) in calls {
        match call.take_work() {
            Ok(work) => running.push(work.future.map(move |result| (id, result))),
            Err(error) => results.add([(id, Err(error))]),
        }
    }
    let mut batches = running.ready_chunks(BATCH_SIZE);
    while let Some(batch) = batches.next().await {
        results.add(batch);
    }
}
