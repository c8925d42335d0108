//! What all of a node's workers share.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Instant;

use tollgate_core::Time;
use tollgate_store::{Clock, Store};

use crate::access::Access;
use crate::clients::Clients;
use crate::cluster::{Cluster, LocalNode, NodeInfo, Status, View};
use crate::config::Config;
use crate::hit_recorder::TopKeys;
use crate::saver::{SaveStats, Saver};
use crate::stats::{Counter, WorkerStats};
use crate::worker::Worker;

pub(crate) struct Shared {
    pub(crate) config: Config,
    pub(crate) access: Arc<Access>,
    /// The node's id outside a cluster, which is new at each start.
    pub(crate) standalone_id: u64,
    pub(crate) cluster: Option<Cluster>,
    pub(crate) store: Arc<Store>,
    pub(crate) clock: Arc<Clock>,
    pub(crate) saver: Option<Saver>,
    pub(crate) top_keys: Arc<TopKeys>,
    pub(crate) workers: Box<[Worker]>,
    pub(crate) clients: Clients,
    /// Memory that connections hold between turns: unfinished requests and unread replies.
    pub(crate) buffered_bytes: AtomicUsize,
    /// The part of that which is unfinished requests.
    pub(crate) input_bytes: AtomicUsize,
    /// How many connections forward commands.
    pub(crate) forwarding_count: AtomicUsize,
    pub(crate) forward_port_closed: AtomicBool,
    pub(crate) stopping: AtomicBool,
    pub(crate) started_at: Instant,
}

pub(crate) struct KeyCounts {
    /// Keys in the slots that this node serves.
    pub(crate) served: u64,
    /// Keys that it holds as a follower.
    pub(crate) replica: u64,
}

impl Shared {
    #[inline]
    pub(crate) fn is_stopping(&self) -> bool {
        self.stopping.load(SeqCst)
    }

    pub(crate) fn is_forward_port_closed(&self) -> bool {
        self.forward_port_closed.load(SeqCst)
    }

    /// The sum of one counter over all workers.
    pub(crate) fn total(&self, counter: impl Fn(&WorkerStats) -> &Counter) -> u64 {
        self.workers
            .iter()
            .map(|worker| counter(&worker.stats).get())
            .sum()
    }

    pub(crate) fn save_stats(&self) -> SaveStats {
        self.saver.as_ref().map(Saver::stats).unwrap_or_default()
    }

    pub(crate) fn cluster_status(&self) -> Option<Status> {
        let cluster = self.cluster.as_ref()?;
        Some(cluster.status.lock().clone())
    }

    /// The node's id, as clients are told it.
    pub(crate) fn id(&self) -> String {
        match self.cluster_status() {
            Some(status) => NodeInfo::id_of(status.incarnation),
            None => NodeInfo::id_of(self.standalone_id),
        }
    }

    pub(crate) fn key_counts(&self) -> KeyCounts {
        let all = self.store.stats().keys;
        let served = match self.cluster_status() {
            Some(status) => status.view.served_keys(&self.store),
            None => all,
        };
        KeyCounts {
            served,
            replica: all.saturating_sub(served),
        }
    }
}

impl LocalNode for Shared {
    fn cluster(&self) -> &Cluster {
        let cluster = self.cluster.as_ref();
        cluster.expect("only a node in a cluster has a cluster thread")
    }

    fn store(&self) -> &Store {
        &self.store
    }

    fn now(&self) -> Time {
        self.clock.now()
    }

    fn install_view(&self, view: &Arc<View>) {
        // A worker holds this lock for a whole turn, so taking it waits for any turn under way.
        for worker in &self.workers {
            worker.buffers.lock().view = Some(view.clone());
        }
    }

    fn request_snapshot(&self) {
        if let Some(saver) = &self.saver {
            // The snapshot is saved whether or not anyone awaits it.
            drop(saver.save());
        }
    }
}
