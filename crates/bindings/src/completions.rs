//! Runs an event loop's calls in the background, and hands their results back in batches.

use std::mem;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::task::AbortHandle;

use crate::driver::Driver;
use crate::{Call, Error, Outcome};

type Completion = (u64, Result<Outcome, Error>);

/// The results that wait for one event loop. It must not be used after a fork.
pub struct Completions {
    results: Arc<Results>,
}

pub(crate) struct Results {
    waiting: Mutex<Vec<Completion>>,
    wake: Box<dyn Fn() + Send + Sync>,
}

/// A call in the background. Dropping this lets it go on.
pub struct RunningCall {
    task: Option<(AbortHandle, &'static Driver)>,
}

impl Completions {
    /// `wake` must make the loop call [`take`](Completions::take). It is called on any thread, when
    /// a result comes and none was waiting.
    pub fn new(wake: impl Fn() + Send + Sync + 'static) -> Completions {
        let results = Results {
            waiting: Mutex::default(),
            wake: Box::new(wake),
        };
        Completions {
            results: Arc::new(results),
        }
    }

    /// Runs a call, whether or not it has been started. Its result comes with `id`.
    pub fn spawn(&self, id: u64, mut call: Call) -> RunningCall {
        let work = match call.take_work() {
            Ok(work) => work,
            Err(error) => {
                self.results.add([(id, Err(error))]);
                return RunningCall { task: None };
            }
        };
        let results = self.results();
        let task = work.driver.spawn(async move {
            let result = work.future.await;
            results.add([(id, result)]);
        });
        RunningCall {
            task: Some((task.abort_handle(), work.driver)),
        }
    }

    /// The results that have come, with their ids.
    pub fn take(&self) -> Vec<(u64, Result<Outcome, Error>)> {
        mem::take(&mut self.results.waiting.lock())
    }

    pub(crate) fn results(&self) -> Arc<Results> {
        self.results.clone()
    }
}

impl Results {
    pub(crate) fn add(&self, results: impl IntoIterator<Item = Completion>) {
        let mut waiting = self.waiting.lock();
        let was_empty = waiting.is_empty();
        waiting.extend(results);
        let has_first = was_empty && !waiting.is_empty();
        drop(waiting);
        if has_first {
            self.wake();
        }
    }

    pub(crate) fn wake(&self) {
        (self.wake)();
    }
}

impl RunningCall {
    /// Cancels the call. Its result still comes if it had just ended, and is then to be dropped.
    pub fn abort(&self) {
        if let Some((task, driver)) = &self.task
            && !driver.is_inherited()
        {
            task.abort();
        }
    }
}
