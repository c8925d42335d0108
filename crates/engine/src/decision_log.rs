//! The decision log: a JSON line for each denial and fallback, written by a thread of its own.

mod line;
mod output;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::Duration;
use std::{io, thread};

use metrics::{Counter, counter, describe_counter};
use tokio::time::{Instant, sleep};

use self::output::Output;
use crate::event::{Event, Outcome, PlanOrigin};

const DROPPED: &str = "tollgate_gateway_decision_log_dropped_total";
const MAX_QUEUED_LINES: usize = 8192;
/// Lines are written together up to this size, which a pipe keeps apart from others' writes.
const BATCH_BYTES: usize = 4096;
/// How often an idle log looks whether its file has been rotated.
const IDLE_INTERVAL: Duration = Duration::from_millis(200);
/// How long the last lines may delay a shutdown.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);
const FLUSH_POLL_INTERVAL: Duration = Duration::from_millis(2);

/// Where an [`Engine`](crate::Engine) logs its decisions. A line that cannot be queued or written
/// is dropped and counted, so no request waits for the log.
#[derive(Clone)]
pub struct DecisionLog {
    queue: SyncSender<Vec<u8>>,
    tally: Arc<LineTally>,
    includes_allowed: bool,
}

struct LineTally {
    /// The lines that are queued, or being written.
    unwritten: AtomicUsize,
    dropped: Counter,
}

impl DecisionLog {
    /// Appends to a file, or to standard output if the path is `-`. The metrics registry must be
    /// installed first.
    pub fn open(path: &Path, includes_allowed: bool) -> io::Result<DecisionLog> {
        let output = Output::open(path)?;
        describe_counter!(DROPPED, "Lines that the decision log has lost");
        let tally = Arc::new(LineTally {
            unwritten: AtomicUsize::new(0),
            dropped: counter!(DROPPED),
        });
        let (queue, lines) = sync_channel(MAX_QUEUED_LINES);
        let writer_tally = tally.clone();
        thread::Builder::new()
            .name("decision-log".into())
            .spawn(move || write_lines(&lines, output, &writer_tally))?;
        Ok(DecisionLog {
            queue,
            tally,
            includes_allowed,
        })
    }

    pub(crate) fn record(&self, origin: PlanOrigin, event: &Event) {
        if event.outcome == Outcome::Allowed && !self.includes_allowed {
            return;
        }
        let line = line::format(origin, event);
        self.tally.unwritten.fetch_add(1, Relaxed);
        if self.queue.try_send(line).is_err() {
            self.tally.unwritten.fetch_sub(1, Relaxed);
            self.tally.dropped.increment(1);
        }
    }

    /// Waits a short time for the queued lines to be written.
    pub(crate) async fn flush(&self) {
        let deadline = Instant::now() + FLUSH_TIMEOUT;
        while self.tally.unwritten.load(Relaxed) > 0 && Instant::now() < deadline {
            sleep(FLUSH_POLL_INTERVAL).await;
        }
    }
}

/// Runs until the log is dropped.
fn write_lines(lines: &Receiver<Vec<u8>>, mut output: Output, tally: &LineTally) {
    let mut left_over = None;
    loop {
        let first = match left_over.take() {
            Some(line) => Ok(line),
            None => lines.recv_timeout(IDLE_INTERVAL),
        };
        output.reopen_if_rotated();
        let mut batch = match first {
            Ok(line) => line,
            Err(RecvTimeoutError::Timeout) => continue,
            Err(RecvTimeoutError::Disconnected) => return,
        };
        let mut count = 1;
        for line in lines.try_iter() {
            if batch.len() + line.len() > BATCH_BYTES {
                left_over = Some(line);
                break;
            }
            batch.extend(line);
            count += 1;
        }
        tally.dropped.increment(output.write(&batch) as u64);
        tally.unwritten.fetch_sub(count, Relaxed);
    }
}
