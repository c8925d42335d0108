//! Starts and stops a node.

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tollgate_cluster::ExitReason;
use tollgate_protocol::{SLOTS, slot_of};
use tollgate_store::{Clock, Store, Sweeper};

use crate::access::{Access, AccountSources, Accounts};
use crate::cluster::{ClientPort, Cluster, ClusterConfig, ClusterThread, View};
use crate::config::Config;
use crate::connection_handle::Port;
use crate::data_dir::DataDir;
use crate::error::Error;
use crate::hit_recorder::TopKeys;
use crate::saver::{Saver, SaverThread};
use crate::shared::Shared;
use crate::worker::{Worker, WorkerBuffers, WorkerThread};
use crate::{listener, telemetry};

/// How long clients get to read their last replies when the node stops.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(3);
const DRAIN_POLL_INTERVAL: Duration = Duration::from_millis(2);

/// A running node. Dropping it ends it at once, as a crash would.
pub struct Node {
    shared: Arc<Shared>,
    accept_task: JoinHandle<()>,
    forward_port: Option<ForwardPort>,
    cluster_thread: Option<ClusterThread>,
    worker_threads: Vec<WorkerThread>,
    saver_thread: Option<SaverThread>,
    _sweeper: Sweeper,
}

struct ForwardPort {
    address: SocketAddr,
    accept_task: JoinHandle<()>,
}

impl Node {
    /// Starts a node, and returns when it is serving.
    pub fn start(mut config: Config) -> Result<Node, Error> {
        let requested_address = config.address;
        let listen_error = |error| Error::Listen(requested_address, error);
        let socket = tollgate_net::bind(requested_address).map_err(listen_error)?;
        config.address = socket.local_addr().map_err(listen_error)?;
        let forward_socket = bind_forward_port(&config)?;
        let access = Arc::new(watch_access(&config)?);

        let store = Arc::new(new_store(&config));
        let clock = Arc::new(new_clock(&config));
        let (saver, saver_thread) = load_and_start_saver(&config, &store, &clock)?.unzip();
        let sweeper = Sweeper::start(store.clone(), clock.clone()).map_err(Error::Thread)?;

        let top_keys = Arc::new(TopKeys::default());
        let (workers, worker_threads) = start_workers(&config, &top_keys).map_err(Error::Thread)?;
        // The first worker also accepts connections.
        let runtime = workers[0].runtime.clone();
        let socket = {
            let _context = runtime.enter();
            TcpListener::from_std(socket).map_err(listen_error)?
        };

        let cluster_config = config.cluster.take();
        let shared = Arc::new(Shared {
            config,
            access,
            standalone_id: fastrand::u64(..),
            cluster: cluster_config.as_ref().map(Cluster::new),
            store,
            clock,
            saver,
            top_keys,
            workers: workers.into(),
            clients: Default::default(),
            buffered_bytes: Default::default(),
            input_bytes: Default::default(),
            forwarding_count: Default::default(),
            forward_port_closed: Default::default(),
            stopping: Default::default(),
            started_at: Instant::now(),
        });
        let accept_task = runtime.spawn(listener::accept_loop(socket, Port::Main, shared.clone()));
        runtime.spawn(telemetry::log_evictions(shared.clone()));
        runtime.spawn(listener::wake_clients_when_users_change(shared.clone()));

        // This comes last, since a joining node dials its own port.
        let cluster_thread = match cluster_config {
            Some(cluster_config) => Some(join_cluster(&shared, cluster_config)?),
            None => None,
        };
        // Its clients wait in the backlog until the node has routes to forward by.
        let forward_port = forward_socket.map(|socket| open_forward_port(socket, &shared));
        Ok(Node {
            forward_port: forward_port.transpose()?,
            shared,
            accept_task,
            cluster_thread,
            worker_threads,
            saver_thread,
            _sweeper: sweeper,
        })
    }

    /// Where the node listens.
    pub fn address(&self) -> SocketAddr {
        self.shared.config.address
    }

    /// Where the forwarding port listens, if the node has one.
    pub fn forward_address(&self) -> Option<SocketAddr> {
        self.forward_port.as_ref().map(|port| port.address)
    }

    #[cfg(test)]
    pub(crate) fn shared(&self) -> &Arc<Shared> {
        &self.shared
    }

    /// A handle for health checks and metrics.
    pub fn monitor(&self) -> Monitor {
        Monitor(Arc::downgrade(&self.shared))
    }

    /// Stops cleanly. The node hands its slots over if it is in a cluster, answers what it has
    /// read, and saves a snapshot if it has a data folder.
    pub fn stop(mut self) -> Result<(), Error> {
        let exit_reason = self.cluster_thread.as_mut().map(ClusterThread::leave);
        // The main port stays open meanwhile, since forwarded commands may come back through it.
        self.close_forward_port();
        self.accept_task.abort();
        self.drain_connections();
        // No hit may be acknowledged once the last snapshot has begun.
        drop(self.worker_threads);
        if let Some(cluster_thread) = self.cluster_thread {
            cluster_thread.end();
        }
        if let Some(saver_thread) = self.saver_thread {
            saver_thread.save_and_stop()?;
        }
        if exit_reason == Some(ExitReason::NoRoom) {
            return Err(Error::NoRoom);
        }
        Ok(())
    }

    fn close_forward_port(&self) {
        let Some(port) = &self.forward_port else {
            return;
        };
        port.accept_task.abort();
        let node = &self.shared;
        node.forward_port_closed.store(true, SeqCst);
        node.clients.wake_all();
        wait_for_drain(|| node.forwarding_count.load(SeqCst));
    }

    /// Tells every connection to close, and waits until they have or the time is up.
    fn drain_connections(&self) {
        let node = &self.shared;
        node.stopping.store(true, SeqCst);
        node.clients.wake_all();
        if let Some(cluster) = &node.cluster {
            // This wakes the connections whose commands are held.
            cluster.rerouted.send_replace(());
        }
        wait_for_drain(|| node.clients.open_count());
    }
}

fn wait_for_drain(open_count: impl Fn() -> usize) {
    let deadline = Instant::now() + DRAIN_TIMEOUT;
    while open_count() > 0 && Instant::now() < deadline {
        std::thread::sleep(DRAIN_POLL_INTERVAL);
    }
}

fn bind_forward_port(config: &Config) -> Result<Option<std::net::TcpListener>, Error> {
    let Some(port) = config.forward_port else {
        return Ok(None);
    };
    let mut address = config.address;
    address.set_port(port);
    let socket = tollgate_net::bind(address).map_err(|error| Error::Listen(address, error))?;
    Ok(Some(socket))
}

fn open_forward_port(
    socket: std::net::TcpListener,
    node: &Arc<Shared>,
) -> Result<ForwardPort, Error> {
    let listen_error = |error| Error::Listen(node.config.address, error);
    let address = socket.local_addr().map_err(listen_error)?;
    let _context = node.workers[0].runtime.enter();
    let socket = TcpListener::from_std(socket).map_err(listen_error)?;
    let port = match node.cluster {
        Some(_) => Port::Forwarding,
        None => Port::Main,
    };
    Ok(ForwardPort {
        address,
        accept_task: tokio::spawn(listener::accept_loop(socket, port, node.clone())),
    })
}

fn watch_access(config: &Config) -> Result<Access, Error> {
    let has_peers = config.cluster.is_some();
    let sources = AccountSources {
        password: config.password.clone(),
        password_file: config.password_file.clone(),
        users_file: config.users_file.clone(),
        cluster_secret_file: config.cluster_secret_file.clone(),
    };
    let accounts = Accounts::watch(sources, has_peers)?;
    let tls = match &config.tls {
        Some(files) => Some(files.watch(has_peers)?),
        None => None,
    };
    Ok(Access::new(accounts, tls))
}

fn new_store(config: &Config) -> Store {
    match config.cluster {
        Some(_) => Store::with_change_log(config.max_memory, SLOTS, slot_of),
        None => Store::new(config.max_memory),
    }
}

fn new_clock(config: &Config) -> Clock {
    if config.manual_clock {
        Clock::manual()
    } else {
        Clock::system()
    }
}

/// Loads the last snapshot and starts saving new ones, if the node has a data folder.
fn load_and_start_saver(
    config: &Config,
    store: &Arc<Store>,
    clock: &Arc<Clock>,
) -> Result<Option<(Saver, SaverThread)>, Error> {
    let Some(path) = &config.data_dir else {
        return Ok(None);
    };
    let data_dir = DataDir::lock(path, store.clone(), clock.clone())?;
    data_dir.load()?;
    Saver::start(data_dir).map(Some).map_err(Error::Thread)
}

fn start_workers(
    config: &Config,
    top_keys: &Arc<TopKeys>,
) -> io::Result<(Vec<Worker>, Vec<WorkerThread>)> {
    let mut workers = Vec::new();
    let mut threads = Vec::new();
    for number in 0..config.threads.get() {
        let view = config.cluster.as_ref().map(|_| Arc::new(View::default()));
        let buffers = WorkerBuffers::new(top_keys.clone(), view, telemetry::turn_latency());
        let (worker, thread) = Worker::start(number, buffers)?;
        workers.push(worker);
        threads.push(thread);
    }
    Ok((workers, threads))
}

fn join_cluster(node: &Arc<Shared>, config: ClusterConfig) -> Result<ClusterThread, Error> {
    let port = ClientPort {
        address: node.config.address,
        access: node.access.clone(),
    };
    Ok(ClusterThread::start(node.clone(), port, config)?)
}

/// Watches a node without keeping it alive.
#[derive(Clone)]
pub struct Monitor(Weak<Shared>);

impl Monitor {
    /// Whether the node should be sent traffic.
    pub fn is_ready(&self) -> bool {
        let Some(node) = self.0.upgrade() else {
            return false;
        };
        !node.is_stopping() && node.cluster_status().is_none_or(|status| status.is_ready())
    }

    /// Brings the node's figures in the `metrics` registry up to date.
    pub fn publish_metrics(&self) {
        if let Some(node) = self.0.upgrade() {
            telemetry::publish(&node);
        }
    }
}
