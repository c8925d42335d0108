//! Bounds the imports that run and that wait, and so the memory and the disk that they take.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::problem::Problem;

/// More than one, so that a slow upload does not stop the others.
const MAX_RUNNING: usize = 2;
const MAX_WAITING: usize = 16;
const MAX_WAIT: Duration = Duration::from_secs(5 * 60);

pub(crate) struct ImportQueue {
    running: Arc<Semaphore>,
    waiting: Semaphore,
    writing: Mutex<()>,
}

impl Default for ImportQueue {
    fn default() -> ImportQueue {
        ImportQueue {
            running: Arc::new(Semaphore::new(MAX_RUNNING)),
            waiting: Semaphore::new(MAX_WAITING),
            writing: Mutex::new(()),
        }
    }
}

impl ImportQueue {
    /// Waits until an import may run. It counts as running while it has the permit.
    pub(crate) async fn admit(&self) -> Result<OwnedSemaphorePermit, Problem> {
        let Ok(_place) = self.waiting.try_acquire() else {
            return Err(busy(format!("{MAX_WAITING} imports are waiting already")));
        };
        match tokio::time::timeout(MAX_WAIT, self.running.clone().acquire_owned()).await {
            Ok(permit) => permit.map_err(Problem::internal),
            Err(_) => Err(busy("other imports have run for 5 minutes".into())),
        }
    }

    /// One import at a time may write to the database.
    pub(crate) fn lock_writing(&self) -> MutexGuard<'_, ()> {
        self.writing.lock()
    }
}

fn busy(cause: String) -> Problem {
    let detail = format!("{cause}: try again later");
    Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail)
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn imports_wait_for_their_turn_and_those_past_the_queue_are_refused() {
        let queue = ImportQueue::default();
        let first = queue.admit().await.unwrap();
        let _second = queue.admit().await.unwrap();
        let mut waiting = Vec::new();
        for _ in 0..MAX_WAITING {
            let mut admission = Box::pin(queue.admit());
            assert!(admission.as_mut().now_or_never().is_none());
            waiting.push(admission);
        }
        let refusal = queue.admit().await.unwrap_err();
        assert!(refusal.detail.starts_with("16 imports are waiting"));

        drop(first);
        assert!(waiting.remove(0).await.is_ok());
    }
}
