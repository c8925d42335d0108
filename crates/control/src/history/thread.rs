//! The thread that gathers reports, and writes them once a second.

use std::mem;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;
use tollgate_rules::report::Traffic;

use super::file;
use super::writer::{MAX_BYTES, Pending, Writer};
use crate::error::OpenErrorKind;

const WRITE_INTERVAL: Duration = Duration::from_secs(1);

/// A report's traffic, on its way to the thread.
pub(crate) struct Submission {
    /// When it was counted, in seconds since 1970.
    pub(crate) time: i64,
    pub(crate) traffic: Traffic,
    /// The permits bound the queue.
    pub(crate) _permit: OwnedSemaphorePermit,
}

/// Dropping it writes what is pending.
pub(super) struct WriterThread {
    /// `None` tells the thread to end.
    queue: Sender<Option<Submission>>,
    fault: Arc<Mutex<Option<String>>>,
    handle: Option<JoinHandle<()>>,
}

impl WriterThread {
    pub(super) fn start(path: PathBuf) -> std::io::Result<WriterThread> {
        let (queue, submissions) = channel();
        let fault = Arc::default();
        let mut output = Output {
            path,
            writer: None,
            fault: Arc::clone(&fault),
        };
        // So that the file is there for the first query.
        output.write(Pending::default());
        let handle = thread::Builder::new()
            .name("history".into())
            .spawn(move || gather(&submissions, output))?;
        Ok(WriterThread {
            queue,
            fault,
            handle: Some(handle),
        })
    }

    pub(super) fn submit(&self, submission: Submission) {
        let _ = self.queue.send(Some(submission));
    }

    pub(super) fn fault(&self) -> Option<String> {
        self.fault.lock().clone()
    }
}

impl Drop for WriterThread {
    fn drop(&mut self) {
        let _ = self.queue.send(None);
        if let Some(handle) = self.handle.take() {
            let _ = handle.join();
        }
    }
}

fn gather(submissions: &Receiver<Option<Submission>>, mut output: Output) {
    let mut pending = Pending::default();
    let mut next_write = Instant::now() + WRITE_INTERVAL;
    loop {
        match submissions.recv_timeout(next_write.saturating_duration_since(Instant::now())) {
            Ok(Some(submission)) => pending.add(submission.time, submission.traffic),
            Err(RecvTimeoutError::Timeout) => {}
            Ok(None) | Err(RecvTimeoutError::Disconnected) => break,
        }
        if Instant::now() >= next_write || pending.is_full() {
            output.write(mem::take(&mut pending));
            next_write = Instant::now() + WRITE_INTERVAL;
        }
    }
    output.write(pending);
}

/// The file. After a failure it is opened again, so the history resumes once the cause has gone.
struct Output {
    path: PathBuf,
    writer: Option<Writer>,
    fault: Arc<Mutex<Option<String>>>,
}

impl Output {
    /// What cannot be written is lost.
    fn write(&mut self, pending: Pending) {
        let mut result = self.try_write(pending);
        if result.as_ref().is_err_and(file::is_damage) {
            result = self.start_anew();
        }
        let describe = |error| format!("cannot write {}: {error}", self.path.display());
        let fault = result.err().map(describe);
        let last_fault = mem::replace(&mut *self.fault.lock(), fault.clone());
        if let Some(fault) = fault
            && last_fault.is_none()
        {
            tracing::error!("{fault}; the gateways' reports are being lost");
        }
    }

    fn try_write(&mut self, pending: Pending) -> Result<(), OpenErrorKind> {
        // An operator may delete the file, to forget the history.
        if !self.path.exists() {
            self.writer = None;
        }
        let mut writer = match self.writer.take() {
            Some(writer) => writer,
            None => Writer::new(file::open_writer(&self.path)?, MAX_BYTES),
        };
        writer.write(pending, Timestamp::now().as_second())?;
        self.writer = Some(writer);
        Ok(())
    }

    fn start_anew(&mut self) -> Result<(), OpenErrorKind> {
        file::set_aside(&self.path)?;
        self.try_write(Pending::default())
    }
}
