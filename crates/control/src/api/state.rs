//! How a handler reaches the service.

use std::sync::Arc;

use axum::extract::State;

use crate::problem::Problem;
use crate::service::Control;

pub(super) type ControlState = State<Arc<Control>>;

/// Runs `work` on a thread that may block. The work finishes even if the caller disconnects.
pub(super) async fn run_blocking<T: Send + 'static>(
    control: &ControlState,
    work: impl FnOnce(&Control) -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    let control = Arc::clone(control);
    tokio::task::spawn_blocking(move || work(&control))
        .await
        .map_err(Problem::internal)?
}
