//! Wakes an event loop through a socket pair when its calls finish.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use parking_lot::Mutex;
use pyo3::prelude::*;
use tollgate_bindings::RunningCall;

use crate::call::Call;

/// One event loop's calls in the background. Dropping it aborts them.
#[pyclass(frozen, module = "tollgate_limiter._native")]
pub(crate) struct Completions {
    completions: tollgate_bindings::Completions,
    sockets: Arc<SocketPair>,
    running: Mutex<HashMap<u64, RunningCall>>,
}

/// The two ends close together, so that a late wake-up cannot raise `SIGPIPE`.
struct SocketPair {
    reader: UnixStream,
    writer: UnixStream,
}

#[pymethods]
impl Completions {
    #[new]
    fn new() -> io::Result<Completions> {
        let (reader, writer) = UnixStream::pair()?;
        reader.set_nonblocking(true)?;
        writer.set_nonblocking(true)?;
        let sockets = Arc::new(SocketPair { reader, writer });
        let shared = sockets.clone();
        let wake = move || {
            // It fails only if the socket is full, and the loop will then wake anyway.
            let _ = (&shared.writer).write(&[0]);
        };
        Ok(Completions {
            completions: tollgate_bindings::Completions::new(wake),
            sockets,
            running: Mutex::default(),
        })
    }

    /// It is readable when `take_finished` has something.
    fn fileno(&self) -> RawFd {
        self.sockets.reader.as_raw_fd()
    }

    fn spawn(&self, id: u64, call: &Call) -> PyResult<()> {
        let running = self.completions.spawn(id, call.take_pending()?);
        self.running.lock().insert(id, running);
        Ok(())
    }

    fn abort(&self, id: u64) {
        if let Some(running) = self.running.lock().remove(&id) {
            running.abort();
        }
    }

    /// The ids of the calls that have finished, each with a call that has its result.
    fn take_finished(&self) -> Vec<(u64, Call)> {
        // The socket is read first, so that the wake-up for a later result stays in it.
        let _ = (&self.sockets.reader).read(&mut [0; 64]);
        let mut running = self.running.lock();
        let mut finished = Vec::new();
        for (id, result) in self.completions.take() {
            running.remove(&id);
            finished.push((id, Call::finished(result)));
        }
        finished
    }
}

impl Drop for Completions {
    fn drop(&mut self) {
        for running in self.running.get_mut().values() {
            running.abort();
        }
    }
}
