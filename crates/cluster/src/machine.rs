//! One node's part in the cluster, with no I/O and no clock.
//!
//! One mechanism serves replicas and hand-offs. An owner streams its slots to all who need them, now
//! or after the coming change: first a whole copy, and the changed keys all along. When every member
//! says that its streams have caught up, the mover switches the topology. An old owner then stops
//! serving, flushes, and releases the slots; the new owner holds their commands until it has. After
//! a crash there is no release to wait for, and the follower serves what it has.
//!
//! Its driver must, after each input, first put the [routes](Machine::route) in force and then carry
//! out the [actions](Machine::next_action) in order.

mod proposals;
mod streams;

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use self::streams::Stream;
use crate::layout::Layout;
use crate::{Boot, Member, Phase, Placer, Slots, Topology};

/// How long commands are held for a hand-over with a member that is alive but out of reach.
const HAND_OVER_MS: u64 = 10_000;

/// What one node tells another. A link delivers these in order with its records, or breaks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Message {
    /// Precedes all that depends on it, so a receiver is never behind its sender.
    Topology(Topology),
    /// A whole copy of these slots begins.
    Begin(Vec<u16>),
    /// The copy of these slots is whole, and any other keys in them are gone.
    End(Vec<u16>),
    /// All that the sender had for the receiver's slots at this epoch has been sent.
    Release(u64),
    /// The sender has caught its streams up at this epoch, so the mover may switch.
    Ready(u64),
    /// All of the sender's snapshot for the receiver's slots at this epoch has been offered.
    Offered(u64),
}

/// What comes back on a link.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reply {
    /// To [`Message::End`].
    Caught,
    /// To [`Message::Release`].
    Taken(u64),
    /// To [`Message::Offered`].
    Merged(u64),
    /// The sender is no member of this topology.
    Stale(Topology),
}

/// What the driver is to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Send a message.
    Send(Boot, Message),
    /// Send each peer the changes to the slots that it is [streamed](Machine::streamed).
    Flush,
    /// Send a peer every key that it is [being copied](Machine::copying), and then call [`Machine::copied`].
    Copy(Boot),
    /// Offer a peer every key in the slots that it [owns](Machine::owner), and then call
    /// [`Machine::offered`] with this epoch. It replaces an offer under way.
    Offer(Boot, u64),
}

/// What to do with a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// Run it.
    Here,
    /// Keep it until the routes change.
    Hold,
    /// Redirect it.
    Moved(Boot),
}

/// How a node's life in the cluster has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It was given up for dead. Its keys are stale, and it must start again with a new boot.
    Evicted,
    /// It has left, and others have all its keys.
    HandedOver,
    /// It has left with its keys, having nobody to give them to.
    Withdrawn,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Slot {
    Elsewhere,
    /// Ours, once its old owner has released it at this epoch or later.
    Awaiting(Boot, u64),
    Serving,
    /// Its new owner's, who has yet to confirm. Redirecting sooner could send a client back and forth.
    Releasing(Boot, u64),
}

/// One node's part in the cluster. Times are milliseconds on any steady clock.
pub struct Machine {
    /// With the phase that it would enter in.
    me: Member,
    place: Placer,
    topology: Topology,
    layout: Layout,
    slots: Vec<Slot>,
    /// When the hand-overs under way are given up on.
    hand_over_until: Option<u64>,
    /// One for each other member.
    streams: BTreeMap<Boot, Stream>,
    /// The latest epoch at which each member has said that it is ready.
    ready_at: BTreeMap<Boot, u64>,
    /// What etcd last said of each member without a lease; `None` while it cannot be asked.
    unleased_since: Option<BTreeMap<Boot, u64>>,
    leases: BTreeMap<String, Boot>,
    wants_to_leave: bool,
    /// The epoch at which it would rather go to the back of the joiners.
    yields_at: Option<u64>,
    /// Its own phase in the last topology that had it.
    last_phase: Option<Phase>,
    actions: VecDeque<Action>,
    version: u64,
}

impl Machine {
    /// A node that is not yet a member, and will enter in `me`'s phase.
    pub fn new(me: Member, place: Placer) -> Machine {
        Machine {
            slots: vec![Slot::Elsewhere; place(&[&me.name], 1).len()],
            me,
            place,
            topology: Topology::default(),
            layout: Layout::default(),
            hand_over_until: None,
            streams: BTreeMap::new(),
            ready_at: BTreeMap::new(),
            unleased_since: None,
            leases: BTreeMap::new(),
            wants_to_leave: false,
            yields_at: None,
            last_phase: None,
            actions: VecDeque::new(),
            version: 0,
        }
    }

    /// This node's boot.
    pub fn boot(&self) -> Boot {
        self.me.boot
    }

    /// The latest topology that it knows.
    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    /// Its phase, while it is a member.
    pub fn phase(&self) -> Option<Phase> {
        self.topology.member(self.me.boot).map(|me| me.phase)
    }

    /// Changes whenever the topology or the routes do.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// The next thing for the driver to do.
    pub fn next_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// A slot's owner.
    pub fn owner(&self, slot: usize) -> Option<Boot> {
        self.layout.owner(slot)
    }

    /// What to do with a command on a slot.
    pub fn route(&self, slot: usize) -> Route {
        // A redirect to an earlier life of this node would only come back.
        let is_elsewhere = |owner: &Boot| {
            self.topology
                .member(*owner)
                .is_some_and(|owner| owner.address != self.me.address)
        };
        match self.slots[slot] {
            Slot::Serving => Route::Here,
            Slot::Elsewhere => self
                .owner(slot)
                .filter(is_elsewhere)
                .map_or(Route::Hold, Route::Moved),
            Slot::Awaiting(..) | Slot::Releasing(..) => Route::Hold,
        }
    }

    /// Whether this node should keep its keys in a slot. Off the ring it keeps all: it may yet have
    /// to found the cluster with them.
    pub fn keeps(&self, slot: usize) -> bool {
        !self.phase().is_some_and(Phase::is_on_ring)
            || self.slots[slot] != Slot::Elsewhere
            || self
                .layout
                .holders(slot)
                .any(|holder| holder == self.me.boot)
    }

    /// Whether records in a slot are taken from a peer, in place of this node's own.
    pub fn accepts(&self, from: Boot, slot: usize) -> bool {
        match self.slots.get(slot) {
            Some(Slot::Awaiting(old_owner, _)) => *old_owner == from,
            Some(Slot::Elsewhere | Slot::Releasing(..)) => {
                self.owner(slot) == Some(from) && self.keeps(slot)
            }
            Some(Slot::Serving) | None => false,
        }
    }

    /// Whether it serves a slot. Only then may it merge in a snapshot's records.
    pub fn serves(&self, slot: usize) -> bool {
        self.slots[slot] == Slot::Serving
    }

    /// Whether any slot is on its way to or from this node. An offer must wait until none is.
    pub fn is_handing_over(&self) -> bool {
        self.hand_over_until.is_some()
    }

    /// Whether it serves its slots and their followers have caught up.
    pub fn is_ready(&self) -> bool {
        let has = |slot, follower| {
            self.streams
                .get(&follower)
                .is_some_and(|stream| stream.has_confirmed(slot))
        };
        let mut served = (0..self.slots.len()).filter(|slot| self.slots[*slot] == Slot::Serving);
        self.phase() == Some(Phase::Active)
            && !self.wants_to_leave
            && self.hand_over_until.is_none()
            && served.all(|slot| {
                self.layout
                    .followers(slot)
                    .all(|follower| has(slot, follower))
            })
    }

    /// How its life in the cluster has ended, if it has.
    pub fn fate(&self) -> Option<Fate> {
        match (self.phase(), self.last_phase) {
            (Some(_), _) => None,
            (None, Some(Phase::Left)) => Some(Fate::HandedOver),
            (None, Some(Phase::Leaving)) if self.topology.ring().count() > 0 => Some(Fate::Evicted),
            (None, Some(Phase::Active)) => Some(Fate::Evicted),
            (None, _) if self.wants_to_leave => Some(Fate::Withdrawn),
            (None, Some(_)) => Some(Fate::Evicted),
            (None, None) => None,
        }
    }

    /// The phase to enter in again after an eviction. Unless it is `Restoring`, the keys must go.
    pub fn phase_to_return_in(&self) -> Phase {
        self.last_phase
            .filter(|phase| *phase == Phase::Restoring)
            .unwrap_or(Phase::Joining)
    }

    /// Asks it to hand its slots over and leave.
    pub fn leave(&mut self) {
        self.wants_to_leave = true;
    }

    /// Lets other joiners go first.
    pub fn yield_turn(&mut self) {
        self.yields_at = Some(self.topology.epoch);
    }

    /// Takes a topology from etcd or from a peer, if it is newer.
    pub fn adopt(&mut self, topology: Topology, now: u64) {
        if topology.epoch <= self.topology.epoch || !topology.is_sound() {
            return;
        }
        let missed_some = topology.epoch > self.topology.epoch + 1;
        let old = std::mem::replace(&mut self.layout, Layout::new(&topology, self.place));
        self.topology = topology;
        self.last_phase = self.phase().or(self.last_phase);
        let (me, epoch, is_member) = (self.me.boot, self.topology.epoch, self.phase().is_some());
        let is_alive = |boot: &Boot| self.topology.member(*boot).is_some();
        for (index, slot) in self.slots.iter_mut().enumerate() {
            *slot = match (*slot, self.layout.owner(index).filter(|_| is_member)) {
                (Slot::Awaiting(from, _), Some(owner)) if owner == me && is_alive(&from) => *slot,
                (Slot::Elsewhere, Some(owner)) if owner == me => old
                    .owner(index)
                    .filter(is_alive)
                    .map_or(Slot::Serving, |from| Slot::Awaiting(from, epoch)),
                (_, Some(owner)) if owner == me => Slot::Serving,
                (Slot::Releasing(to, _), Some(owner)) if owner == to => *slot,
                (Slot::Serving | Slot::Releasing(..), Some(owner)) => Slot::Releasing(owner, epoch),
                _ => Slot::Elsewhere,
            };
        }
        self.hand_over_until = self.hand_over_until.or(Some(now + HAND_OVER_MS));
        self.ready_at.retain(|boot, _| is_alive(boot));
        self.note_leases(now);
        self.restart_streams(missed_some);
        self.rerouted();
    }

    /// Takes a peer's message, once the driver has dealt with the keys that it is about.
    pub fn receive(&mut self, from: Boot, message: Message, now: u64) -> Option<Reply> {
        if let Message::Topology(topology) = message {
            self.adopt(topology, now);
            return self.refusal(from);
        }
        self.refusal(from).or_else(|| match message {
            Message::Topology(_) | Message::Begin(_) => None,
            Message::End(_) => Some(Reply::Caught),
            Message::Release(epoch) => {
                self.settle(
                    |slot| matches!(slot, Slot::Awaiting(boot, since) if boot == from && since <= epoch),
                );
                Some(Reply::Taken(epoch))
            }
            Message::Ready(epoch) => self.ready_at.insert(from, epoch).and(None),
            Message::Offered(epoch) => Some(Reply::Merged(epoch)),
        })
    }

    /// What a peer is told if it is no member. That is how a node that was cut off learns of it.
    pub fn refusal(&self, from: Boot) -> Option<Reply> {
        self.topology
            .member(from)
            .is_none()
            .then(|| Reply::Stale(self.topology.clone()))
    }

    /// Lets time pass.
    pub fn tick(&mut self, now: u64) {
        if self.hand_over_until.is_some_and(|until| now >= until) {
            self.settle(|_| true);
        }
    }

    /// Ends the hand-overs of the slots that `done` picks.
    fn settle(&mut self, done: impl Fn(Slot) -> bool) {
        let mut changed = false;
        for slot in &mut self.slots {
            let settled = match *slot {
                Slot::Awaiting(..) if done(*slot) => Slot::Serving,
                Slot::Releasing(..) if done(*slot) => Slot::Elsewhere,
                _ => continue,
            };
            (*slot, changed) = (settled, true);
        }
        if changed {
            self.rerouted();
        }
    }

    fn rerouted(&mut self) {
        self.version += 1;
        let in_transit = self
            .slots
            .iter()
            .any(|slot| matches!(slot, Slot::Awaiting(..) | Slot::Releasing(..)));
        self.hand_over_until = self.hand_over_until.filter(|_| in_transit);
        self.aim_streams();
        self.advance();
    }

    fn no_slots(&self) -> Slots {
        Slots::with_capacity(self.slots.len())
    }
}
