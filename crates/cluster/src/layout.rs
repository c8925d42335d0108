//! Which members own and follow which slots under one topology.

use crate::topology::{IncarnationId, MAX_REPLICAS, Member, Phase, Topology};

/// Places slots on the ring of `names`. For each slot in turn, it gives the indexes of the slot's
/// first `depth` nodes.
///
/// Nodes use `tollgate_protocol::rank_nodes`. Tests use a ring with fewer slots.
pub type RankNodes = fn(names: &[&str], depth: usize) -> Vec<u16>;

/// How keys map to slots, and slots to nodes.
#[derive(Clone, Copy)]
pub struct Placement {
    /// How many slots there are.
    pub slot_count: u16,
    /// A key's slot.
    pub slot_of: fn(key: &[u8]) -> u16,
    /// Each slot's nodes.
    pub rank_nodes: RankNodes,
}

#[derive(Clone, Copy)]
struct RingMember {
    id: IncarnationId,
    replicas: u8,
}

/// Each slot's owner and followers. The followers are the members that would own the slot next.
#[derive(Default)]
struct Ring {
    members: Vec<RingMember>,
    /// `depth` indexes into `members` for each slot.
    ranks: Vec<u16>,
    depth: usize,
}

impl Ring {
    fn new<'a>(on_ring: impl IntoIterator<Item = &'a Member>, rank_nodes: RankNodes) -> Ring {
        let mut names = Vec::new();
        let mut members = Vec::new();
        for member in on_ring {
            names.push(member.name.as_str());
            members.push(RingMember {
                id: member.incarnation,
                replicas: member.replicas,
            });
        }
        let depth = members.len().min(usize::from(MAX_REPLICAS) + 1);
        Ring {
            members,
            ranks: rank_nodes(&names, depth),
            depth,
        }
    }

    /// A slot's owner, and then its followers. The owner's setting says how many follow.
    fn owner_and_followers(&self, slot: usize) -> impl Iterator<Item = IncarnationId> {
        let start = slot * self.depth;
        let ranks = self
            .ranks
            .get(start..start + self.depth)
            .unwrap_or_default();
        let count = match ranks.first() {
            Some(&owner) => 1 + usize::from(self.members[usize::from(owner)].replicas),
            None => 0,
        };
        ranks
            .iter()
            .take(count)
            .map(|&index| self.members[usize::from(index)].id)
    }
}

/// The ring as it is, and as it will be.
#[derive(Default)]
pub(crate) struct Layout {
    current: Ring,
    /// The ring once the turn holder has joined or left. It is empty if nobody has the turn.
    next: Ring,
}

impl Layout {
    pub(crate) fn new(topology: &Topology, rank_nodes: RankNodes) -> Layout {
        Layout {
            current: Ring::new(topology.ring(), rank_nodes),
            next: next_ring(topology, rank_nodes),
        }
    }

    pub(crate) fn owner(&self, slot: usize) -> Option<IncarnationId> {
        self.current.owner_and_followers(slot).next()
    }

    /// A slot's owner on the next ring, if some member has the turn.
    pub(crate) fn next_owner(&self, slot: usize) -> Option<IncarnationId> {
        self.next.owner_and_followers(slot).next()
    }

    /// A slot's followers other than `me` that are members of `topology`.
    pub(crate) fn other_followers(
        &self,
        slot: usize,
        me: IncarnationId,
        topology: &Topology,
    ) -> impl Iterator<Item = IncarnationId> {
        self.followers(slot)
            .filter(move |&id| id != me && topology.contains(id))
    }

    pub(crate) fn is_needed_by(&self, slot: usize, id: IncarnationId) -> bool {
        self.members_needing(slot).any(|member| member == id)
    }

    pub(crate) fn followers(&self, slot: usize) -> impl Iterator<Item = IncarnationId> {
        self.current.owner_and_followers(slot).skip(1)
    }

    /// The members that need a slot's keys, now or on the next ring. A member may come twice.
    pub(crate) fn members_needing(&self, slot: usize) -> impl Iterator<Item = IncarnationId> {
        let current = self.current.owner_and_followers(slot);
        current.chain(self.next.owner_and_followers(slot))
    }
}

fn next_ring(topology: &Topology, rank_nodes: RankNodes) -> Ring {
    let Some(turn_holder) = topology.turn_holder() else {
        return Ring::default();
    };
    let mut on_ring: Vec<&Member> = topology.ring().collect();
    if turn_holder.phase == Phase::Joining {
        on_ring.push(turn_holder);
    } else {
        on_ring.retain(|member| member.incarnation != turn_holder.incarnation);
    }
    Ring::new(on_ring, rank_nodes)
}
