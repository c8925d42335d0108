//! The list of open connections.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::time::Instant;

use dashmap::DashMap;
use parking_lot::Mutex;

use crate::shared::Shared;
use crate::tally::Tally;

/// What a client has said of itself.
#[derive(Default)]
pub(crate) struct Labels {
    pub(crate) name: String,
    pub(crate) library: String,
    pub(crate) library_version: String,
}

/// What other connections can see of one.
pub(crate) struct Client {
    pub(crate) id: u64,
    pub(crate) peer: SocketAddr,
    pub(crate) local: SocketAddr,
    pub(crate) since: Instant,
    pub(crate) labels: Mutex<Labels>,
    /// A stop wakes the connection by this, which is cheaper than a signal that every turn must poll.
    pub(crate) waker: OnceLock<Waker>,
}

#[derive(Default)]
pub(crate) struct Clients {
    open: DashMap<u64, Arc<Client>>,
    len: AtomicUsize,
    received: AtomicU64,
    pub(crate) rejected: AtomicU64,
}

impl Clients {
    pub(crate) fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    /// How many there have ever been.
    pub(crate) fn received(&self) -> u64 {
        self.received.load(Relaxed)
    }

    /// The open connections, oldest first.
    pub(crate) fn list(&self) -> Vec<Arc<Client>> {
        let mut clients: Vec<_> = self.open.iter().map(|client| client.clone()).collect();
        clients.sort_unstable_by_key(|client| client.id);
        clients
    }

    pub(crate) fn wake_all(&self) {
        self.open
            .iter()
            .for_each(|client| client.waker.get().into_iter().for_each(Waker::wake_by_ref));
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
    pub(crate) fn take(node: Arc<Shared>, peer: SocketAddr, local: SocketAddr) -> Seat {
        let id = node.clients.received.fetch_add(1, Relaxed) + 1;
        let client = Arc::new(Client {
            id,
            peer,
            local,
            since: Instant::now(),
            labels: Mutex::default(),
            waker: OnceLock::new(),
        });
        node.clients.open.insert(id, client.clone());
        node.clients.len.fetch_add(1, Relaxed);
        let worker = (0..node.workers.len())
            .min_by_key(|index| node.workers[*index].connections.load(Relaxed));
        let worker = worker.unwrap_or(0);
        node.workers[worker].connections.fetch_add(1, Relaxed);
        Seat {
            node,
            client,
            worker,
        }
    }

    #[inline]
    pub(crate) fn tally(&self) -> &Tally {
        &self.node.workers[self.worker].tally
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.node.workers[self.worker]
            .connections
            .fetch_sub(1, Relaxed);
        self.node.clients.open.remove(&self.client.id);
        self.node.clients.len.fetch_sub(1, Relaxed);
    }
}
