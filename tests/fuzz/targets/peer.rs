//! A node takes or refuses any frames from its peers, in any order, and never panics.
//!
//! The input is a run of frames. Each starts with a byte for its sender and a byte for its length.

#![no_main]

use std::cell::Cell;
use std::rc::Rc;

use tollgate_cluster::wire::{Control, Frame, Version};
use tollgate_cluster::{
    Driver, EtcdWrite, Host, IncarnationId, Leases, Member, Phase, Placement, Receipt,
    StateMachine, Topology,
};
use tollgate_core::Time;
use tollgate_store::Store;

const SLOTS: u16 = 4;
const STORE_BYTES: usize = 1 << 17;
const ME: IncarnationId = 1;
const MEMBERS: [IncarnationId; 3] = [ME, 2, 3];
const PLACEMENT: Placement = Placement {
    slot_count: SLOTS,
    slot_of: |key| key.len() as u16 % SLOTS,
    rank_nodes,
};

/// The bits of the sender's byte that say which peer it is.
const PEER_BITS: u8 = 0b011;
/// The bit of the sender's byte that makes a new link speak version 1.
const OLD_VERSION_BIT: u8 = 0b100;

fn rank_nodes(names: &[&str], depth: usize) -> Vec<u16> {
    let mut ranks = Vec::new();
    for slot in 0..usize::from(SLOTS) {
        for rank in 0..depth {
            ranks.push(((slot + rank) % names.len()) as u16);
        }
    }
    ranks
}

fn member(incarnation: IncarnationId) -> Member {
    Member {
        name: incarnation.to_string(),
        address: incarnation.to_string(),
        incarnation,
        replicas: 2,
        phase: Phase::Active,
    }
}

struct Process {
    store: Store,
    now_ms: Cell<u64>,
}

impl Host for Process {
    fn store(&self) -> &Store {
        &self.store
    }

    fn store_time(&self) -> Time {
        Time(self.now_ms())
    }

    fn now_ms(&self) -> u64 {
        self.now_ms.get()
    }

    fn new_incarnation(&self) -> IncarnationId {
        100 + self.now_ms()
    }

    fn install_routes(&self, machine: &StateMachine) {
        for slot in 0..SLOTS {
            machine.route(slot.into());
        }
    }

    fn request_snapshot(&self) {}
}

/// Gives a frame to the link that would carry it. A frame that breaks its link gets a new one.
fn deliver(driver: &mut Driver, sender: u8, frame: &[u8]) {
    let peer = IncarnationId::from(sender & PEER_BITS);
    let version = if sender & OLD_VERSION_BIT == 0 {
        Version::V2
    } else {
        Version::V1
    };
    if let Some(Frame::Control(Control::Reply(_))) = Frame::parse(frame) {
        if driver.receive_reply(peer, frame).is_err() {
            driver.link_up(peer, version);
        }
        return;
    }
    let mut receipt = driver.receive(peer, frame);
    while receipt == Ok(Receipt::Busy) {
        receipt = driver.receive(peer, frame);
    }
    if receipt.is_err() {
        driver.link_down(peer);
        driver.dial_refused(peer);
        driver.accept_link(peer, version);
    }
}

/// Does what the server's tasks would.
fn do_due_work(driver: &mut Driver) {
    driver.tick();
    driver.continue_purge();
    for peer in MEMBERS {
        driver.continue_transfer(peer);
        while driver.next_frames(peer).is_some() {}
    }
    let mut topology = driver.machine().topology().clone();
    if let Some(EtcdWrite::Topology(next)) = driver.etcd_write() {
        topology = next;
    }
    // The peers have no leases, so they are evicted once they fall silent.
    let leases = Leases::from([(ME.to_string(), driver.machine().incarnation())]);
    driver.etcd_changed(topology, leases);
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let host = Rc::new(Process {
        store: Store::with_change_log(STORE_BYTES, SLOTS, PLACEMENT.slot_of),
        now_ms: Cell::new(0),
    });
    let mut driver = Driver::new(member(ME), PLACEMENT, host.clone());
    driver.adopt(Topology {
        epoch: 1,
        members: MEMBERS.map(member).into(),
    });

    let mut unread = input;
    while let [sender, length, rest @ ..] = unread {
        let (frame, after) = rest.split_at(rest.len().min(usize::from(*length)));
        host.now_ms.update(|now| now + u64::from(*sender));
        deliver(&mut driver, *sender, frame);
        do_due_work(&mut driver);
        unread = after;
    }
    let store = &host.store;
    let counted: u64 = (0..SLOTS).map(|slot| store.keys_in_slot(slot.into())).sum();
    assert_eq!(counted, store.stats().keys);
    store.sweep(Time(u64::MAX / 2));
    assert_eq!(store.bytes(), 0);
});
