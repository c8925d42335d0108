//! The signals that ask for a clean stop.

use tokio::signal::unix::{SignalKind, signal};

/// Starts to listen at once, and resolves on SIGTERM or Ctrl-C.
pub(crate) fn stop_requested() -> std::io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    // Unhandled, this would end the process when a snapshot passes the limit on file sizes.
    let _ = signal(SignalKind::from_raw(libc::SIGXFSZ))?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
    })
}
