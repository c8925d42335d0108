//! Which slots a node sends to each peer, and how far each has got.

use std::collections::{BTreeMap, VecDeque};

use fixedbitset::FixedBitSet as SlotSet;

use crate::action::Action;
use crate::layout::Layout;
use crate::message::Message;
use crate::slot_table::{SlotState, SlotTable};
use crate::topology::{Epoch, IncarnationId, Phase, Topology};

/// What has been sent on one link. Each connection starts from nothing.
#[derive(Default)]
struct Link {
    /// The slots of the copy under way.
    copying: Option<SlotSet>,
    /// The slots whose copy has been sent.
    copied: SlotSet,
    /// The slots of each copy that has been sent and not acknowledged, oldest first.
    unacknowledged: VecDeque<SlotSet>,
    release_sent_at: Epoch,
    caught_up_sent_at: Epoch,
    offer_started_at: Epoch,
    offer_acknowledged_at: Epoch,
}

/// Another member, as this node replicates to it.
#[derive(Default)]
struct Peer {
    /// The slots that the peer needs from this node.
    needed: SlotSet,
    /// The needed slots that this node is releasing to the peer.
    releasing: SlotSet,
    link: Option<Link>,
}

impl Peer {
    fn has_caught_up(&self) -> bool {
        if self.needed.is_clear() {
            return true;
        }
        let Some(link) = &self.link else {
            return false;
        };
        link.unacknowledged.is_empty() && self.needed.is_subset(&link.copied)
    }

    /// A slot that the peer needs again later must be copied again, since its changes were not sent.
    fn forget_unneeded_copies(&mut self) {
        let Some(link) = &mut self.link else {
            return;
        };
        link.copied.intersect_with(&self.needed);
        if let Some(copying) = &mut link.copying {
            copying.intersect_with(&self.needed);
        }
    }
}

/// Every other member. There are none while this node is not a member itself.
pub(crate) struct Peers {
    me: IncarnationId,
    slot_count: usize,
    peers: BTreeMap<IncarnationId, Peer>,
    actions: VecDeque<Action>,
}

impl Peers {
    pub(crate) fn new(me: IncarnationId, slot_count: usize) -> Peers {
        Peers {
            me,
            slot_count,
            peers: BTreeMap::new(),
            actions: VecDeque::new(),
        }
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = IncarnationId> {
        self.peers.keys().copied()
    }

    pub(crate) fn next_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    pub(crate) fn needs_any_slot(&self, id: IncarnationId) -> bool {
        self.peers
            .get(&id)
            .is_some_and(|peer| !peer.needed.is_clear())
    }

    pub(crate) fn streamed_slots(&self, id: IncarnationId) -> Option<&SlotSet> {
        let peer = self.peers.get(&id)?;
        match peer.link {
            Some(_) => Some(&peer.needed),
            None => None,
        }
    }

    pub(crate) fn slots_being_copied(&self, id: IncarnationId) -> Option<&SlotSet> {
        self.link(id)?.copying.as_ref()
    }

    pub(crate) fn has_acknowledged_copy(&self, id: IncarnationId, slot: usize) -> bool {
        let Some(link) = self.link(id) else {
            return false;
        };
        link.copied.contains(slot) && !link.unacknowledged.iter().any(|copy| copy.contains(slot))
    }

    pub(crate) fn has_acknowledged_offer(&self, id: IncarnationId, epoch: Epoch) -> bool {
        self.link(id)
            .is_some_and(|link| link.offer_acknowledged_at == epoch)
    }

    /// Whether no hand-over is under way, and every peer has all that it needs from this node.
    pub(crate) fn have_caught_up(&self, slots: &SlotTable) -> bool {
        !slots.is_handing_over() && self.peers.values().all(Peer::has_caught_up)
    }

    pub(crate) fn link_up(&mut self, id: IncarnationId, topology: &Topology) {
        let Some(peer) = self.peers.get_mut(&id) else {
            return;
        };
        peer.link = Some(Link {
            copied: SlotSet::with_capacity(self.slot_count),
            ..Link::default()
        });
        self.send(id, Message::Topology(topology.clone()));
    }

    pub(crate) fn link_down(&mut self, id: IncarnationId) {
        if let Some(peer) = self.peers.get_mut(&id) {
            peer.link = None;
        }
    }

    pub(crate) fn copy_sent(&mut self, id: IncarnationId) {
        let Some(link) = self.link_mut(id) else {
            return;
        };
        let Some(slots) = link.copying.take() else {
            return;
        };
        let end = Message::CopyEnd(slot_numbers(&slots));
        link.copied.union_with(&slots);
        link.unacknowledged.push_back(slots);
        self.send(id, end);
    }

    pub(crate) fn copy_acknowledged(&mut self, id: IncarnationId) {
        if let Some(link) = self.link_mut(id) {
            link.unacknowledged.pop_front();
        }
    }

    pub(crate) fn offer_acknowledged(&mut self, id: IncarnationId, epoch: Epoch) {
        if let Some(link) = self.link_mut(id) {
            link.offer_acknowledged_at = epoch;
        }
    }

    /// Makes every copy start again.
    pub(crate) fn forget_all_copies(&mut self) {
        for peer in self.peers.values_mut() {
            let Some(link) = &mut peer.link else { continue };
            link.copied.clear();
            if let Some(copying) = &mut link.copying {
                copying.clear();
            }
        }
    }

    /// Keeps one peer for each other member, and sends the topology to those that are connected.
    pub(crate) fn set_topology(&mut self, topology: &Topology) {
        if !topology.contains(self.me) {
            self.peers.clear();
            return;
        }
        self.peers.retain(|id, _| topology.contains(*id));
        for member in &topology.members {
            let id = member.incarnation;
            if id == self.me {
                continue;
            }
            let peer = self.peers.entry(id).or_default();
            if peer.link.is_some() {
                self.send(id, Message::Topology(topology.clone()));
            }
        }
    }

    /// Works out which slots each peer needs.
    pub(crate) fn assign_slots(&mut self, slots: &SlotTable, layout: &Layout) {
        for peer in self.peers.values_mut() {
            peer.needed = SlotSet::with_capacity(self.slot_count);
            peer.releasing = SlotSet::with_capacity(self.slot_count);
        }
        for (slot, state) in slots.states().iter().enumerate() {
            match state {
                SlotState::Serving => {
                    for id in layout.members_needing(slot) {
                        if let Some(peer) = self.peers.get_mut(&id) {
                            peer.needed.insert(slot);
                        }
                    }
                }
                SlotState::Releasing { to, .. } => {
                    if let Some(peer) = self.peers.get_mut(to) {
                        peer.needed.insert(slot);
                        peer.releasing.insert(slot);
                    }
                }
                SlotState::Elsewhere | SlotState::Awaiting { .. } => {}
            }
        }
        for peer in self.peers.values_mut() {
            peer.forget_unneeded_copies();
        }
    }

    /// Queues every release, copy, `CaughtUp` and offer that has become due.
    pub(crate) fn queue_due_actions(&mut self, topology: &Topology, slots: &SlotTable) {
        let epoch = topology.epoch;
        let have_caught_up = self.have_caught_up(slots);
        let turn_holder = topology.turn_holder().map(|member| member.incarnation);
        let is_restoring = topology.phase_of(self.me) == Some(Phase::Restoring);
        let actions = &mut self.actions;
        for (&id, peer) in &mut self.peers {
            let Some(link) = &mut peer.link else { continue };
            let send = |message| Action::Send { peer: id, message };

            // `Release` goes even with no slots: a peer that missed a topology may wait for it.
            if link.release_sent_at < epoch && peer.releasing.is_subset(&link.copied) {
                link.release_sent_at = epoch;
                if !peer.releasing.is_clear() {
                    actions.push_back(Action::Flush);
                }
                actions.push_back(send(Message::Release(epoch)));
            }
            if link.copying.is_none() && !peer.needed.is_subset(&link.copied) {
                let mut missing = peer.needed.clone();
                missing.difference_with(&link.copied);
                actions.push_back(send(Message::CopyBegin(slot_numbers(&missing))));
                actions.push_back(Action::Copy { peer: id });
                link.copying = Some(missing);
            }
            if link.caught_up_sent_at < epoch && have_caught_up && turn_holder == Some(id) {
                link.caught_up_sent_at = epoch;
                actions.push_back(send(Message::CaughtUp(epoch)));
            }
            if link.offer_started_at < epoch && is_restoring && topology.is_on_ring(id) {
                link.offer_started_at = epoch;
                actions.push_back(Action::Offer { peer: id, epoch });
            }
        }
    }

    pub(crate) fn send(&mut self, peer: IncarnationId, message: Message) {
        self.actions.push_back(Action::Send { peer, message });
    }

    fn link(&self, id: IncarnationId) -> Option<&Link> {
        self.peers.get(&id)?.link.as_ref()
    }

    fn link_mut(&mut self, id: IncarnationId) -> Option<&mut Link> {
        self.peers.get_mut(&id)?.link.as_mut()
    }
}

fn slot_numbers(slots: &SlotSet) -> Vec<u16> {
    slots.ones().map(|slot| slot as u16).collect()
}
