//! What a node sends to each peer, and how far that has got.

use std::collections::VecDeque;

use super::{Action, Machine, Message, Reply, Slot};
use crate::{Boot, Phase, Slots};

/// What has been sent on one link. It starts afresh with each connection.
#[derive(Default)]
struct Link {
    /// The slots of the copy under way.
    copying: Option<Slots>,
    /// The slots whose copy has been sent.
    copied: Slots,
    /// Those of each copy that has been sent and not confirmed.
    unconfirmed: VecDeque<Slots>,
    /// The latest epochs at which each of these was sent, or answered.
    released_at: u64,
    ready_at: u64,
    offering_at: u64,
    merged_at: u64,
}

#[derive(Default)]
pub(super) struct Stream {
    /// The slots that the peer needs from this node.
    wanted: Slots,
    /// Those of them that are being released to it.
    owed: Slots,
    link: Option<Link>,
}

impl Stream {
    pub(super) fn has_confirmed(&self, slot: usize) -> bool {
        let confirmed = |link: &Link| {
            link.copied.contains(slot) && !link.unconfirmed.iter().any(|copy| copy.contains(slot))
        };
        self.link.as_ref().is_some_and(confirmed)
    }

    fn has_caught_up(&self) -> bool {
        let caught_up =
            |link: &Link| link.unconfirmed.is_empty() && self.wanted.is_subset(&link.copied);
        self.wanted.is_clear() || self.link.as_ref().is_some_and(caught_up)
    }

    pub(super) fn has_merged_at(&self, epoch: u64) -> bool {
        self.link
            .as_ref()
            .is_some_and(|link| link.merged_at == epoch)
    }
}

fn listed(slots: &Slots) -> Vec<u16> {
    slots.ones().map(|slot| slot as u16).collect()
}

impl Machine {
    /// The members that it should have links to.
    pub fn peers(&self) -> impl Iterator<Item = Boot> {
        self.streams.keys().copied()
    }

    /// The slots whose changes a connected peer is sent.
    pub fn streamed(&self, peer: Boot) -> Option<&Slots> {
        self.streams
            .get(&peer)
            .filter(|stream| stream.link.is_some())
            .map(|stream| &stream.wanted)
    }

    /// Whether a peer needs any slot from this node.
    pub fn is_followed_by(&self, peer: Boot) -> bool {
        self.streams
            .get(&peer)
            .is_some_and(|stream| !stream.wanted.is_clear())
    }

    /// The slots of the copy under way to a peer.
    pub fn copying(&self, peer: Boot) -> Option<&Slots> {
        self.streams.get(&peer)?.link.as_ref()?.copying.as_ref()
    }

    /// A link to a peer has been made, or has broken.
    pub fn set_connected(&mut self, peer: Boot, connected: bool) {
        let copied = self.no_slots();
        let Some(stream) = self.streams.get_mut(&peer) else {
            return;
        };
        stream.link = connected.then(|| Link {
            copied,
            ..Link::default()
        });
        if connected {
            self.actions
                .push_back(Action::Send(peer, Message::Topology(self.topology.clone())));
            self.advance();
        }
    }

    /// The driver has sent the last key of a copy.
    pub fn copied(&mut self, peer: Boot) {
        let Some(link) = self.link_mut(peer) else {
            return;
        };
        let Some(slots) = link.copying.take() else {
            return;
        };
        let end = Message::End(listed(&slots));
        link.copied.union_with(&slots);
        link.unconfirmed.push_back(slots);
        self.actions.push_back(Action::Send(peer, end));
        self.advance();
    }

    /// The driver has sent the last key of an offer.
    pub fn offered(&mut self, peer: Boot, epoch: u64) {
        self.actions
            .push_back(Action::Send(peer, Message::Offered(epoch)));
    }

    /// Takes what came back on the link to a peer.
    pub fn replied(&mut self, peer: Boot, reply: Reply, now: u64) {
        match (reply, self.link_mut(peer)) {
            (Reply::Stale(topology), _) => self.adopt(topology, now),
            (Reply::Taken(epoch), _) => {
                self.settle(
                    |slot| matches!(slot, Slot::Releasing(to, since) if to == peer && since <= epoch),
                );
            }
            (Reply::Caught, Some(link)) => _ = link.unconfirmed.pop_front(),
            (Reply::Merged(epoch), Some(link)) => link.merged_at = epoch,
            (_, None) => {}
        }
        self.advance();
    }

    fn link_mut(&mut self, peer: Boot) -> Option<&mut Link> {
        self.streams.get_mut(&peer)?.link.as_mut()
    }

    /// Whether no hand-over is under way, and every peer has all that it needs from this node.
    pub(super) fn has_caught_up(&self) -> bool {
        self.hand_over_until.is_none() && self.streams.values().all(Stream::has_caught_up)
    }

    /// Keeps one stream for each other member, and tells each of the new topology.
    pub(super) fn restart_streams(&mut self, missed_some: bool) {
        let peers = self
            .topology
            .members
            .iter()
            .map(|member| member.boot)
            .filter(|boot| *boot != self.me.boot);
        let peers: Vec<_> = peers.filter(|_| self.phase().is_some()).collect();
        self.streams.retain(|boot, _| peers.contains(boot));
        for peer in peers {
            let Some(link) = &mut self.streams.entry(peer).or_default().link else {
                continue;
            };
            // Under a topology that this node never saw, the peer may have dropped what it was sent.
            if missed_some {
                link.copied.clear();
                link.copying.iter_mut().for_each(Slots::clear);
            }
            self.actions
                .push_back(Action::Send(peer, Message::Topology(self.topology.clone())));
        }
    }

    /// Works out which slots each peer needs.
    pub(super) fn aim_streams(&mut self) {
        let none = self.no_slots();
        self.streams
            .values_mut()
            .for_each(|stream| (stream.wanted, stream.owed) = (none.clone(), none.clone()));
        for (index, slot) in self.slots.iter().enumerate() {
            if let Slot::Releasing(to, _) = slot
                && let Some(stream) = self.streams.get_mut(to)
            {
                stream.wanted.insert(index);
                stream.owed.insert(index);
            } else if *slot == Slot::Serving {
                for holder in self.layout.holders(index) {
                    self.streams
                        .get_mut(&holder)
                        .into_iter()
                        .for_each(|stream| stream.wanted.insert(index));
                }
            }
        }
        for Stream { wanted, link, .. } in self.streams.values_mut() {
            let sent = link
                .iter_mut()
                .flat_map(|link| std::iter::once(&mut link.copied).chain(&mut link.copying));
            sent.for_each(|slots| slots.intersect_with(wanted));
        }
    }

    /// Sends whatever has become due.
    pub(super) fn advance(&mut self) {
        let (epoch, caught_up) = (self.topology.epoch, self.has_caught_up());
        let (mover, restoring) = (
            self.topology.mover().map(|mover| mover.boot),
            self.phase() == Some(Phase::Restoring),
        );
        for (&peer, Stream { wanted, owed, link }) in &mut self.streams {
            let Some(link) = link else { continue };
            let due = |sent_at: &mut u64| std::mem::replace(sent_at, epoch) < epoch;
            // Sent even if nothing is owed: a peer that missed a topology may think otherwise.
            if owed.is_subset(&link.copied) && due(&mut link.released_at) {
                self.actions
                    .extend((!owed.is_clear()).then_some(Action::Flush));
                self.actions
                    .push_back(Action::Send(peer, Message::Release(epoch)));
            }
            if link.copying.is_none() && !wanted.is_subset(&link.copied) {
                let mut missing = wanted.clone();
                missing.difference_with(&link.copied);
                self.actions.extend([
                    Action::Send(peer, Message::Begin(listed(&missing))),
                    Action::Copy(peer),
                ]);
                link.copying = Some(missing);
            }
            if caught_up && mover == Some(peer) && due(&mut link.ready_at) {
                self.actions
                    .push_back(Action::Send(peer, Message::Ready(epoch)));
            }
            if restoring
                && self.topology.ring().any(|member| member.boot == peer)
                && due(&mut link.offering_at)
            {
                self.actions.push_back(Action::Offer(peer, epoch));
            }
        }
    }
}
