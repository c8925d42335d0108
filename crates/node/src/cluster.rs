//! A node's part in a cluster: the thread that drives the state machine with etcd, the peers and the store.

mod driver;
mod inbound;
mod link;
mod membership;
mod outbound;
mod outlet;
mod pace;
mod upkeep;
mod view;

use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{mpsc::UnboundedReceiver, mpsc::UnboundedSender, oneshot, watch};
use tokio::task::{LocalSet, spawn_local};
use tollgate_cluster::{Boot, Phase, etcd};

use self::driver::Driver;
pub(crate) use self::link::Stream;
pub(crate) use self::view::{Place, Shown, View};
use crate::Error;
use crate::shared::Shared;

/// How a node joins a cluster.
#[non_exhaustive]
pub struct ClusterConfig {
    /// How to reach etcd.
    pub etcd: etcd::Settings,
    /// Keeps clusters that share an etcd apart.
    pub name: String,
    /// The `host:port` that clients and peers are told; by default, where the node listens.
    pub advertise: Option<String>,
    /// What places the node on the ring; by default, its address.
    pub node_name: Option<String>,
    /// How many followers its slots have.
    pub replicas: u8,
}

impl ClusterConfig {
    /// The cluster `default`, with one replica.
    pub fn new(etcd: etcd::Settings) -> ClusterConfig {
        ClusterConfig {
            etcd,
            name: "default".into(),
            advertise: None,
            node_name: None,
            replicas: 1,
        }
    }
}

/// How the node stands in its cluster.
#[derive(Clone, Default)]
pub(crate) struct Status {
    pub(crate) node_name: String,
    pub(crate) boot: Boot,
    pub(crate) phase: Option<Phase>,
    pub(crate) ready: bool,
    pub(crate) etcd_up: bool,
    /// How far the slowest follower is behind.
    pub(crate) lag: Duration,
    pub(crate) longest_hold: Duration,
    pub(crate) view: Arc<View>,
}

/// What workers share with the cluster's thread.
pub(crate) struct Cluster {
    pub(crate) name: String,
    pub(crate) status: Mutex<Status>,
    /// Fires once every worker has a new view.
    pub(crate) rerouted: watch::Sender<()>,
    /// Connections that have turned out to be from peers.
    pub(crate) arrivals: UnboundedSender<(Boot, Box<dyn Stream>)>,
}

/// The cluster's thread. Dropping it ends it at once, as a crash would.
pub(crate) struct ClusterThread {
    leave: Option<oneshot::Sender<()>>,
    left: mpsc::Receiver<Result<(), Error>>,
    /// Sent to ask for a last flush; dropped to end at once.
    end: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

pub(crate) type Arrivals = UnboundedReceiver<(Boot, Box<dyn Stream>)>;

async fn enter(
    node: Arc<Shared>,
    config: ClusterConfig,
    arrivals: Arrivals,
) -> Result<Rc<Driver>, Error> {
    let driver = Driver::new(node, config)?;
    spawn_local(inbound::accept(driver.clone(), arrivals));
    spawn_local(upkeep::flush(driver.clone()));
    spawn_local(upkeep::tidy(driver.clone()));
    membership::enter(&driver).await.map(|()| driver)
}

impl ClusterThread {
    /// Returns once the node is a member.
    pub(crate) fn start(
        node: Arc<Shared>,
        config: ClusterConfig,
        arrivals: Arrivals,
    ) -> Result<ClusterThread, Error> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(Error::Thread)?;
        let ((leave, leaving), (end, ending), (report, reports)) =
            (oneshot::channel(), oneshot::channel(), mpsc::channel());
        let run = async move || {
            let driver = match enter(node, config, arrivals).await {
                Ok(driver) => driver,
                Err(error) => return drop(report.send(Err(error))),
            };
            let _ = report.send(Ok(()));
            if leaving.await.is_ok() {
                membership::leave(&driver).await;
                let _ = report.send(Ok(()));
            }
            if ending.await.is_ok() {
                membership::end(&driver).await;
            }
        };
        let thread = std::thread::Builder::new()
            .name("cluster".into())
            .spawn(move || LocalSet::new().block_on(&runtime, run()));
        let cluster = ClusterThread {
            leave: Some(leave),
            left: reports,
            end: Some(end),
            thread: Some(thread.map_err(Error::Thread)?),
        };
        cluster
            .left
            .recv()
            .expect("the cluster's thread does not panic")
            .map(|()| cluster)
    }

    /// Hands the node's slots over if it can, and returns when clients have had time to move.
    pub(crate) fn leave(&mut self) {
        self.leave
            .take()
            .into_iter()
            .for_each(|leave| _ = leave.send(()));
        let _ = self.left.recv();
    }

    /// Sends followers the last changes, and gives the node's name up.
    pub(crate) fn end(mut self) {
        self.end.take().into_iter().for_each(|end| _ = end.send(()));
    }
}

impl Drop for ClusterThread {
    fn drop(&mut self) {
        (self.leave, self.end) = (None, None);
        self.thread
            .take()
            .into_iter()
            .for_each(|thread| _ = thread.join());
    }
}
