//! Starts and stops a node.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use tokio::task::JoinHandle;
use tollgate_store::{Clock, Store, Sweeper};

use crate::shared::Shared;
use crate::worker::{Worker, WorkerThread};
use crate::{Config, listener};

/// How long clients get to read their last replies.
const DRAIN: Duration = Duration::from_secs(3);

/// Why a node could not start, or could not stop cleanly.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The address is taken, or is not this machine's.
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
    /// The system refused a thread.
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
}

/// A running node. Dropping it ends it at once, as a crash would.
pub struct Node {
    shared: Arc<Shared>,
    acceptor: JoinHandle<()>,
    _threads: Vec<WorkerThread>,
    _sweeper: Sweeper,
}

impl Node {
    /// Starts a node, and returns when it is serving.
    pub fn start(mut config: Config) -> Result<Node, Error> {
        let socket = listener::bind(config.address).map_err(|error| Error::Listen(config.address, error))?;
        let listen_error = |error| Error::Listen(config.address, error);
        let address = socket.local_addr().map_err(listen_error)?;
        let store = Arc::new(Store::new(config.max_memory));
        let clock = Arc::new(if config.manual_clock { Clock::manual() } else { Clock::system() });
        let sweeper = Sweeper::start(store.clone(), clock.clone()).map_err(Error::Thread)?;
        let workers = (0..config.threads.get()).map(Worker::start).collect::<io::Result<Vec<_>>>();
        let (workers, threads): (Vec<_>, _) = workers.map_err(Error::Thread)?.into_iter().unzip();
        let runtime = workers[0].runtime.clone();
        let socket = {
            let _context = runtime.enter();
            tokio::net::TcpListener::from_std(socket).map_err(listen_error)?
        };
        config.address = address;
        let shared = Arc::new(Shared {
            config,
            store,
            clock,
            workers: workers.into(),
            clients: Default::default(),
            buffered_bytes: Default::default(),
            stopping: Default::default(),
            started: Instant::now(),
        });
        let acceptor = runtime.spawn(listener::accept(socket, shared.clone()));
        Ok(Node { shared, acceptor, _threads: threads, _sweeper: sweeper })
    }

    /// Where the node listens.
    pub fn address(&self) -> SocketAddr {
        self.shared.config.address
    }

    /// Answers what has been read, and ends the node.
    pub fn stop(self) -> Result<(), Error> {
        self.acceptor.abort();
        self.shared.stopping.store(true, SeqCst);
        self.shared.clients.wake_all();
        let deadline = Instant::now() + DRAIN;
        while self.shared.clients.len() > 0 && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok(())
    }
}
