//! Starts and stops a node.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::task::JoinHandle;
use tollgate_net::{Connector, TlsError};
use tollgate_protocol::{SLOTS, slot_of};
use tollgate_store::{Clock, Store, Sweeper};

use crate::cluster::{ClientPort, Cluster, ClusterConfig, ClusterThread, JoinError};
use crate::data_dir::{DataDir, Saver, SaverThread};
use crate::shared::Shared;
use crate::worker::{Worker, WorkerThread};
use crate::{Config, SnapshotError, TlsFiles, listener, telemetry};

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
    /// A certificate or key is missing or faulty.
    #[error(transparent)]
    Tls(#[from] TlsError),
    /// The data folder cannot be made or written to.
    #[error("cannot use the data folder {0}: {1}")]
    DataDir(PathBuf, io::Error),
    /// Another node has the data folder.
    #[error("the data folder {0} is in use by another node")]
    DataDirInUse(PathBuf),
    /// The snapshot cannot be loaded. It is left as it is.
    #[error("cannot load the snapshot {0}: {1}; restore it, or move it away to start empty")]
    Load(PathBuf, SnapshotError),
    /// A snapshot cannot be written.
    #[error("cannot save a snapshot in {0}: {1}")]
    Save(PathBuf, io::Error),
    /// The node cannot join its cluster.
    #[error(transparent)]
    Join(#[from] JoinError),
}

/// A running node. Dropping it ends it at once, as a crash would.
pub struct Node {
    shared: Arc<Shared>,
    acceptor: JoinHandle<()>,
    cluster: Option<ClusterThread>,
    threads: Vec<WorkerThread>,
    saver: Option<SaverThread>,
    _sweeper: Sweeper,
}

impl Node {
    /// Starts a node, and returns when it is serving.
    pub fn start(mut config: Config) -> Result<Node, Error> {
        let socket = tollgate_net::bind(config.address)
            .map_err(|error| Error::Listen(config.address, error))?;
        let listen_error = |error| Error::Listen(config.address, error);
        let address = socket.local_addr().map_err(listen_error)?;
        let joining = config.cluster.take();
        let cluster = joining.as_ref().map(Cluster::new);
        let store = Arc::new(match cluster {
            Some(_) => Store::tracking(config.max_memory, SLOTS, slot_of),
            None => Store::new(config.max_memory),
        });
        let clock = Arc::new(if config.manual_clock {
            Clock::manual()
        } else {
            Clock::system()
        });
        let tls = config.tls.as_ref().map(TlsFiles::acceptor).transpose()?;
        let data_dir = config
            .data_dir
            .as_ref()
            .map(|path| DataDir::open(path, store.clone(), clock.clone()));
        let (saver, saver_thread) = data_dir
            .transpose()?
            .map(Saver::start)
            .transpose()
            .map_err(Error::Thread)?
            .unzip();
        let sweeper = Sweeper::start(store.clone(), clock.clone()).map_err(Error::Thread)?;
        let workers = (0..config.threads.get())
            .map(|number| Worker::start(number, cluster.is_some()))
            .collect::<io::Result<Vec<_>>>();
        let (workers, threads): (Vec<_>, _) = workers.map_err(Error::Thread)?.into_iter().unzip();
        let runtime = workers[0].runtime.clone();
        let socket = {
            let _context = runtime.enter();
            tokio::net::TcpListener::from_std(socket).map_err(listen_error)?
        };
        config.address = address;
        let shared = Arc::new(Shared {
            config,
            lone_id: fastrand::u64(..),
            cluster,
            saver,
            most_hit: Default::default(),
            most_denied: Default::default(),
            store,
            clock,
            workers: workers.into(),
            clients: Default::default(),
            buffered_bytes: Default::default(),
            stopping: Default::default(),
            started: Instant::now(),
        });
        let acceptor = runtime.spawn(listener::accept(socket, tls, shared.clone()));
        runtime.spawn(telemetry::report_evictions(shared.clone()));
        let cluster = joining
            .map(|joining| join_cluster(&shared, joining))
            .transpose()?;
        Ok(Node {
            shared,
            acceptor,
            cluster,
            threads,
            saver: saver_thread,
            _sweeper: sweeper,
        })
    }

    /// Where the node listens.
    pub fn address(&self) -> SocketAddr {
        self.shared.config.address
    }

    /// A handle for health checks and metrics.
    pub fn monitor(&self) -> Monitor {
        Monitor(Arc::downgrade(&self.shared))
    }

    /// Hands its slots over if it is in a cluster, answers what has been read, saves a snapshot if there
    /// is a data folder, and ends the node.
    pub fn stop(mut self) -> Result<(), Error> {
        self.cluster.iter_mut().for_each(ClusterThread::leave);
        self.acceptor.abort();
        self.shared.stopping.store(true, SeqCst);
        self.shared.clients.wake_all();
        self.shared
            .cluster
            .iter()
            .for_each(|cluster| cluster.rerouted.send_replace(()));
        let deadline = Instant::now() + DRAIN;
        while self.shared.clients.len() > 0 && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(2));
        }
        // No hit may be acknowledged once the last snapshot has begun.
        drop(self.threads);
        self.cluster.into_iter().for_each(ClusterThread::end);
        self.saver.map_or(Ok(()), SaverThread::save_and_stop)
    }
}

fn join_cluster(shared: &Arc<Shared>, config: ClusterConfig) -> Result<ClusterThread, Error> {
    let connector = match &shared.config.tls {
        Some(files) => files.connector()?,
        None => Connector::default(),
    };
    let port = ClientPort {
        address: shared.config.address,
        password: shared.config.password.clone(),
        connector,
    };
    Ok(ClusterThread::start(shared.clone(), port, config)?)
}

/// Watches a node without keeping it alive.
#[derive(Clone)]
pub struct Monitor(Weak<Shared>);

impl Monitor {
    /// Whether the node should be sent traffic.
    pub fn is_ready(&self) -> bool {
        self.0.upgrade().is_some_and(|node| {
            !node.stopping.load(SeqCst) && node.cluster_status().is_none_or(|status| status.ready)
        })
    }

    /// Brings the node's figures in the `metrics` registry up to date.
    pub fn publish_metrics(&self) {
        self.0.upgrade().inspect(|node| telemetry::publish(node));
    }
}
