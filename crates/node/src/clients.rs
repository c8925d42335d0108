//! The list of open connections.

use std::net::SocketAddr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::time::Instant;

use dashmap::DashMap;
use parking_lot::Mutex;

/// What a client has set with `AUTH`, `CLIENT SETNAME` and `CLIENT SETINFO`.
#[derive(Default)]
pub(crate) struct Labels {
    /// The name that it has logged in with, if any.
    pub(crate) user: Option<String>,
    pub(crate) name: String,
    pub(crate) library: String,
    pub(crate) library_version: String,
}

/// The part of a connection that other threads can see.
pub(crate) struct Client {
    pub(crate) id: u64,
    pub(crate) peer_address: SocketAddr,
    pub(crate) local_address: SocketAddr,
    pub(crate) connected_at: Instant,
    pub(crate) labels: Mutex<Labels>,
    /// Wakes the connection when the node stops or its users change.
    pub(crate) waker: OnceLock<Waker>,
}

#[derive(Default)]
pub(crate) struct Clients {
    open: DashMap<u64, Arc<Client>>,
    /// The size of `open`, which the map could give only by locking every shard.
    open_count: AtomicUsize,
    accepted_count: AtomicU64,
    rejected_count: AtomicU64,
}

impl Clients {
    pub(crate) fn add(&self, peer_address: SocketAddr, local_address: SocketAddr) -> Arc<Client> {
        let id = self.accepted_count.fetch_add(1, Relaxed) + 1;
        let client = Arc::new(Client {
            id,
            peer_address,
            local_address,
            connected_at: Instant::now(),
            labels: Mutex::default(),
            waker: OnceLock::new(),
        });
        self.open.insert(id, client.clone());
        self.open_count.fetch_add(1, Relaxed);
        client
    }

    pub(crate) fn remove(&self, client: &Client) {
        self.open.remove(&client.id);
        self.open_count.fetch_sub(1, Relaxed);
    }

    pub(crate) fn record_rejection(&self) {
        self.rejected_count.fetch_add(1, Relaxed);
    }

    pub(crate) fn open_count(&self) -> usize {
        self.open_count.load(Relaxed)
    }

    pub(crate) fn accepted_count(&self) -> u64 {
        self.accepted_count.load(Relaxed)
    }

    pub(crate) fn rejected_count(&self) -> u64 {
        self.rejected_count.load(Relaxed)
    }

    /// The open connections, oldest first.
    pub(crate) fn list(&self) -> Vec<Arc<Client>> {
        let mut clients: Vec<_> = self.open.iter().map(|client| client.clone()).collect();
        clients.sort_unstable_by_key(|client| client.id);
        clients
    }

    pub(crate) fn wake_all(&self) {
        for client in &self.open {
            if let Some(waker) = client.waker.get() {
                waker.wake_by_ref();
            }
        }
    }
}
