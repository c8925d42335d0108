//! A simulated node: the real state machine, driven as the server drives it, over a toy store.

use std::collections::{BTreeMap, BTreeSet};

use tollgate_cluster::{
    Action, Epoch, IncarnationId, Leases, Member, Message, Phase, Reply, StateMachine, Topology,
};

use crate::channel::Channel;
use crate::keys::{KEYS, Key, Keyspace, Value, rank_nodes, slot_of};

/// How far a copy or an offer gets in one tick.
const KEYS_PER_STEP: usize = 6;

#[derive(Debug)]
pub(crate) enum Frame {
    Message(Message),
    /// An owner's key. `None` is a deletion.
    Replace(Key, Option<Value>),
    /// A snapshot's key.
    Offer(Key, Value),
}

struct Offer {
    next_key: Key,
    epoch: Epoch,
}

/// A link to one peer.
#[derive(Default)]
pub(crate) struct Link {
    pub(crate) frames: Channel<Frame>,
    pub(crate) replies: Channel<Reply>,
    next_key_to_copy: Option<Key>,
    offer: Option<Offer>,
}

/// What etcd holds.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct EtcdState {
    pub(crate) topology: Topology,
    pub(crate) leases: Leases,
}

/// A node's watch on etcd.
#[derive(Default)]
pub(crate) struct Watch {
    pub(crate) events: Channel<EtcdState>,
    pub(crate) last_seen: EtcdState,
}

/// When each of a node's faults ends.
#[derive(Clone, Copy, Default)]
pub(crate) struct Faults {
    pub(crate) frozen_until: u64,
    pub(crate) cut_from_etcd_until: u64,
    pub(crate) cut_from_peers_until: u64,
}

impl Faults {
    pub(crate) fn are_over(self, now: u64) -> bool {
        self.frozen_until < now && self.cut_from_etcd_until < now && self.cut_from_peers_until < now
    }
}

pub(crate) struct Node {
    pub(crate) me: Member,
    pub(crate) machine: StateMachine,
    pub(crate) keys: Keyspace,
    pub(crate) links: BTreeMap<IncarnationId, Link>,
    pub(crate) watch: Option<Watch>,
    pub(crate) faults: Faults,
    pub(crate) is_leaving: bool,
    /// The keys that have changed since the last flush.
    changed: BTreeSet<Key>,
    /// The keys that a copy under way has not yet replaced.
    stale: BTreeSet<Key>,
}

impl Node {
    pub(crate) fn new(name: String, id: IncarnationId, replicas: u8, snapshot: Keyspace) -> Node {
        let phase = if snapshot.is_empty() {
            Phase::Joining
        } else {
            Phase::Restoring
        };
        let me = Member {
            address: name.clone(),
            name,
            incarnation: id,
            replicas,
            phase,
        };
        Node {
            machine: StateMachine::new(me.clone(), rank_nodes),
            me,
            keys: snapshot,
            links: BTreeMap::new(),
            watch: None,
            faults: Faults::default(),
            is_leaving: false,
            changed: BTreeSet::new(),
            stale: BTreeSet::new(),
        }
    }

    pub(crate) fn id(&self) -> IncarnationId {
        self.me.incarnation
    }

    pub(crate) fn has_peer(&self, id: IncarnationId) -> bool {
        self.machine.peers().any(|peer| peer == id)
    }

    pub(crate) fn leave(&mut self) {
        self.is_leaving = true;
        self.machine.leave();
    }

    /// Changes a key as a client does, so that followers hear of it.
    pub(crate) fn write(&mut self, key: Key, value: Option<Value>) {
        self.put(key, value);
        self.changed.insert(key);
    }

    fn put(&mut self, key: Key, value: Option<Value>) {
        self.stale.remove(&key);
        match value {
            Some(value) => self.keys.insert(key, value),
            None => self.keys.remove(&key),
        };
    }

    /// Carries out the machine's actions.
    pub(crate) fn run_actions(&mut self, arrives_at: u64) {
        self.links
            .retain(|id, _| self.machine.peers().any(|peer| peer == *id));
        while let Some(action) = self.machine.next_action() {
            match action {
                Action::Flush => self.flush(arrives_at),
                Action::Send { peer, message } => {
                    if let Some(link) = self.links.get_mut(&peer) {
                        link.frames.send(Frame::Message(message), arrives_at);
                    }
                }
                Action::Copy { peer } => {
                    if let Some(link) = self.links.get_mut(&peer) {
                        link.next_key_to_copy = Some(0);
                    }
                }
                Action::Offer { peer, epoch } => {
                    if let Some(link) = self.links.get_mut(&peer) {
                        link.offer = Some(Offer { next_key: 0, epoch });
                    }
                }
            }
        }
    }

    /// Sends each peer the changes that it needs.
    pub(crate) fn flush(&mut self, arrives_at: u64) {
        for key in std::mem::take(&mut self.changed) {
            let value = self.keys.get(&key).copied();
            for (&peer, link) in &mut self.links {
                let streamed = self.machine.streamed_slots(peer);
                if streamed.is_some_and(|slots| slots.contains(slot_of(key))) {
                    link.frames.send(Frame::Replace(key, value), arrives_at);
                }
            }
        }
    }

    /// Takes each link's copy, or else its offer, a few keys further.
    pub(crate) fn continue_transfers(&mut self, arrives_at: u64) {
        for (&peer, link) in &mut self.links {
            if let Some(first) = link.next_key_to_copy.take() {
                if first >= KEYS {
                    self.machine.copy_sent(peer);
                    continue;
                }
                let copying = self.machine.slots_being_copied(peer);
                for (&key, &value) in self.keys.range(first..first + KEYS_PER_STEP) {
                    if copying.is_some_and(|slots| slots.contains(slot_of(key))) {
                        link.frames
                            .send(Frame::Replace(key, Some(value)), arrives_at);
                    }
                }
                link.next_key_to_copy = Some(first + KEYS_PER_STEP);
            } else if let Some(offer) = &mut link.offer {
                let first = offer.next_key;
                if first >= KEYS {
                    self.machine.offer_sent(peer, offer.epoch);
                    link.offer = None;
                    continue;
                }
                for (&key, &value) in self.keys.range(first..first + KEYS_PER_STEP) {
                    if self.machine.owner(slot_of(key)) == Some(peer) {
                        link.frames.send(Frame::Offer(key, value), arrives_at);
                    }
                }
                offer.next_key += KEYS_PER_STEP;
            }
        }
        self.run_actions(arrives_at);
    }

    /// Drops unneeded keys at once. The server waits a second, so this is the harder test.
    pub(crate) fn purge(&mut self) {
        self.keys.retain(|&key, _| self.machine.keeps(slot_of(key)));
    }

    /// Offered keys wait until no hand-over is under way.
    pub(crate) fn can_receive(&self, frame: &Frame) -> bool {
        match frame {
            Frame::Offer(..) => !self.machine.is_handing_over(),
            Frame::Message(_) | Frame::Replace(..) => true,
        }
    }

    pub(crate) fn receive(&mut self, from: IncarnationId, frame: Frame, now: u64) -> Option<Reply> {
        match frame {
            Frame::Message(message) => {
                self.track_copy(from, &message);
                return self.machine.receive(from, message, now);
            }
            Frame::Replace(key, value) => {
                if self.machine.accepts(from, slot_of(key)) {
                    self.put(key, value);
                }
            }
            Frame::Offer(key, value) => {
                let is_newer = self.keys.get(&key).is_none_or(|&held| held < value);
                if is_newer && self.machine.serves(slot_of(key)) {
                    self.write(key, Some(value));
                }
            }
        }
        self.machine.reply_to_non_member(from)
    }

    /// Marks keys as stale when a copy begins, and drops those that are still stale when it ends.
    fn track_copy(&mut self, from: IncarnationId, message: &Message) {
        if let Message::CopyBegin(slots) = message {
            let keys = self.keys_replaced_by_copy(from, slots);
            self.stale.extend(keys);
        } else if let Message::CopyEnd(slots) = message {
            for key in self.keys_replaced_by_copy(from, slots) {
                if self.stale.contains(&key) {
                    self.keys.remove(&key);
                }
            }
        }
    }

    fn keys_replaced_by_copy(&self, from: IncarnationId, slots: &[u16]) -> Vec<Key> {
        let is_replaced = |key: &Key| {
            let slot = slot_of(*key);
            slots.contains(&(slot as u16)) && self.machine.accepts(from, slot)
        };
        self.keys.keys().copied().filter(is_replaced).collect()
    }
}
