//! Ties a connection to its node and its worker.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::clients::Client;
use crate::shared::Shared;
use crate::worker::Worker;

/// How a connection treats a command on another node's key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Port {
    /// It redirects the client. Both ports of a lone node are of this kind.
    Main,
    Forwarding,
}

/// A connection's entry in the list of clients and in a worker's count. Dropping it removes both.
pub(crate) struct ConnectionHandle {
    pub(crate) node: Arc<Shared>,
    pub(crate) client: Arc<Client>,
    pub(crate) port: Port,
    pub(crate) worker_index: usize,
}

impl ConnectionHandle {
    /// Lists a new connection, and assigns it to the worker that has the fewest.
    pub(crate) fn register(
        node: Arc<Shared>,
        port: Port,
        peer_address: SocketAddr,
        local_address: SocketAddr,
    ) -> ConnectionHandle {
        let client = node.clients.add(peer_address, local_address);
        let (worker_index, worker) = node
            .workers
            .iter()
            .enumerate()
            .min_by_key(|(_, worker)| worker.connection_count.load(Relaxed))
            .expect("a node has a worker");
        worker.connection_count.fetch_add(1, Relaxed);
        if port == Port::Forwarding {
            node.forwarding_count.fetch_add(1, Relaxed);
        }
        ConnectionHandle {
            node,
            client,
            port,
            worker_index,
        }
    }

    #[inline]
    pub(crate) fn worker(&self) -> &Worker {
        &self.node.workers[self.worker_index]
    }
}

impl Drop for ConnectionHandle {
    fn drop(&mut self) {
        self.worker().connection_count.fetch_sub(1, Relaxed);
        if self.port == Port::Forwarding {
            self.node.forwarding_count.fetch_sub(1, Relaxed);
        }
        self.node.clients.remove(&self.client);
    }
}
