//! A worker: one thread, its runtime, and the buffers that its connections take turns with.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::thread::JoinHandle;

use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;
use tollgate_protocol::Replies;

use crate::batch::Batch;
use crate::cluster::View;
use crate::tally::Tally;
use crate::telemetry;

/// The most that a connection reads before the others get a turn.
pub(crate) const READ_BYTES: usize = 16 << 10;

/// Shared buffers stay in the cache, and an idle connection needs none of its own.
pub(crate) struct Desk {
    pub(crate) input: Box<[u8]>,
    pub(crate) replies: Replies,
    pub(crate) batch: Batch,
    /// In a cluster, the routes. They change only between turns.
    pub(crate) view: Option<Arc<View>>,
    pub(crate) latency: metrics::Histogram,
}

#[repr(align(128))]
pub(crate) struct Worker {
    pub(crate) runtime: Handle,
    pub(crate) desk: Mutex<Desk>,
    pub(crate) tally: Tally,
    pub(crate) connections: AtomicUsize,
}

/// Ends the worker's thread, and every task on it, when dropped.
pub(crate) struct WorkerThread(Option<(oneshot::Sender<()>, JoinHandle<()>)>);

impl Worker {
    pub(crate) fn start(number: usize, in_cluster: bool) -> io::Result<(Worker, WorkerThread)> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let desk = Desk {
            input: vec![0; READ_BYTES].into(),
            replies: Replies::default(),
            batch: Batch::default(),
            view: in_cluster.then(Arc::default),
            latency: telemetry::latency(),
        };
        let worker = Worker {
            runtime: runtime.handle().clone(),
            desk: Mutex::new(desk),
            tally: Tally::default(),
            connections: AtomicUsize::new(0),
        };
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::Builder::new()
            .name(format!("worker-{number}"))
            .spawn(move || {
                let _ = runtime.block_on(stopped);
            })?;
        Ok((worker, WorkerThread(Some((stop, thread)))))
    }
}

impl Drop for WorkerThread {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
