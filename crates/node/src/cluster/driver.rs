//! Feeds the state machine, and carries out what it asks.
//!
//! Every task on the cluster's thread shares the one [`Driver`]. No borrow of its cells may be held
//! across an `await`.

use std::cell::{Cell, Ref, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::MutexGuard;
use tokio::sync::Notify;
use tollgate_cluster::wire::{Control, Purpose};
use tollgate_cluster::{Action, ExitReason, IncarnationId, Member, Phase, SlotSet, StateMachine};
use tollgate_protocol::rank_nodes;

use super::dial::{PROBE, PeerDialer};
use super::etcd::{Etcd, LeaseId};
use super::local_node::LocalNode;
use super::peer_writer::PeerWriter;
use super::send_queue::SendQueue;
use super::status::Status;
use super::task::Task;
use super::view::View;

/// Starts the task that keeps a link to a peer.
type SpawnLink = fn(Rc<Driver>, Member) -> Task;

/// This node's link to one peer.
struct OutboundLink {
    _task: Task,
    state: LinkState,
}

enum LinkState {
    Up(Rc<SendQueue>),
    Down { since: Instant },
}

/// Which routes the workers have.
#[derive(Clone, Copy, PartialEq, Eq)]
struct RoutesVersion {
    incarnation: IncarnationId,
    version: u64,
}

pub(super) struct Driver {
    pub(super) node: Arc<dyn LocalNode>,
    pub(super) etcd: Etcd,
    pub(super) dialer: PeerDialer,
    /// This node as it started. The machine has its present incarnation and phase.
    pub(super) me: Member,
    pub(super) lease: Cell<Option<LeaseId>>,
    /// The task that reads each peer's link.
    pub(super) inbound: RefCell<BTreeMap<IncarnationId, Task>>,
    outbound: RefCell<BTreeMap<IncarnationId, OutboundLink>>,
    spawn_link: SpawnLink,
    machine: RefCell<StateMachine>,
    /// Fires after every input to the machine.
    updated: Notify,
    /// Every incarnation that this process has had.
    incarnations: RefCell<Vec<IncarnationId>>,
    is_leaving: Cell<bool>,
    published: Cell<Option<RoutesVersion>>,
    published_at: Cell<Instant>,
    /// When the hand-over under way began.
    holding_since: Cell<Option<Instant>>,
    started: Instant,
}

pub(super) fn new_incarnation() -> IncarnationId {
    fastrand::u64(PROBE + 1..)
}

/// The machine.
impl Driver {
    pub(super) fn new(
        node: Arc<dyn LocalNode>,
        me: Member,
        etcd: Etcd,
        dialer: PeerDialer,
        spawn_link: SpawnLink,
    ) -> Rc<Driver> {
        let now = Instant::now();
        let driver = Rc::new(Driver {
            node,
            etcd,
            dialer,
            lease: Cell::new(None),
            inbound: RefCell::default(),
            outbound: RefCell::default(),
            spawn_link,
            machine: RefCell::new(StateMachine::new(me.clone(), rank_nodes)),
            updated: Notify::new(),
            incarnations: RefCell::new(vec![me.incarnation]),
            is_leaving: Cell::new(false),
            published: Cell::new(None),
            published_at: Cell::new(now),
            holding_since: Cell::new(None),
            started: now,
            me,
        });
        driver.status().node_name = driver.me.name.clone();
        driver.publish_routes();
        driver
    }

    pub(super) fn machine(&self) -> Ref<'_, StateMachine> {
        self.machine.borrow()
    }

    pub(super) fn status(&self) -> MutexGuard<'_, Status> {
        self.node.cluster().status.lock()
    }

    /// The time on the machine's clock.
    pub(super) fn now_ms(&self) -> u64 {
        self.started.elapsed().as_millis() as u64
    }

    /// When the workers last got new routes.
    pub(super) fn routes_changed_at(&self) -> Instant {
        self.published_at.get()
    }

    /// Whether this process has had the id, now or before an eviction.
    pub(super) fn is_own_incarnation(&self, id: IncarnationId) -> bool {
        self.incarnations.borrow().contains(&id)
    }

    /// Waits for the machine's next input. The periodic tick is one, so the wait is short.
    pub(super) async fn next_update(&self) {
        self.updated.notified().await;
    }

    pub(super) async fn wait_until(&self, condition: impl Fn(&StateMachine) -> bool) {
        while !condition(&self.machine()) {
            self.next_update().await;
        }
    }

    /// Gives the machine an input and the time, and then carries out what it asks.
    pub(super) fn update<T>(self: &Rc<Self>, input: impl FnOnce(&mut StateMachine, u64) -> T) -> T {
        let result = input(&mut self.machine.borrow_mut(), self.now_ms());
        self.publish_routes();
        let is_evicted = self.machine().exit_reason() == Some(ExitReason::Evicted);
        if is_evicted && !self.is_leaving.get() {
            self.rejoin();
        }
        while let Some(action) = self.next_action() {
            self.run(action);
        }
        self.updated.notify_waiters();
        result
    }

    pub(super) fn start_leaving(self: &Rc<Self>) {
        self.is_leaving.set(true);
        self.update(|machine, _| machine.leave());
    }

    fn next_action(&self) -> Option<Action> {
        self.machine.borrow_mut().next_action()
    }

    fn run(&self, action: Action) {
        match action {
            Action::Flush => self.flush(),
            Action::Send { peer, message } => self.send(peer, Control::Message(message).encode()),
            Action::Copy { peer } => {
                if let Some(queue) = self.queue(peer) {
                    queue.start_copy();
                }
            }
            Action::Offer { peer, epoch } => {
                if let Some(queue) = self.queue(peer) {
                    queue.start_offer(epoch);
                }
            }
        }
    }

    /// Replaces the machine of an evicted node with a new incarnation's.
    fn rejoin(self: &Rc<Self>) {
        tracing::warn!("this node was given up for dead; it joins again");
        let me = Member {
            incarnation: new_incarnation(),
            phase: self.machine().rejoin_phase(),
            ..self.me.clone()
        };
        // Others have served this node's slots meanwhile, so its keys are stale. Only a snapshot
        // that it has yet to offer is kept.
        if me.phase != Phase::Restoring {
            self.node.store().clear();
        }
        self.incarnations.borrow_mut().push(me.incarnation);
        let mut machine = StateMachine::new(me, rank_nodes);
        machine.adopt(self.machine().topology().clone(), self.now_ms());
        self.machine.replace(machine);
        self.inbound.borrow_mut().clear();
        self.publish_routes();
    }

    /// Puts the machine's routes in force, if they have changed.
    fn publish_routes(self: &Rc<Self>) {
        let machine = self.machine();
        let version = RoutesVersion {
            incarnation: machine.incarnation(),
            version: machine.version(),
        };
        if self.published.get() == Some(version) {
            return;
        }
        let view = Arc::new(View::new(&machine));
        let now = Instant::now();
        self.published.set(Some(version));
        self.published_at.set(now);
        self.node.install_view(&view);
        self.node.cluster().rerouted.send_replace(());

        self.measure_hold(machine.is_handing_over(), now);
        self.report_view(&machine, view);
        self.match_links_to_peers(&machine, now);
    }

    fn measure_hold(&self, is_handing_over: bool, now: Instant) {
        let since = self.holding_since.take().unwrap_or(now);
        let mut status = self.status();
        status.longest_hold = status.longest_hold.max(now - since);
        if is_handing_over {
            self.holding_since.set(Some(since));
        }
    }

    fn report_view(&self, machine: &StateMachine, view: Arc<View>) {
        let mut status = self.status();
        if status.phase != machine.phase() || status.view.epoch != view.epoch {
            tracing::info!(
                epoch = view.epoch,
                members = view.nodes.len(),
                phase = machine.phase().map_or("outside", Phase::name),
                slots = view.served_slots().count(),
                "the cluster has changed"
            );
        }
        status.incarnation = machine.incarnation();
        status.phase = machine.phase();
        status.view = view;
    }
}

/// The outbound links.
impl Driver {
    fn match_links_to_peers(self: &Rc<Self>, machine: &StateMachine, now: Instant) {
        let is_peer = |id| machine.peers().any(|peer| peer == id);
        let mut links = self.outbound.borrow_mut();
        links.retain(|&id, _| is_peer(id));
        for member in &machine.topology().members {
            let id = member.incarnation;
            if is_peer(id) && !links.contains_key(&id) {
                let link = OutboundLink {
                    _task: (self.spawn_link)(self.clone(), member.clone()),
                    state: LinkState::Down { since: now },
                };
                links.insert(id, link);
            }
        }
    }

    pub(super) fn link_up(self: &Rc<Self>, peer: IncarnationId, queue: Rc<SendQueue>) {
        self.set_link_state(peer, LinkState::Up(queue));
        self.update(|machine, _| machine.link_up(peer));
    }

    pub(super) fn link_down(self: &Rc<Self>, peer: IncarnationId) {
        if self.is_linked(peer) {
            let since = Instant::now();
            self.set_link_state(peer, LinkState::Down { since });
        }
        self.update(|machine, _| machine.link_down(peer));
    }

    fn set_link_state(&self, peer: IncarnationId, state: LinkState) {
        if let Some(link) = self.outbound.borrow_mut().get_mut(&peer) {
            link.state = state;
        }
    }

    pub(super) fn is_linked(&self, peer: IncarnationId) -> bool {
        self.queue(peer).is_some()
    }

    /// How far a peer is behind. With no link, that is how long the link has been down.
    pub(super) fn lag(&self, peer: IncarnationId) -> Duration {
        match self.outbound.borrow().get(&peer).map(|link| &link.state) {
            Some(LinkState::Up(queue)) => queue.lag(),
            Some(LinkState::Down { since }) => since.elapsed(),
            None => Duration::ZERO,
        }
    }

    pub(super) fn has_unsent_frames(&self) -> bool {
        let links = self.outbound.borrow();
        links.values().any(|link| match &link.state {
            LinkState::Up(queue) => !queue.is_empty(),
            LinkState::Down { .. } => false,
        })
    }

    fn queue(&self, peer: IncarnationId) -> Option<Rc<SendQueue>> {
        match &self.outbound.borrow().get(&peer)?.state {
            LinkState::Up(queue) => Some(queue.clone()),
            LinkState::Down { .. } => None,
        }
    }

    /// Frames for a link that is down are dropped, since the next link starts with a full copy.
    fn send(&self, peer: IncarnationId, frames: Vec<u8>) {
        if let Some(queue) = self.queue(peer) {
            queue.push(frames);
        }
    }
}

/// The store.
impl Driver {
    /// Sends each peer the changes that it needs.
    pub(super) fn flush(&self) {
        let machine = self.machine();
        let mut changes = writer_for_changes(&machine);
        let store = self.node.store();
        store.drain_changes(self.node.now(), &mut changes);
        self.send_records(changes);
    }

    /// Sends one peer a shard's keys in some slots. The shard's pending changes go first.
    pub(super) fn send_shard(
        &self,
        peer: IncarnationId,
        shard: usize,
        slots: &SlotSet,
        purpose: Purpose,
    ) {
        let machine = self.machine();
        let mut changes = writer_for_changes(&machine);
        let mut copy = PeerWriter::new(purpose);
        copy.add_peer(peer, slots);
        let store = self.node.store();
        store.copy_shard(shard, self.node.now(), &mut changes, &mut copy);
        self.send_records(changes);
        self.send_records(copy);
    }

    fn send_records(&self, writer: PeerWriter) {
        for (peer, frames) in writer.into_frames() {
            self.send(peer, frames);
        }
    }
}

fn writer_for_changes(machine: &StateMachine) -> PeerWriter<'_> {
    let mut writer = PeerWriter::new(Purpose::Replace);
    for peer in machine.peers() {
        if let Some(slots) = machine.streamed_slots(peer) {
            writer.add_peer(peer, slots);
        }
    }
    writer
}
