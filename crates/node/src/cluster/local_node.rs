//! The boundary between the cluster's thread and the rest of the node.

use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;
use tollgate_cluster::IncarnationId;
use tollgate_cluster::wire::Version;
use tollgate_core::Time;
use tollgate_net::Stream;
use tollgate_store::Store;

use super::config::ClusterConfig;
use super::status::Status;
use super::view::View;
use crate::access::Access;

/// What the cluster's thread needs from the node that it runs in.
pub(crate) trait LocalNode: Send + Sync {
    fn cluster(&self) -> &Cluster;

    fn store(&self) -> &Store;

    /// The time on the store's clock.
    fn now(&self) -> Time;

    /// Gives every worker new routes. Once this returns, no hit may land under the old ones.
    fn install_view(&self, view: &Arc<View>);

    /// Starts a snapshot if the node has a data folder, and does not wait for it.
    fn request_snapshot(&self);
}

/// The node's port. Peers use it as clients do.
pub(crate) struct ClientPort {
    pub(crate) address: SocketAddr,
    /// Has the password and the TLS with which to dial a peer's port.
    pub(crate) access: Arc<Access>,
}

/// What a peer has asked for with `RL.PEER`.
#[derive(Clone, Copy)]
pub(crate) struct LinkRequest {
    pub(crate) peer: IncarnationId,
    pub(crate) version: Version,
}

/// A connection on which a peer has sent `RL.PEER`.
pub(super) struct IncomingLink {
    pub(super) request: LinkRequest,
    pub(super) stream: Box<dyn Stream>,
}

/// What workers share with the cluster's thread.
pub(crate) struct Cluster {
    pub(crate) name: String,
    pub(crate) status: Mutex<Status>,
    /// Fires once every worker has a new view. Held commands wait on it.
    pub(crate) rerouted: watch::Sender<()>,
    link_sender: UnboundedSender<IncomingLink>,
    link_receiver: Mutex<Option<UnboundedReceiver<IncomingLink>>>,
}

impl Cluster {
    pub(crate) fn new(config: &ClusterConfig) -> Cluster {
        let (link_sender, link_receiver) = unbounded_channel();
        Cluster {
            name: config.name.clone(),
            status: Mutex::default(),
            rerouted: watch::Sender::default(),
            link_sender,
            link_receiver: Mutex::new(Some(link_receiver)),
        }
    }

    /// Hands a peer's connection to the cluster's thread. It is closed if that thread has ended.
    pub(crate) fn accept_link(&self, request: LinkRequest, stream: Box<dyn Stream>) {
        let _ = self.link_sender.send(IncomingLink { request, stream });
    }

    pub(super) fn take_incoming_links(&self) -> UnboundedReceiver<IncomingLink> {
        let receiver = self.link_receiver.lock().take();
        receiver.expect("a node has only one cluster thread")
    }
}
