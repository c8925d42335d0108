//! What all of a node's workers share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Instant;

use tollgate_core::Time;
use tollgate_store::{Clock, HotKeys, Store};

use crate::Config;
use crate::clients::Clients;
use crate::cluster::{Cluster, LocalNode, NodeInfo, Status, View};
use crate::data_dir::{Saver, Saves};
use crate::tally::{Count, Tally};
use crate::worker::Worker;

pub(crate) struct Shared {
    pub(crate) config: Config,
    /// A lone node's id, new at each start.
    pub(crate) lone_id: u64,
    pub(crate) cluster: Option<Cluster>,
    pub(crate) store: Arc<Store>,
    pub(crate) clock: Arc<Clock>,
    pub(crate) saver: Option<Saver>,
    pub(crate) most_hit: HotKeys,
    pub(crate) most_denied: HotKeys,
    pub(crate) workers: Box<[Worker]>,
    pub(crate) clients: Clients,
    /// Memory that connections hold between turns: unfinished requests and unread replies.
    pub(crate) buffered_bytes: AtomicUsize,
    pub(crate) stopping: AtomicBool,
    pub(crate) started: Instant,
}

impl Shared {
    /// One count, over all workers.
    pub(crate) fn total(&self, count: impl Fn(&Tally) -> &Count) -> u64 {
        self.workers
            .iter()
            .map(|worker| count(&worker.tally).get())
            .sum()
    }

    pub(crate) fn saves(&self) -> Saves {
        self.saver.as_ref().map(Saver::saves).unwrap_or_default()
    }

    pub(crate) fn mode(&self) -> &'static str {
        if self.cluster.is_some() {
            "cluster"
        } else {
            "standalone"
        }
    }

    pub(crate) fn cluster_status(&self) -> Option<Status> {
        self.cluster
            .as_ref()
            .map(|cluster| cluster.status.lock().clone())
    }

    pub(crate) fn id(&self) -> String {
        NodeInfo::id_of(
            self.cluster_status()
                .map_or(self.lone_id, |status| status.incarnation),
        )
    }

    /// The keys that this node serves, and those that it follows.
    pub(crate) fn key_counts(&self) -> (u64, u64) {
        let all = self.store.stats().keys;
        let served = self
            .cluster_status()
            .map_or(all, |status| status.view.served_keys(&self.store));
        (served, all.saturating_sub(served))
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
            worker.desk.lock().view = Some(view.clone());
        }
    }

    fn request_snapshot(&self) {
        if let Some(saver) = &self.saver {
            drop(saver.save());
        }
    }
}
