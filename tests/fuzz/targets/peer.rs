//! A node takes or refuses any frames from its peers, in any order, and never panics.
//!
//! The input is a run of frames. Each starts with a byte for its sender and a byte for its length.

#![no_main]

use tollgate_cluster::wire::{Control, Frame, Purpose};
use tollgate_cluster::{Action, IncarnationId, Leases, Member, Phase, StateMachine};
use tollgate_core::Time;
use tollgate_store::{ChangeFormat, Chunk, LoadMode, Sink, Store};

const SLOTS: usize = 4;
const STORE_BYTES: usize = 1 << 18;
const NAME: &str = "a";
const INCARNATION: IncarnationId = 1;

/// The bits of the sender's byte that say which peer it is.
const PEER_BITS: u8 = 0b011;
/// The bit of the sender's byte that makes an echo break a link, and not make one.
const LINK_DOWN_BIT: u8 = 0b100;

fn rank_nodes(names: &[&str], depth: usize) -> Vec<u16> {
    let mut ranks = Vec::new();
    for slot in 0..SLOTS {
        for rank in 0..depth {
            ranks.push(((slot + rank) % names.len()) as u16);
        }
    }
    ranks
}

/// A follower, which must accept whatever its owner sends.
struct Follower(Store);

impl Sink for Follower {
    fn wants(&self, _: u16) -> bool {
        true
    }

    fn format(&self, _: u16) -> ChangeFormat {
        ChangeFormat::V2
    }

    fn push(&mut self, _: u16, at: Time, saved: &[u8]) {
        let mut bytes = Vec::new();
        Chunk::begin(at, &mut bytes);
        bytes.extend_from_slice(saved);
        let chunk = Chunk::parse(&bytes).unwrap();
        self.0.load(chunk, at, LoadMode::Replace, |_| true).unwrap();
    }
}

struct Node {
    machine: StateMachine,
    store: Store,
    follower: Follower,
    now: u64,
}

impl Node {
    fn new() -> Node {
        let me = Member {
            name: NAME.into(),
            address: NAME.into(),
            incarnation: INCARNATION,
            replicas: 1,
            phase: Phase::Joining,
        };
        Node {
            machine: StateMachine::new(me, rank_nodes),
            store: Store::with_change_log(STORE_BYTES, 1, |_| 0),
            follower: Follower(Store::new(STORE_BYTES)),
            now: 0,
        }
    }

    /// Echoes and malformed frames stand for the inputs that come from the driver.
    fn receive(&mut self, sender: u8, frame: &[u8]) {
        self.now += u64::from(sender);
        let peer = IncarnationId::from(sender & PEER_BITS);
        match Frame::parse(frame) {
            Some(Frame::Control(Control::Message(message))) => {
                self.machine.receive(peer, message, self.now);
            }
            Some(Frame::Control(Control::Reply(reply))) => {
                self.machine.receive_reply(peer, reply, self.now);
            }
            Some(Frame::Control(Control::Echo)) if sender & LINK_DOWN_BIT != 0 => {
                self.machine.link_down(peer);
            }
            Some(Frame::Control(Control::Echo)) => self.machine.link_up(peer),
            Some(Frame::Records(purpose, bytes)) => self.load(purpose, bytes),
            None => self.machine.copy_sent(peer),
        }
        self.drive_machine(peer);
    }

    fn load(&mut self, purpose: Purpose, bytes: &[u8]) {
        let now = Time(self.now);
        let load = match purpose {
            Purpose::Replace => LoadMode::Replace,
            Purpose::Offer => LoadMode::Merge,
        };
        if let Ok(chunk) = Chunk::parse(bytes) {
            let _ = self.store.load(chunk, now, load, |_| true);
        }
        self.store.drain_changes(now, &mut self.follower);
    }

    /// Asks the machine what the driver would. Only a panic matters.
    fn drive_machine(&mut self, peer: IncarnationId) {
        let machine = &mut self.machine;
        machine.set_leases(Leases::from([(NAME.into(), INCARNATION)]), self.now);
        machine.tick(self.now);
        machine.proposal(self.now);
        machine.is_ready();
        machine.exit_reason();
        for slot in 0..SLOTS {
            machine.accepts(peer, slot);
        }
        while let Some(action) = machine.next_action() {
            if let Action::Offer { peer, epoch } = action {
                machine.offer_sent(peer, epoch);
            }
        }
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut node = Node::new();
    let mut unread = input;
    while let [sender, length, rest @ ..] = unread {
        let (frame, after) = rest.split_at(rest.len().min(usize::from(*length)));
        node.receive(*sender, frame);
        unread = after;
    }
    assert_eq!(node.store.keys_in_slot(0), node.store.stats().keys);
    node.store.sweep(Time(u64::MAX / 2));
    assert_eq!(node.store.bytes(), 0);
});
