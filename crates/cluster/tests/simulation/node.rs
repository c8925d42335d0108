//! A simulated process: the real driver and a real store, on virtual time.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use tollgate_cluster::wire::Version;
use tollgate_cluster::{Driver, Host, IncarnationId, Member, Phase, StateMachine};
use tollgate_core::Time;
use tollgate_store::{Chunk, LoadMode, Store};

use crate::etcd::Session;
use crate::keys::{PLACEMENT, SLOTS};
use crate::network::Socket;

const FIRST_SHARDS: usize = 2;
const MAX_SHARDS: usize = 4;
const SPLIT_INTERVAL_MS: u64 = 700;
const ETCD_TIMEOUT_MS: u64 = 2000;

/// A node's name, which is also its address.
pub(crate) type Name = Rc<str>;

/// A store's chunks.
pub(crate) type Snapshot = Vec<Vec<u8>>;

/// What all nodes share.
#[derive(Default)]
pub(crate) struct Clock {
    pub(crate) now: Cell<u64>,
    last_serial: Cell<u64>,
}

impl Clock {
    /// The source of names, incarnation ids and values.
    pub(crate) fn next_serial(&self) -> u64 {
        self.last_serial.update(|serial| serial + 1);
        self.last_serial.get()
    }
}

pub(crate) struct Process {
    pub(crate) store: Store,
    /// As of the last routes that were installed.
    pub(crate) has_first_release_member: Cell<bool>,
    clock: Rc<Clock>,
}

impl Host for Process {
    fn store(&self) -> &Store {
        &self.store
    }

    fn store_time(&self) -> Time {
        Time::from_ms(self.now_ms())
    }

    fn now_ms(&self) -> u64 {
        self.clock.now.get()
    }

    fn new_incarnation(&self) -> IncarnationId {
        self.clock.next_serial()
    }

    /// For routes, clients ask the state machine itself, between the driver's inputs.
    fn install_routes(&self, machine: &StateMachine) {
        let released = machine.first_release_member();
        self.has_first_release_member.set(released.is_some());
    }

    fn request_snapshot(&self) {}
}

pub(crate) struct Node {
    pub(crate) name: Name,
    pub(crate) version: Version,
    pub(crate) driver: Driver,
    pub(crate) host: Rc<Process>,
    pub(crate) outbound: BTreeMap<IncarnationId, Socket>,
    pub(crate) inbound: BTreeMap<IncarnationId, Socket>,
    pub(crate) session: Session,
    pub(crate) frozen_until: u64,
    pub(crate) cut_from_etcd_until: u64,
    pub(crate) is_leaving: bool,
    /// How long its present hand-over has taken.
    pub(crate) held_ms: u64,
    /// When the node last renewed a lease that its name was under.
    pub(crate) last_renewal: u64,
}

impl Node {
    pub(crate) fn start(
        name: Name,
        replicas: u8,
        max_bytes: usize,
        version: Version,
        snapshot: &Snapshot,
        clock: Rc<Clock>,
    ) -> Node {
        let store = Store::repeatable(max_bytes, FIRST_SHARDS, SLOTS as u16, PLACEMENT.slot_of);
        let host = Rc::new(Process {
            store,
            has_first_release_member: Cell::new(false),
            clock,
        });
        for bytes in snapshot {
            let chunk = Chunk::parse(bytes).unwrap();
            let now = host.store_time();
            let loaded = host.store.load(chunk, now, LoadMode::Replace, |_| true);
            loaded.unwrap();
        }
        let me = Member {
            name: name.to_string(),
            address: name.to_string(),
            incarnation: host.new_incarnation(),
            replicas,
            phase: Phase::Joining,
        };
        Node {
            name,
            version,
            driver: Driver::new(me, PLACEMENT, host.clone()),
            host,
            outbound: BTreeMap::new(),
            inbound: BTreeMap::new(),
            session: Session::default(),
            frozen_until: 0,
            cut_from_etcd_until: 0,
            is_leaving: false,
            held_ms: 0,
            last_renewal: 0,
        }
    }

    pub(crate) fn machine(&self) -> &StateMachine {
        self.driver.machine()
    }

    pub(crate) fn id(&self) -> IncarnationId {
        self.machine().incarnation()
    }

    pub(crate) fn describe(&self) -> String {
        let machine = self.machine();
        let health = self.driver.health();
        let store = &self.host.store;
        let served: Vec<usize> = (0..SLOTS).filter(|&slot| machine.serves(slot)).collect();
        format!(
            "{} #{} epoch {} {:?}, ready {}, {}% full, evicted {}, stranded {}, unreplicated {}, serves {served:?}",
            self.name,
            self.id(),
            machine.topology().epoch,
            machine.phase(),
            health.is_ready,
            store.bytes() * 100 / store.max_bytes(),
            store.stats().evicted,
            health.stranded_keys,
            health.unreplicated_slots,
        )
    }

    pub(crate) fn leave(&mut self) {
        self.is_leaving = true;
        self.driver.leave(ETCD_TIMEOUT_MS);
    }

    /// Does what the sweeper would in a store that grows, whatever the node is in the middle of.
    pub(crate) fn add_shard_if_due(&self, now: u64) {
        let store = &self.host.store;
        if now.is_multiple_of(SPLIT_INTERVAL_MS) && store.shard_count() < MAX_SHARDS {
            store.add_shard();
        }
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        let mut chunks = vec![Vec::new(); self.host.store.shard_count()];
        for (shard, chunk) in chunks.iter_mut().enumerate() {
            let now = self.host.store_time();
            self.host.store.save_shard(shard, now, chunk);
        }
        chunks
    }
}
