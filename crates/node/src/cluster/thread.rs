//! Starts and stops the cluster's thread.

use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::{LocalSet, spawn_local};
use tollgate_cluster::ExitReason;

use super::config::ClusterConfig;
use super::dial::PeerDialer;
use super::error::JoinError;
use super::etcd::Etcd;
use super::local_node::{ClientPort, LocalNode};
use super::runner::Runner;
use super::task::Task;
use super::{background, inbound, join, leave, outbound};

enum Request {
    Leave { done: mpsc::Sender<ExitReason> },
    End,
}

/// The cluster's thread. Dropping it ends it at once, as a crash would.
pub(crate) struct ClusterThread {
    /// The thread ends when this closes, so it must be dropped before `_thread`.
    requests: UnboundedSender<Request>,
    _thread: JoinOnDrop,
}

struct JoinOnDrop(Option<JoinHandle<()>>);

impl Drop for JoinOnDrop {
    fn drop(&mut self) {
        if let Some(thread) = self.0.take() {
            let _ = thread.join();
        }
    }
}

impl ClusterThread {
    /// Returns once the node has joined.
    pub(crate) fn start(
        node: Arc<dyn LocalNode>,
        port: ClientPort,
        config: ClusterConfig,
    ) -> Result<ClusterThread, JoinError> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(JoinError::Thread)?;
        let (request_sender, requests) = unbounded_channel();
        let (report_join, join_result) = mpsc::channel();
        let run = async move || match start_runner(node, port, config).await {
            Ok(runner) => {
                let _ = report_join.send(Ok(()));
                serve_requests(&runner, requests).await;
            }
            Err(error) => {
                let _ = report_join.send(Err(error));
            }
        };
        let thread = std::thread::Builder::new()
            .name("cluster".into())
            .spawn(move || LocalSet::new().block_on(&runtime, run()))
            .map_err(JoinError::Thread)?;
        let cluster = ClusterThread {
            requests: request_sender,
            _thread: JoinOnDrop(Some(thread)),
        };
        join_result
            .recv()
            .expect("the cluster's thread does not panic")?;
        Ok(cluster)
    }

    /// Hands the node's slots over if it can, and returns when clients have had time to move.
    pub(crate) fn leave(&mut self) -> ExitReason {
        let (done, has_left) = mpsc::channel();
        let _ = self.requests.send(Request::Leave { done });
        has_left.recv().unwrap_or(ExitReason::TimedOut)
    }

    /// Sends followers the last changes, gives the node's name up, and waits for the thread to end.
    pub(crate) fn end(self) {
        let _ = self.requests.send(Request::End);
    }
}

async fn start_runner(
    node: Arc<dyn LocalNode>,
    port: ClientPort,
    config: ClusterConfig,
) -> Result<Rc<Runner>, JoinError> {
    let incoming_links = node.cluster().take_incoming_links();
    let me = join::describe_self(&config, port.address)?;
    let etcd = Etcd::new(config.etcd, &config.name)?;
    let dialer = PeerDialer::new(config.name, port.access);
    let runner = Runner::new(node, me, etcd, dialer, |runner, peer| {
        Task::spawn(outbound::maintain_link(runner, peer))
    });
    spawn_local(inbound::accept_links(runner.clone(), incoming_links));
    spawn_local(background::purge_when_due(runner.clone()));
    spawn_local(background::tick_periodically(runner.clone()));
    join::join(&runner).await?;
    Ok(runner)
}

async fn serve_requests(runner: &Rc<Runner>, mut requests: UnboundedReceiver<Request>) {
    while let Some(request) = requests.recv().await {
        match request {
            Request::Leave { done } => {
                let _ = done.send(leave::leave(runner).await);
            }
            Request::End => leave::end(runner).await,
        }
    }
}
