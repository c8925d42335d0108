//! The history of the traffic that gateways report.
//!
//! It has an SQLite file and a thread of its own, so no write of rules or clients waits for it, and
//! the service runs on if it fails.

mod bucket;
mod counts;
pub(crate) mod denials;
mod file;
mod low_limits;
mod reader;
#[cfg(test)]
mod samples;
mod sums;
#[cfg(test)]
mod tests;
mod thread;
mod tiers;
pub(crate) mod traffic;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::http::StatusCode;
use rusqlite::Connection;
use tokio::sync::Semaphore;

pub(crate) use self::reader::Selection;
pub(crate) use self::sums::Sums;
pub(crate) use self::thread::Submission;
use self::thread::WriterThread;
pub(crate) use self::tiers::Range;
use crate::problem::Problem;

/// The reports that are being read, or wait to be written.
const MAX_QUEUED_REPORTS: usize = 64;
/// Queries take CPU, which the feed and the writes need more.
const MAX_CONCURRENT_QUERIES: usize = 4;

pub(crate) struct History {
    path: PathBuf,
    thread: WriterThread,
    pub(crate) report_permits: Arc<Semaphore>,
    pub(crate) query_permits: Arc<Semaphore>,
}

impl History {
    /// Opens the history that goes with a database, or creates it.
    pub(crate) fn open(database: &Path) -> std::io::Result<History> {
        let path = database.with_added_extension("history");
        Ok(History {
            thread: WriterThread::start(path.clone())?,
            path,
            report_permits: Arc::new(Semaphore::new(MAX_QUEUED_REPORTS)),
            query_permits: Arc::new(Semaphore::new(MAX_CONCURRENT_QUERIES)),
        })
    }

    /// Queues a report's traffic. It is written within a second.
    pub(crate) fn submit(&self, submission: Submission) {
        self.thread.submit(submission);
    }

    /// Why the last write failed, if it did.
    pub(crate) fn fault(&self) -> Option<String> {
        self.thread.fault()
    }

    /// Runs a query on one snapshot. It blocks.
    pub(crate) fn read<T>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, Problem> {
        let result = file::open_reader(&self.path).and_then(|db| Ok(query(&db)?));
        result.map_err(|error| {
            let detail = format!("cannot read {}: {error}", self.path.display());
            Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail)
        })
    }
}
