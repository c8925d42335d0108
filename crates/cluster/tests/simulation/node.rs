//! A simulated node: the real state machine, driven as the server drives it, over a toy store.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use tollgate_cluster::{Action, Boot, Machine, Member, Message, Phase, Reply, Topology};

pub(crate) const SLOTS: usize = 12;
pub(crate) const KEYS: usize = 2 * SLOTS;

/// A ring with few slots, by rendezvous hashing, which moves slots as the real one does.
fn place(names: &[&str], depth: usize) -> Vec<u16> {
    let ranks = |slot: u64| {
        let score = |name: &str| {
            fastrand::Rng::with_seed(
                name.bytes()
                    .fold(slot, |seed, byte| seed * 257 + u64::from(byte)),
            )
            .u64(..)
        };
        let mut order: Vec<_> = (0..names.len() as u16).collect();
        order.sort_by_key(|index| score(names[usize::from(*index)]));
        order.into_iter().take(depth)
    };
    (0..SLOTS as u64).flat_map(ranks).collect()
}

#[derive(Debug)]
pub(crate) enum Frame {
    Message(Message),
    Record(usize, Option<u64>),
    Offer(usize, u64),
}

/// Frames and replies on their way, each with when it arrives.
#[derive(Default)]
pub(crate) struct Link {
    pub(crate) frames: VecDeque<(u64, Frame)>,
    pub(crate) replies: VecDeque<(u64, Reply)>,
    copy: Option<usize>,
    offer: Option<(usize, u64)>,
}

/// What etcd holds.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Stored {
    pub(crate) topology: Topology,
    pub(crate) leases: BTreeMap<String, Boot>,
}

pub(crate) struct Node {
    pub(crate) me: Member,
    pub(crate) machine: Machine,
    /// Each key's last write.
    pub(crate) keys: BTreeMap<usize, u64>,
    pub(crate) links: BTreeMap<Boot, Link>,
    /// What its watch has yet to bring, and what it last brought. `None` while it has no watch.
    pub(crate) watch: Option<(VecDeque<(u64, Stored)>, Stored)>,
    pub(crate) leaving: bool,
    pub(crate) frozen_until: u64,
    pub(crate) cut_from_etcd_until: u64,
    pub(crate) cut_from_peers_until: u64,
    changed: BTreeSet<usize>,
    stale: BTreeSet<usize>,
}

impl Node {
    pub(crate) fn new(name: String, boot: Boot, replicas: u8, keys: BTreeMap<usize, u64>) -> Node {
        let phase = if keys.is_empty() {
            Phase::Joining
        } else {
            Phase::Restoring
        };
        let me = Member {
            address: name.clone(),
            name,
            boot,
            replicas,
            phase,
        };
        Node {
            machine: Machine::new(me.clone(), place),
            me,
            keys,
            links: BTreeMap::new(),
            watch: None,
            leaving: false,
            frozen_until: 0,
            cut_from_etcd_until: 0,
            cut_from_peers_until: 0,
            changed: BTreeSet::new(),
            stale: BTreeSet::new(),
        }
    }

    pub(crate) fn write(&mut self, key: usize, value: Option<u64>) {
        self.put(key, value);
        self.changed.insert(key);
    }

    fn put(&mut self, key: usize, value: Option<u64>) {
        self.stale.remove(&key);
        _ = match value {
            Some(value) => self.keys.insert(key, value),
            None => self.keys.remove(&key),
        };
    }

    /// Carries out the machine's actions. What is sent arrives at `due`.
    pub(crate) fn act(&mut self, due: u64) {
        let machine = &self.machine;
        self.links
            .retain(|boot, _| machine.peers().any(|peer| peer == *boot));
        while let Some(action) = self.machine.next_action() {
            let (Action::Send(peer, _) | Action::Copy(peer) | Action::Offer(peer, _)) = action
            else {
                self.flush(due);
                continue;
            };
            let Some(link) = self.links.get_mut(&peer) else {
                continue;
            };
            match action {
                Action::Send(_, message) => link.frames.push_back((due, Frame::Message(message))),
                Action::Offer(_, epoch) => link.offer = Some((0, epoch)),
                _ => link.copy = Some(0),
            }
        }
    }

    pub(crate) fn flush(&mut self, due: u64) {
        for key in std::mem::take(&mut self.changed) {
            for (peer, link) in &mut self.links {
                if self
                    .machine
                    .streamed(*peer)
                    .is_some_and(|slots| slots.contains(key % SLOTS))
                {
                    link.frames
                        .push_back((due, Frame::Record(key, self.keys.get(&key).copied())));
                }
            }
        }
    }

    /// Takes each copy and offer a few keys further.
    pub(crate) fn stream(&mut self, due: u64) {
        const STEP: usize = 6;
        for (peer, link) in &mut self.links {
            let some = |from: usize| {
                self.keys
                    .range(from..from + STEP)
                    .map(|(key, value)| (*key, *value))
            };
            match (link.copy.take(), link.offer) {
                (Some(KEYS..), _) => self.machine.copied(*peer),
                (Some(from), _) => {
                    let copied = some(from).filter(|(key, _)| {
                        self.machine
                            .copying(*peer)
                            .is_some_and(|slots| slots.contains(key % SLOTS))
                    });
                    link.frames
                        .extend(copied.map(|(key, value)| (due, Frame::Record(key, Some(value)))));
                    link.copy = Some(from + STEP);
                }
                (None, Some((KEYS.., epoch))) => {
                    link.offer = None;
                    self.machine.offered(*peer, epoch);
                }
                (None, Some((from, epoch))) => {
                    let offered = some(from)
                        .filter(|(key, _)| self.machine.owner(key % SLOTS) == Some(*peer));
                    link.frames
                        .extend(offered.map(|(key, value)| (due, Frame::Offer(key, value))));
                    link.offer = Some((from + STEP, epoch));
                }
                (None, None) => {}
            }
        }
        self.act(due);
    }

    /// At once, which is harder on the machine than the server's delay.
    pub(crate) fn purge(&mut self) {
        self.keys.retain(|key, _| self.machine.keeps(key % SLOTS));
    }

    pub(crate) fn receive(&mut self, from: Boot, frame: Frame, now: u64) -> Option<Reply> {
        let meant = |slots: &[u16], key: usize| {
            slots.contains(&((key % SLOTS) as u16)) && self.machine.accepts(from, key % SLOTS)
        };
        match &frame {
            Frame::Record(key, value) if self.machine.accepts(from, key % SLOTS) => {
                self.put(*key, *value)
            }
            Frame::Offer(key, value)
                if self.machine.serves(key % SLOTS) && self.keys.get(key) < Some(value) =>
            {
                self.write(*key, Some(*value))
            }
            Frame::Message(Message::Begin(slots)) => self
                .stale
                .extend(self.keys.keys().filter(|key| meant(slots, **key))),
            Frame::Message(Message::End(slots)) => self
                .keys
                .retain(|key, _| !(meant(slots, *key) && self.stale.contains(key))),
            _ => {}
        }
        match frame {
            Frame::Message(message) => self.machine.receive(from, message, now),
            _ => self.machine.refusal(from),
        }
    }
}
