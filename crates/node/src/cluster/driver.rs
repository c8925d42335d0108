//! Feeds the state machine, and carries out what it asks.

use std::cell::{Cell, Ref, RefCell};
use std::collections::BTreeMap;
use std::net::IpAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tokio::task::{AbortHandle, spawn_local};
use tollgate_cluster::etcd::Etcd;
use tollgate_cluster::wire::{Control, Purpose};
use tollgate_cluster::{Action, Boot, Fate, Machine, Member, Phase, Slots};
use tollgate_protocol::rank_nodes;

use super::link::{Dialer, split_address};
use super::outbound::{self, Queue};
use super::outlet::Outlet;
use super::{Cluster, ClusterConfig, View};
use crate::shared::Shared;
use crate::{Error, TlsFiles};

/// A task that ends when this is dropped.
pub(super) struct Task(AbortHandle);

impl Task {
    pub(super) fn spawn(task: impl Future<Output = ()> + 'static) -> Task {
        Task(spawn_local(task).abort_handle())
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

pub(super) struct Driver {
    pub(super) node: Arc<Shared>,
    pub(super) etcd: Etcd,
    pub(super) dialer: Dialer,
    /// As it was at the start: its boot may since have changed.
    pub(super) me: Member,
    pub(super) lease: Cell<Option<i64>>,
    /// Every boot that this process has had.
    pub(super) boots: RefCell<Vec<Boot>>,
    pub(super) leaving: Cell<bool>,
    /// Fires after every input to the machine.
    pub(super) changed: Notify,
    /// The machine's boot and version that workers have, and since when.
    pub(super) published: Cell<(Boot, u64, Instant)>,
    /// The queue of each link that is up.
    pub(super) queues: RefCell<BTreeMap<Boot, Rc<Queue>>>,
    pub(super) inbound: RefCell<BTreeMap<Boot, Task>>,
    outbound: RefCell<BTreeMap<Boot, (Task, Instant)>>,
    machine: RefCell<Machine>,
    holding_since: Cell<Option<Instant>>,
    started: Instant,
}

/// Never 0, which a probe gives as its peer's.
fn new_boot() -> Boot {
    fastrand::u64(1..)
}

impl Driver {
    pub(super) fn new(node: Arc<Shared>, config: ClusterConfig) -> Result<Rc<Driver>, Error> {
        let address = config
            .advertise
            .unwrap_or_else(|| node.config.address.to_string());
        let is_host = |host: &str| {
            let is_name = !host.is_empty()
                && host.len() < 256
                && host
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
            host.parse::<IpAddr>()
                .map_or(is_name, |address| !address.is_unspecified())
        };
        if !split_address(&address).is_some_and(|(host, port)| is_host(host) && port > 0) {
            return Err(Error::Advertise(address, "clients cannot dial it".into()));
        }
        let phase = if node.store.stats().keys > 0 {
            Phase::Restoring
        } else {
            Phase::Joining
        };
        let name = config.node_name.unwrap_or_else(|| address.clone());
        let me = Member {
            name,
            address,
            boot: new_boot(),
            replicas: config.replicas,
            phase,
        };
        let tls = node
            .config
            .tls
            .as_ref()
            .map(TlsFiles::connector)
            .transpose()?;
        let driver = Rc::new(Driver {
            etcd: Etcd::new(config.etcd, &config.name)?,
            dialer: Dialer {
                cluster: config.name,
                password: node.config.password.clone(),
                tls,
            },
            node,
            lease: Cell::default(),
            boots: vec![me.boot].into(),
            leaving: Cell::default(),
            changed: Notify::new(),
            published: (0, 0, Instant::now()).into(),
            queues: RefCell::default(),
            inbound: RefCell::default(),
            outbound: RefCell::default(),
            machine: Machine::new(me.clone(), rank_nodes).into(),
            holding_since: Cell::default(),
            started: Instant::now(),
            me,
        });
        driver
            .cluster()
            .status
            .lock()
            .node_name
            .clone_from(&driver.me.name);
        driver.update(|_, _| ());
        Ok(driver)
    }

    pub(super) fn cluster(&self) -> &Cluster {
        self.node
            .cluster
            .as_ref()
            .expect("only a node in a cluster has a driver")
    }

    pub(super) fn machine(&self) -> Ref<'_, Machine> {
        self.machine.borrow()
    }

    pub(super) fn now_ms(&self) -> u64 {
        self.started.elapsed().as_millis() as u64
    }

    /// Waits until something holds of the machine.
    pub(super) async fn until(&self, holds: impl Fn(&Machine) -> bool) {
        while !holds(&self.machine()) {
            self.changed.notified().await;
        }
    }

    /// Gives the machine an input, with the time, and acts on the outcome.
    pub(super) fn update<T>(self: &Rc<Self>, input: impl FnOnce(&mut Machine, u64) -> T) -> T {
        let outcome = input(&mut self.machine.borrow_mut(), self.now_ms());
        self.publish();
        if self.machine().fate() == Some(Fate::Evicted) && !self.leaving.get() {
            self.start_again();
        }
        while let Some(action) = { self.machine.borrow_mut().next_action() } {
            match action {
                Action::Flush => self.flush(),
                Action::Send(peer, message) => {
                    self.with_queue(peer, |queue| queue.push(Control::Message(message).encode()))
                }
                Action::Copy(peer) => self.with_queue(peer, Queue::start_copy),
                Action::Offer(peer, epoch) => {
                    self.with_queue(peer, |queue| queue.start_offer(epoch))
                }
            }
        }
        self.changed.notify_waiters();
        outcome
    }

    fn with_queue(&self, peer: Boot, act: impl FnOnce(&Queue)) {
        if let Some(queue) = self.queues.borrow().get(&peer) {
            act(queue);
        }
    }

    pub(super) fn note_unlinked(&self, peer: Boot) {
        self.outbound
            .borrow_mut()
            .entry(peer)
            .and_modify(|(_, since)| *since = Instant::now());
    }

    /// How long a peer that has no link has had none.
    pub(super) fn unlinked_for(&self, peer: Boot) -> Duration {
        self.outbound
            .borrow()
            .get(&peer)
            .map(|(_, since)| since.elapsed())
            .unwrap_or_default()
    }

    /// Puts the machine's routes in force, and keeps a link to each of its peers.
    fn publish(self: &Rc<Self>) {
        let (machine, (boot, version, _)) = (self.machine(), self.published.get());
        if (boot, version) == (machine.boot(), machine.version()) {
            return;
        }
        let (view, now) = (Arc::new(View::new(&machine)), Instant::now());
        self.published.set((machine.boot(), machine.version(), now));
        // A worker holds its desk for a whole turn, so after this no hit lands under the old routes.
        self.node
            .workers
            .iter()
            .for_each(|worker| worker.desk.lock().view = Some(view.clone()));
        self.cluster().rerouted.send_replace(());

        let mut status = self.cluster().status.lock();
        let held_since = self.holding_since.take();
        status.longest_hold = status
            .longest_hold
            .max(held_since.map(|since| now - since).unwrap_or_default());
        self.holding_since.set(
            held_since
                .or(Some(now))
                .filter(|_| machine.is_handing_over()),
        );
        if (status.phase, status.view.epoch) != (machine.phase(), view.epoch) {
            let (phase, slots) = (
                machine.phase().map_or("outside", Phase::name),
                view.served_slots().count(),
            );
            tracing::info!(
                epoch = view.epoch,
                members = view.nodes.len(),
                phase,
                slots,
                "the cluster has changed"
            );
        }
        (status.boot, status.phase, status.view) = (machine.boot(), machine.phase(), view);

        let mut links = self.outbound.borrow_mut();
        let is_peer = |boot: &Boot| machine.peers().any(|peer| peer == *boot);
        links.retain(|boot, _| is_peer(boot));
        self.queues.borrow_mut().retain(|boot, _| is_peer(boot));
        for peer in machine
            .topology()
            .members
            .iter()
            .filter(|member| is_peer(&member.boot))
        {
            links
                .entry(peer.boot)
                .or_insert_with(|| (Task::spawn(outbound::keep(self.clone(), peer.clone())), now));
        }
    }

    /// Others have served this node's slots meanwhile, so what it holds must go, unless that is a
    /// snapshot which it has yet to offer.
    fn start_again(self: &Rc<Self>) {
        let phase = self.machine().phase_to_return_in();
        tracing::warn!("this node was given up for dead; it joins again");
        if phase != Phase::Restoring {
            self.node.store.clear();
        }
        let mut machine = Machine::new(
            Member {
                boot: new_boot(),
                phase,
                ..self.me.clone()
            },
            rank_nodes,
        );
        machine.adopt(self.machine().topology().clone(), self.now_ms());
        self.boots.borrow_mut().push(machine.boot());
        self.machine.replace(machine);
        self.inbound.take();
        self.publish();
    }

    /// Sends each peer the changes that it needs.
    pub(super) fn flush(&self) {
        let machine = self.machine();
        let mut changes = changes_outlet(&machine);
        self.node
            .store
            .drain_changes(self.node.clock.now(), &mut changes);
        self.send(changes);
    }

    /// Sends one peer a shard's keys in some slots.
    pub(super) fn copy_shard(&self, index: usize, purpose: Purpose, peer: Boot, slots: &Slots) {
        let machine = self.machine();
        let (mut changes, mut copy) = (
            changes_outlet(&machine),
            Outlet::new(purpose, [(peer, slots)]),
        );
        self.node
            .store
            .copy_shard(index, self.node.clock.now(), &mut changes, &mut copy);
        self.send(changes);
        self.send(copy);
    }

    fn send(&self, outlet: Outlet) {
        outlet
            .into_frames()
            .into_iter()
            .for_each(|(peer, frames)| self.with_queue(peer, |queue| queue.push(frames)));
    }
}

fn changes_outlet(machine: &Machine) -> Outlet<'_> {
    Outlet::new(
        Purpose::Replace,
        machine
            .peers()
            .filter_map(|peer| Some((peer, machine.streamed(peer)?))),
    )
}
