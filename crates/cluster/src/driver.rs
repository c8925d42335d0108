//! Feeds the state machine, and carries out what it asks on the store and the links.
//!
//! The driver has no I/O and no clock. Its caller gives it what etcd and the peers send, and writes
//! out the frames that it queues. A node has two links with each peer: see `sending` for the one
//! that it dials, and `receiving` for the other.

mod cleanup;
mod copy_intake;
mod departure;
mod etcd;
mod fault;
mod health;
mod heartbeats;
mod host;
mod inbound;
mod inventory;
mod obstacles;
mod offer_intake;
mod outbound;
mod peer_writer;
mod receiving;
mod room;
mod send_queue;
mod sending;
mod stale_keys;
mod transfers;

use std::collections::BTreeMap;
use std::rc::Rc;

use self::cleanup::Cleanup;
use self::departure::Departure;
pub use self::etcd::EtcdWrite;
use self::etcd::SeenInEtcd;
pub use self::fault::LinkFault;
pub use self::health::Health;
use self::health::Lags;
pub use self::host::Host;
use self::inbound::Inbound;
use self::obstacles::Obstacles;
use self::outbound::Outbound;
pub use self::receiving::Receipt;
use crate::failure_detector::Leases;
use crate::layout::Placement;
use crate::lifecycle::ExitReason;
use crate::machine::StateMachine;
use crate::slot_set::SlotSet;
use crate::topology::{IncarnationId, Member, Topology};

/// How often to call [`Driver::tick`]. Changes coalesce for this long before they are sent, so this
/// is most of what a crash loses, and it sets the size of the last flush of a hand-over.
pub const TICK_INTERVAL_MS: u64 = 20;

/// One node's part in the cluster, with its store.
pub struct Driver {
    host: Rc<dyn Host>,
    placement: Placement,
    machine: StateMachine,
    /// Every incarnation that this process has had.
    incarnations: Vec<IncarnationId>,
    /// The revision of the routes that were last installed.
    installed_revision: u64,
    /// The machine's first-release member when the host was last told.
    first_release_member: Option<IncarnationId>,
    /// `None` while etcd is unreachable.
    etcd: Option<SeenInEtcd>,
    outbound: BTreeMap<IncarnationId, Outbound>,
    inbound: BTreeMap<IncarnationId, Inbound>,
    lags: Lags,
    obstacles: Obstacles,
    cleanup: Cleanup,
    departure: Option<Departure>,
    generation: u64,
}

impl Driver {
    /// A node that is not yet a member. If its store has keys, it will offer them to their owners.
    pub fn new(me: Member, placement: Placement, host: Rc<dyn Host>) -> Driver {
        let mut restored = SlotSet::with_capacity(placement.slot_count.into());
        for slot in 0..restored.len() {
            restored.set(slot, host.store().keys_in_slot(slot) > 0);
        }
        let machine = StateMachine::new(me, placement.rank_nodes, &restored);
        host.install_routes(&machine);
        Driver {
            host,
            placement,
            incarnations: vec![machine.incarnation()],
            installed_revision: machine.routes_revision(),
            first_release_member: None,
            machine,
            etcd: None,
            outbound: BTreeMap::new(),
            inbound: BTreeMap::new(),
            lags: Lags::default(),
            obstacles: Obstacles::default(),
            cleanup: Cleanup::default(),
            departure: None,
            generation: 0,
        }
    }

    /// The node's membership and routes.
    pub fn machine(&self) -> &StateMachine {
        &self.machine
    }

    /// A number that changes with every input that may have made work: frames to send, a write to
    /// etcd, or new peers. Records and heartbeats make none.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// How the node's replication is doing.
    pub fn health(&self) -> Health {
        let now_ms = self.host.now_ms();
        let lag_ms = self.lags.longest_ms(&self.machine, &self.outbound, now_ms);
        Health::new(&self.machine, self.host.store(), lag_ms)
    }

    /// Sends the changes since the last tick, and checks the timers. Gives the health that it found.
    pub fn tick(&mut self) -> Health {
        self.flush();
        self.run_machine();

        let now_ms = self.host.now_ms();
        self.machine.contacts.tick(now_ms);
        self.lags.update(&self.machine, now_ms);
        let health = self.health();
        self.obstacles.check(&mut self.machine, health, now_ms);
        self.cleanup.start_if_due(&self.machine, &*self.host);
        if let Some(departure) = &mut self.departure {
            departure.check(&self.machine, self.etcd.is_some(), now_ms);
        }
        health
    }

    /// Whether [`Driver::continue_purge`] has work.
    pub fn is_purging(&self) -> bool {
        self.cleanup.is_purging()
    }

    /// Drops the keys that the node no longer needs from one more shard.
    pub fn continue_purge(&mut self) {
        self.cleanup
            .continue_purge(&self.machine, self.host.store());
    }

    /// Starts to hand the node's slots over. [`Driver::exit_reason`] says when it may stop. It gives
    /// up if etcd is unreachable for `etcd_timeout_ms`.
    pub fn leave(&mut self, etcd_timeout_ms: u64) {
        let departure = Departure::new(etcd_timeout_ms, self.host.now_ms());
        self.departure.get_or_insert(departure);
        self.machine.leave();
        self.run_machine();
    }

    /// How the leave has ended, once it has.
    pub fn exit_reason(&self) -> Option<ExitReason> {
        self.departure.as_ref()?.exit_reason(&self.machine)
    }

    /// This follows every input to the machine. The routes must be in force before the actions run.
    fn run_machine(&mut self) {
        let now_ms = self.host.now_ms();
        self.generation += 1;
        if self.machine.exit_reason().is_some() && self.departure.is_none() {
            self.rejoin(now_ms);
        }
        self.machine.advance(now_ms);
        let has_first_release_changed = self.note_first_release_member();
        if self.installed_revision != self.machine.routes_revision() {
            self.install_routes(now_ms);
        } else if has_first_release_changed {
            // No slot has moved, so only the host needs to know.
            self.host.install_routes(&self.machine);
        }
        for (peer, action) in self.machine.take_actions() {
            self.run_action(peer, action);
        }
    }

    /// Returns whether the machine's first-release member has changed.
    fn note_first_release_member(&mut self) -> bool {
        let member = self.machine.first_release_member();
        let id = member.map(|member| member.incarnation);
        if id == self.first_release_member {
            return false;
        }
        self.first_release_member = id;
        match member {
            Some(member) => tracing::warn!(
                member = member.name,
                "a member runs the first release; what it cannot hold is refused until it has gone"
            ),
            None => tracing::info!("no member is known to run the first release any more"),
        }
        true
    }

    fn rejoin(&mut self, now_ms: u64) {
        tracing::warn!("this node was given up for dead; it offers its keys back, and joins again");
        let incarnation = self.host.new_incarnation();
        self.incarnations.push(incarnation);
        self.machine.rejoin(incarnation, now_ms);
        self.inbound.clear();
    }

    fn install_routes(&mut self, now_ms: u64) {
        let machine = &self.machine;
        self.host.install_routes(machine);
        self.installed_revision = machine.routes_revision();
        self.cleanup.schedule(now_ms);
        self.outbound
            .retain(|&peer, _| machine.peers().link(peer).is_some());
        for link in self.inbound.values_mut() {
            link.follow_routes(machine);
        }
    }
}

/// etcd.
impl Driver {
    /// Takes a topology before the node has a lease, so that it can redirect clients meanwhile.
    pub fn adopt(&mut self, topology: Topology) {
        self.machine.adopt(topology, self.host.now_ms());
        self.run_machine();
    }

    /// Takes what etcd holds. Every change must be given, in order.
    pub fn etcd_changed(&mut self, topology: Topology, leases: Leases) {
        let was_waiting = self.must_wait_for_name();
        let name = &self.machine.me().name;
        let seen = SeenInEtcd::new(topology.epoch, &leases, name, &self.incarnations);
        self.etcd = Some(seen);
        self.adopt(topology);
        self.machine.set_leases(leases, self.host.now_ms());
        if self.must_wait_for_name() && !was_waiting {
            tracing::error!(
                name = self.machine.me().name,
                "another node has taken this node's name; this one waits for it"
            );
        }
    }

    fn must_wait_for_name(&self) -> bool {
        let seen = self.etcd.as_ref();
        seen.is_some_and(|seen| seen.must_wait_for_name(&self.machine))
    }

    /// etcd has renewed the node's lease, on a request that was made at this time.
    pub fn lease_renewed(&mut self, requested_at_ms: u64) {
        self.machine.lease_renewed(requested_at_ms);
    }

    /// etcd is unreachable. The driver writes nothing until it is told what etcd holds again.
    pub fn etcd_lost(&mut self) {
        self.etcd = None;
        self.machine.etcd_lost();
    }

    /// The write that the node wants now. A write that loses a race is no error.
    pub fn etcd_write(&self) -> Option<EtcdWrite> {
        // A node that has left must not take its name back when it revokes its lease.
        if self.exit_reason().is_some() {
            return None;
        }
        let seen = self.etcd.as_ref()?;
        seen.next_write(&self.machine, self.host.now_ms())
    }
}
