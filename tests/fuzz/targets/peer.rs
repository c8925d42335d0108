//! Any frames, in any order, are refused or taken. Each has a byte for its sender and one for its length.

#![no_main]

use tollgate_cluster::wire::{Control, Frame, Purpose};
use tollgate_cluster::{Action, Machine, Member, Phase, Slots};
use tollgate_core::Time;
use tollgate_store::{Chunk, Load, Sink, Store};

const SLOTS: usize = 4;

fn place(names: &[&str], depth: usize) -> Vec<u16> {
    (0..SLOTS)
        .flat_map(|slot| (0..depth).map(move |rank| ((slot + rank) % names.len()) as u16))
        .collect()
}

/// A follower, which must take whatever its owner sends.
struct Follower(Store);

impl Sink for Follower {
    fn wants(&self, _: u16) -> bool {
        true
    }

    fn take(&mut self, _: u16, at: Time, saved: &[u8]) {
        let mut chunk = Vec::new();
        Chunk::begin(at, &mut chunk);
        chunk.extend_from_slice(saved);
        self.0
            .load(Chunk::parse(&chunk).unwrap(), at, Load::Replace, |_| true)
            .unwrap();
    }
}

libfuzzer_sys::fuzz_target!(|stream: &[u8]| {
    let me = Member {
        name: "a".into(),
        address: "a".into(),
        boot: 1,
        replicas: 1,
        phase: Phase::Joining,
    };
    let (mut machine, store) = (Machine::new(me, place), Store::tracking(1 << 18, 1, |_| 0));
    let (mut rest, mut now, mut follower) = (stream, 0, Follower(Store::new(1 << 18)));
    while let [sender, len, after @ ..] = rest {
        let frame;
        (frame, rest) = after.split_at(after.len().min((*len).into()));
        now += u64::from(*sender);
        let peer = u64::from(sender % 4);
        match Frame::parse(frame) {
            Some(Frame::Control(Control::Message(message))) => {
                drop(machine.receive(peer, message, now))
            }
            Some(Frame::Control(Control::Reply(reply))) => machine.replied(peer, reply, now),
            Some(Frame::Control(Control::Echo)) => machine.set_connected(peer, sender & 4 == 0),
            Some(Frame::Records(purpose, chunk)) => {
                let load = if purpose == Purpose::Offer {
                    Load::Merge
                } else {
                    Load::Replace
                };
                let _ = Chunk::parse(chunk)
                    .and_then(|chunk| store.load(chunk, Time(now), load, |_| true));
                store.drain_changes(Time(now), &mut follower);
            }
            None => machine.copied(peer),
        }
        machine.see_leases(Some([("a".into(), 1)].into()), now);
        machine.tick(now);
        let _ = (machine.proposal(now), machine.is_ready(), machine.fate());
        let _: Slots = (0..SLOTS)
            .filter(|slot| machine.accepts(peer, *slot))
            .collect();
        while let Some(action) = machine.next_action() {
            if let Action::Offer(peer, epoch) = action {
                machine.offered(peer, epoch);
            }
        }
    }
    assert_eq!(store.keys_in_slot(0), store.stats().keys);
    store.sweep(Time(u64::MAX / 2));
    assert_eq!(store.bytes(), 0);
});
