//! Work that goes on after its caller has gone.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::task::TaskTracker;
use tollgate_net::LogThrottle;

/// How long the backend may take to answer a request whose caller has gone.
const ABANDONED_TIMEOUT: Duration = Duration::from_secs(600);

pub(crate) struct Background {
    tasks: TaskTracker,
    /// A place for each abandoned request that is waited for.
    abandoned: Arc<Semaphore>,
}

impl Background {
    pub(crate) fn new(max_abandoned: usize) -> Background {
        Background {
            tasks: TaskTracker::new(),
            abandoned: Arc::new(Semaphore::new(max_abandoned)),
        }
    }

    /// Starts a task. With no runtime, as when the program is ending, the work is dropped.
    pub(crate) fn spawn(&self, work: impl Future + Send + 'static) {
        if let Ok(runtime) = Handle::try_current() {
            self.tasks
                .spawn_on(async move { drop(work.await) }, &runtime);
        }
    }

    /// For calls to the store. The store's timeout bounds how many can be left to finish.
    pub(crate) fn finish_on_drop<F>(&self, work: F) -> FinishOnDrop<'_, F>
    where
        F: Future + Send + 'static,
    {
        FinishOnDrop {
            work: Some(Box::pin(work)),
            background: self,
            finish: Background::spawn,
        }
    }

    /// For calls to the backend, which may never answer.
    pub(crate) fn finish_on_drop_within_bounds<F>(&self, work: F) -> FinishOnDrop<'_, F>
    where
        F: Future + Send + 'static,
    {
        FinishOnDrop {
            work: Some(Box::pin(work)),
            background: self,
            finish: Background::spawn_within_bounds,
        }
    }

    pub(crate) async fn wait_until(&self, deadline: Instant) {
        self.tasks.close();
        let _ = timeout_at(deadline, self.tasks.wait()).await;
    }

    fn spawn_within_bounds(&self, work: impl Future + Send + 'static) {
        static LOG: LogThrottle = LogThrottle::new();
        let Ok(place) = self.abandoned.clone().try_acquire_owned() else {
            LOG.error("too many callers have hung up on the backend; their first charges stand");
            return;
        };
        self.spawn(async move {
            let _ = timeout(ABANDONED_TIMEOUT, work).await;
            drop(place);
        });
    }
}

/// Runs a future in its caller's task, and moves it to the background if it is dropped unfinished.
/// That costs much less than a task for every request.
pub(crate) struct FinishOnDrop<'a, F> {
    work: Option<Pin<Box<F>>>,
    background: &'a Background,
    finish: fn(&Background, Pin<Box<F>>),
}

impl<F: Future> Future for FinishOnDrop<'_, F> {
    type Output = F::Output;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        // It is taken out, so that a future that ends or panics is not polled again.
        let mut work = self.work.take().expect("polled after it has ended");
        let poll = work.as_mut().poll(cx);
        if poll.is_pending() {
            self.work = Some(work);
        }
        poll
    }
}

impl<F> Drop for FinishOnDrop<'_, F> {
    fn drop(&mut self) {
        if let Some(work) = self.work.take() {
            (self.finish)(self.background, work);
        }
    }
}
