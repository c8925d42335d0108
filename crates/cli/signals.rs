//! The signals that ask for a clean stop, or for a reload.

use std::{io, thread};

use tokio::signal::unix::{SignalKind, signal};
use tollgate_net::reload::request_reload;

/// From now on, SIGHUP reloads every watched file. It has a thread of its own, so that it works
/// before the server's runtime exists, and while that is busy.
pub(crate) fn reload_on_hangup() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()?;
    let mut hangups = runtime.block_on(async { signal(SignalKind::hangup()) })?;
    thread::Builder::new()
        .name("sighup".into())
        .spawn(move || {
            while runtime.block_on(hangups.recv()).is_some() {
                tracing::info!("SIGHUP: reloading files");
                request_reload();
            }
        })?;
    Ok(())
}

/// Starts to listen at once, and resolves on SIGTERM or Ctrl-C.
pub(crate) fn stop_requested() -> io::Result<impl Future<Output = ()>> {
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
