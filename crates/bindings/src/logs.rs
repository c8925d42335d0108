//! Keeps the log's lines until the host takes them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{io, mem};

use parking_lot::Mutex;
use tracing::{Level, Metadata};
use tracing_subscriber::fmt::MakeWriter;

/// Past this many, the oldest line is lost.
const MAX_LINES: usize = 100;

static LINES: Mutex<Vec<LogLine>> = Mutex::new(Vec::new());
static HAS_LINES: AtomicBool = AtomicBool::new(false);

/// Something that an operator should know, such as that a node is down.
#[derive(Debug)]
pub struct LogLine {
    /// How much it matters.
    pub level: LogLevel,
    /// One line.
    pub message: String,
}

/// How much a line matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogLevel {
    /// A change, such as new rules.
    Info,
    /// A fault that may pass.
    Warning,
    /// A fault that somebody has to mend.
    Error,
}

/// Whether [`take_logs`] has anything. It is cheap enough for every call.
pub fn has_logs() -> bool {
    HAS_LINES.load(Relaxed)
}

/// The lines since it was last called, oldest first.
pub fn take_logs() -> Vec<LogLine> {
    let mut lines = LINES.lock();
    HAS_LINES.store(false, Relaxed);
    mem::take(&mut lines)
}

/// Starts to keep lines, unless that has been done.
pub(crate) fn collect() {
    let _ = tracing_subscriber::fmt()
        .without_time()
        .with_ansi(false)
        .with_level(false)
        .with_target(false)
        .with_writer(LineWriter(LogLevel::Info))
        .try_init();
}

/// The subscriber gives it each line in one write.
struct LineWriter(LogLevel);

impl MakeWriter<'_> for LineWriter {
    type Writer = LineWriter;

    fn make_writer(&self) -> LineWriter {
        LineWriter(self.0)
    }

    fn make_writer_for(&self, event: &Metadata<'_>) -> LineWriter {
        LineWriter(match *event.level() {
            Level::ERROR => LogLevel::Error,
            Level::WARN => LogLevel::Warning,
            _ => LogLevel::Info,
        })
    }
}

impl io::Write for LineWriter {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut lines = LINES.lock();
        if lines.len() == MAX_LINES {
            lines.remove(0);
        }
        lines.push(LogLine {
            level: self.0,
            message: String::from_utf8_lossy(line).trim().to_owned(),
        });
        HAS_LINES.store(true, Relaxed);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
