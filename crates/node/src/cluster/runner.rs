//! What the tasks of the cluster's thread share: the driver, and the means to wake each other.
//!
//! No borrow of the driver may be held across an `await`.

use std::cell::{Cell, Ref, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use parking_lot::MutexGuard;
use tokio::sync::Notify;
use tollgate_cluster::{Driver, IncarnationId, Member, Placement};
use tollgate_protocol::{SLOTS, rank_nodes, slot_of};

use super::dial::PeerDialer;
use super::etcd::{Etcd, LeaseId};
use super::host::NodeHost;
use super::local_node::LocalNode;
use super::status::Status;
use super::task::Task;

const PLACEMENT: Placement = Placement {
    slot_count: SLOTS,
    slot_of,
    rank_nodes,
};

/// Starts the task that keeps a link to a peer.
type SpawnLink = fn(Rc<Runner>, Member) -> Task;

pub(super) struct Runner {
    pub(super) host: Rc<NodeHost>,
    pub(super) etcd: Etcd,
    pub(super) dialer: PeerDialer,
    /// This node as it started. The driver has its present incarnation and phase.
    pub(super) me: Member,
    pub(super) lease: Cell<Option<LeaseId>>,
    driver: RefCell<Driver>,
    /// Fires when the driver may have work for a task.
    updated: Notify,
    /// The task that keeps the link to each peer.
    links: RefCell<BTreeMap<IncarnationId, Task>>,
    spawn_link: SpawnLink,
}

impl Runner {
    pub(super) fn new(
        node: Arc<dyn LocalNode>,
        me: Member,
        etcd: Etcd,
        dialer: PeerDialer,
        spawn_link: SpawnLink,
    ) -> Rc<Runner> {
        let host = Rc::new(NodeHost::new(node));
        host.status().node_name = me.name.clone();
        Rc::new(Runner {
            driver: RefCell::new(Driver::new(me.clone(), PLACEMENT, host.clone())),
            host,
            etcd,
            dialer,
            me,
            lease: Cell::new(None),
            updated: Notify::new(),
            links: RefCell::default(),
            spawn_link,
        })
    }

    pub(super) fn driver(&self) -> Ref<'_, Driver> {
        self.driver.borrow()
    }

    pub(super) fn status(&self) -> MutexGuard<'_, Status> {
        self.host.status()
    }

    /// Gives the driver an input, and wakes the tasks that may now have work.
    pub(super) fn update<T>(self: &Rc<Self>, input: impl FnOnce(&mut Driver) -> T) -> T {
        let generation = self.driver().generation();
        let result = input(&mut self.driver.borrow_mut());
        if self.driver().generation() != generation {
            self.match_links_to_peers();
            self.updated.notify_waiters();
        }
        result
    }

    /// The periodic tick is an update, so the wait is short.
    pub(super) async fn next_update(&self) {
        self.updated.notified().await;
    }

    pub(super) async fn wait_until(&self, condition: impl Fn(&Driver) -> bool) {
        while !condition(&self.driver()) {
            self.next_update().await;
        }
    }

    fn match_links_to_peers(self: &Rc<Self>) {
        let driver = self.driver();
        let machine = driver.machine();
        let mut links = self.links.borrow_mut();
        if links.keys().copied().eq(machine.peer_ids()) {
            return;
        }
        let is_peer = |id| machine.peer_ids().any(|peer| peer == id);
        links.retain(|&id, _| is_peer(id));
        for member in &machine.topology().members {
            if is_peer(member.incarnation) {
                let spawn = || (self.spawn_link)(self.clone(), member.clone());
                links.entry(member.incarnation).or_insert_with(spawn);
            }
        }
    }
}
