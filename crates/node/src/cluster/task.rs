//! A task on the cluster's thread that is tied to an owner.

use tokio::task::{AbortHandle, spawn_local};

/// Aborts its task when dropped.
pub(super) struct Task(AbortHandle);

impl Task {
    pub(super) fn spawn(task: impl Future<Output = ()> + 'static) -> Task {
        Task(spawn_local(task).abort_handle())
    }

    pub(super) fn is_finished(&self) -> bool {
        self.0.is_finished()
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}
