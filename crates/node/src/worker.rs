//! A worker: one thread, its runtime, and the buffers that its connections take turns with.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::thread::JoinHandle;

use metrics::Histogram;
use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;
use tollgate_protocol::Replies;

use crate::batch::Batch;
use crate::cluster::View;
use crate::forward::Links;
use crate::hit_recorder::{HitRecorder, TopKeys};
use crate::stats::WorkerStats;

/// The most that a connection reads before the others get a turn.
pub(crate) const READ_BYTES: usize = 16 << 10;

/// What a connection locks for a turn. Shared buffers stay in the cache, and an idle connection
/// needs none of its own.
pub(crate) struct WorkerBuffers {
    pub(crate) input: Box<[u8]>,
    pub(crate) replies: Replies,
    pub(crate) batch: Batch,
    /// In a cluster, the routes. They are under this lock so that they change only between turns.
    pub(crate) view: Option<Arc<View>>,
    pub(crate) turn_latency: Histogram,
}

impl WorkerBuffers {
    pub(crate) fn new(
        top_keys: Arc<TopKeys>,
        view: Option<Arc<View>>,
        turn_latency: Histogram,
    ) -> WorkerBuffers {
        WorkerBuffers {
            input: vec![0; READ_BYTES].into(),
            replies: Replies::default(),
            batch: Batch::new(HitRecorder::new(top_keys)),
            view,
            turn_latency,
        }
    }
}

/// It is aligned so that no two workers share a cache line.
#[repr(align(128))]
pub(crate) struct Worker {
    pub(crate) runtime: Handle,
    pub(crate) buffers: Mutex<WorkerBuffers>,
    pub(crate) stats: WorkerStats,
    pub(crate) connection_count: AtomicUsize,
    pub(crate) links: Arc<Links>,
}

impl Worker {
    pub(crate) fn start(
        number: usize,
        buffers: WorkerBuffers,
    ) -> io::Result<(Worker, WorkerThread)> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let worker = Worker {
            runtime: runtime.handle().clone(),
            buffers: Mutex::new(buffers),
            stats: WorkerStats::default(),
            connection_count: AtomicUsize::new(0),
            links: Arc::default(),
        };
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::Builder::new()
            .name(format!("worker-{number}"))
            .spawn(move || {
                let _ = runtime.block_on(stopped);
            })?;
        let thread = WorkerThread {
            stop: Some(stop),
            thread: Some(thread),
        };
        Ok((worker, thread))
    }
}

/// Ends the worker's thread, and every task on it, when dropped.
pub(crate) struct WorkerThread {
    /// The thread runs until this is dropped.
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for WorkerThread {
    fn drop(&mut self) {
        self.stop = None;
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}
