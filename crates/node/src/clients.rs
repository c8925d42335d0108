//! The list of open connections.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use dashmap::DashMap;

use crate::shared::Shared;

/// What other connections can see of one.
pub(crate) struct Client {
    pub(crate) id: u64,
    pub(crate) peer: SocketAddr,
    /// Lets a stop reach the connection, which then needs no check of its own for it to wait on.
    pub(crate) waker: OnceLock<Waker>,
}

#[derive(Default)]
pub(crate) struct Clients {
    open: DashMap<u64, Arc<Client>>,
    len: AtomicUsize,
    received: AtomicU64,
}

impl Clients {
    pub(crate) fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    /// How many there have ever been.
    pub(crate) fn received(&self) -> u64 {
        self.received.load(Relaxed)
    }

    pub(crate) fn wake_all(&self) {
        self.open.iter().for_each(|client| client.waker.get().into_iter().for_each(Waker::wake_by_ref));
    }
}

/// A connection's place in the list and on a worker, given up when dropped.
pub(crate) struct Seat {
    pub(crate) node: Arc<Shared>,
    pub(crate) client: Arc<Client>,
    pub(crate) worker: usize,
}

impl Seat {
    /// Seats a connection with the worker that has the fewest.
    pub(crate) fn take(node: Arc<Shared>, peer: SocketAddr) -> Seat {
        let id = node.clients.received.fetch_add(1, Relaxed) + 1;
        let client = Arc::new(Client { id, peer, waker: OnceLock::new() });
        node.clients.open.insert(id, client.clone());
        node.clients.len.fetch_add(1, Relaxed);
        let worker =
            (0..node.workers.len()).min_by_key(|index| node.workers[*index].connections.load(Relaxed));
        let worker = worker.unwrap_or(0);
        node.workers[worker].connections.fetch_add(1, Relaxed);
        Seat { node, client, worker }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.node.workers[self.worker].connections.fetch_sub(1, Relaxed);
        self.node.clients.open.remove(&self.client.id);
        self.node.clients.len.fetch_sub(1, Relaxed);
    }
}
