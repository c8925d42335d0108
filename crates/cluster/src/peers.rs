//! Which slots a node sends to each peer.

use std::collections::BTreeMap;

use crate::action::Action;
use crate::layout::Layout;
use crate::link::Link;
use crate::message::Message;
use crate::slot_set::SlotSet;
use crate::slot_table::{SlotState, SlotTable};
use crate::topology::{IncarnationId, Topology};

/// Another member, as this node replicates to it.
#[derive(Default)]
pub(crate) struct Peer {
    /// The slots that the peer needs from this node, now or on the next ring.
    needed: SlotSet,
    /// The needed slots that the peer follows now.
    followed: SlotSet,
    /// The needed slots that this node is releasing to the peer.
    releasing: SlotSet,
    /// The peer's slots in which this node has unconfirmed keys.
    to_offer: SlotSet,
    pub(crate) link: Option<Link>,
}

impl Peer {
    fn has_answered_for(&self, slots: &SlotSet) -> bool {
        slots.is_clear()
            || self
                .link
                .as_ref()
                .is_some_and(|link| link.has_answered_for(slots))
    }

    pub(crate) fn is_follower(&self) -> bool {
        !self.followed.is_clear()
    }

    /// Whether the peer has a copy of each slot that it follows and has room for.
    pub(crate) fn has_its_replicas(&self) -> bool {
        self.has_answered_for(&self.followed)
    }
}

/// Every other member. There are none while this node is not a member itself.
pub(crate) struct Peers {
    me: IncarnationId,
    peers: BTreeMap<IncarnationId, Peer>,
}

impl Peers {
    pub(crate) fn new(me: IncarnationId) -> Peers {
        Peers {
            me,
            peers: BTreeMap::new(),
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (IncarnationId, &Peer)> {
        self.peers.iter().map(|(&id, peer)| (id, peer))
    }

    pub(crate) fn link(&self, id: IncarnationId) -> Option<&Link> {
        self.peers.get(&id)?.link.as_ref()
    }

    pub(crate) fn link_mut(&mut self, id: IncarnationId) -> Option<&mut Link> {
        self.peers.get_mut(&id)?.link.as_mut()
    }

    pub(crate) fn set_link(&mut self, id: IncarnationId, link: Option<Link>) {
        if let Some(peer) = self.peers.get_mut(&id) {
            peer.link = link;
        }
    }

    fn links_mut(&mut self) -> impl Iterator<Item = &mut Link> {
        self.peers
            .values_mut()
            .filter_map(|peer| peer.link.as_mut())
    }

    /// Takes the actions of every link, each link's in order.
    pub(crate) fn take_actions(&mut self) -> Vec<(IncarnationId, Action)> {
        let mut actions = Vec::new();
        for (&id, peer) in &mut self.peers {
            while let Some(action) = peer.link.as_mut().and_then(Link::next_action) {
                actions.push((id, action));
            }
        }
        actions
    }

    /// Whether no hand-over is under way, and every peer has all that it needs and has room for.
    pub(crate) fn have_caught_up(&self, slots: &SlotTable) -> bool {
        let mut peers = self.peers.values();
        !slots.is_handing_over() && peers.all(|peer| peer.has_answered_for(&peer.needed))
    }

    /// Whether any peer has declined a slot that it needs.
    pub(crate) fn lack_room(&self) -> bool {
        let mut links = self.peers.values().filter_map(|peer| peer.link.as_ref());
        links.any(|link| !link.declined().is_clear())
    }

    /// How many slots some follower has no room for.
    pub(crate) fn count_unreplicated_slots(&self) -> usize {
        let mut slots = SlotSet::new();
        for peer in self.peers.values() {
            if let Some(link) = &peer.link {
                slots.union_with(&(link.declined() & &peer.followed));
            }
        }
        slots.count_ones(..)
    }

    /// Makes every copy start again.
    pub(crate) fn forget_all_copies(&mut self) {
        for link in self.links_mut() {
            link.retain_copies(&SlotSet::new());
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
            if member.incarnation != self.me {
                self.peers.entry(member.incarnation).or_default();
            }
        }
        for link in self.links_mut() {
            link.send(Message::Topology(topology.clone()));
        }
    }

    /// Works out which slots each peer needs.
    pub(crate) fn assign_slots(&mut self, slots: &SlotTable, layout: &Layout) {
        let no_slots = SlotSet::with_capacity(slots.states().len());
        for peer in self.peers.values_mut() {
            peer.needed = no_slots.clone();
            peer.followed = no_slots.clone();
            peer.releasing = no_slots.clone();
        }
        for (slot, state) in slots.states().iter().enumerate() {
            match state {
                SlotState::Serving => {
                    for id in layout.members_needing(slot) {
                        self.update(id, |peer| peer.needed.insert(slot));
                    }
                    for id in layout.followers(slot) {
                        self.update(id, |peer| peer.followed.insert(slot));
                    }
                }
                SlotState::Releasing { to, .. } => self.update(*to, |peer| {
                    peer.needed.insert(slot);
                    peer.releasing.insert(slot);
                }),
                SlotState::Elsewhere | SlotState::Awaiting { .. } | SlotState::Promoting { .. } => {
                }
            }
        }
        for peer in self.peers.values_mut() {
            if let Some(link) = &mut peer.link {
                link.retain_copies(&peer.needed);
            }
        }
    }

    /// This must follow `assign_slots`.
    pub(crate) fn forget_declines(&mut self) {
        for peer in self.peers.values_mut() {
            if let Some(link) = &mut peer.link {
                link.forget_declines(&peer.releasing);
            }
        }
    }

    /// Works out which of the `unconfirmed` slots each peer owns.
    pub(crate) fn assign_offers(&mut self, unconfirmed: &SlotSet, layout: &Layout) {
        for peer in self.peers.values_mut() {
            peer.to_offer = SlotSet::with_capacity(unconfirmed.len());
        }
        for slot in unconfirmed.ones() {
            if let Some(owner) = layout.owner(slot) {
                self.update(owner, |peer| peer.to_offer.insert(slot));
            }
        }
        for peer in self.peers.values_mut() {
            if let Some(link) = &mut peer.link {
                link.retain_offers(&peer.to_offer);
            }
        }
    }

    fn update(&mut self, id: IncarnationId, change: impl FnOnce(&mut Peer)) {
        if let Some(peer) = self.peers.get_mut(&id) {
            change(peer);
        }
    }

    /// Queues every release, copy, offer and `CaughtUp` that has become due.
    pub(crate) fn queue_due_actions(
        &mut self,
        topology: &Topology,
        slots: &SlotTable,
        now_ms: u64,
    ) {
        let epoch = topology.epoch;
        for peer in self.peers.values_mut() {
            if let Some(link) = &mut peer.link {
                link.release_if_due(&peer.releasing, epoch);
                link.copy_if_due(&peer.needed, &peer.releasing, now_ms);
                link.offer_if_due(&peer.to_offer, epoch, now_ms);
            }
        }
        if let Some(turn_holder) = topology.turn_holder()
            && self.have_caught_up(slots)
        {
            let lacks_room = self.lack_room();
            if let Some(link) = self.link_mut(turn_holder.incarnation) {
                link.report_caught_up(epoch, lacks_room);
            }
        }
    }
}
