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
    shared: Arc<Shared>,
}

struct Shared {
    results: Mutex<Vec<Completion>>,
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
        let shared = Shared {
            results: Mutex::default(),
            wake: Box::new(wake),
        };
        Completions {
            shared: Arc::new(shared),
        }
    }

    /// Runs a call, whether or not it has been started. Its result comes with `id`.
    pub fn spawn(&self, id: u64, mut call: Call) -> RunningCall {
        let work = match call.take_work() {
            Ok(work) => work,
            Err(error) => {
                self.shared.add(id, Err(error));
                return RunningCall { task: None };
            }
        };
        let shared = self.shared.clone();
        let task = work.driver.spawn(async move {
            let result = work.future.await;
            shared.add(id, result);
        });
        RunningCall {
            task: Some((task.abort_handle(), work.driver)),
        }
    }

    /// The results that have come, with their ids.
    pub fn take(&self) -> Vec<(u64, Result<Outcome, Error>)> {
        mem::take(&mut self.shared.results.lock())
    }
}

impl Shared {
    fn add(&self, id: u64, result: Result<Outcome, Error>) {
        let mut results = self.results.lock();
        let is_first = results.is_empty();
        results.push((id, result));
        drop(results);
        if is_first {
            (self.wake)();
        }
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
