//! Which members have which slots under one topology.

use crate::{Boot, MAX_REPLICAS, Member, Phase, Topology};

/// For each slot in turn, the indexes of its first `depth` nodes on the ring of `names`.
///
/// Nodes use [`tollgate_protocol::rank_nodes`]. Tests use a ring with fewer slots.
pub type Placer = fn(names: &[&str], depth: usize) -> Vec<u16>;

/// For each slot, its owner and then its followers: the nodes that would own it next.
#[derive(Default)]
struct Holders {
    /// Each member's boot and number of replicas.
    members: Vec<(Boot, u8)>,
    ranks: Vec<u16>,
    depth: usize,
}

impl Holders {
    fn new<'a>(ring: impl Iterator<Item = &'a Member>, place: Placer) -> Holders {
        let (names, members): (Vec<_>, Vec<_>) = ring
            .map(|member| (&*member.name, (member.boot, member.replicas)))
            .unzip();
        let depth = names.len().min(usize::from(MAX_REPLICAS) + 1);
        Holders {
            ranks: place(&names, depth),
            members,
            depth,
        }
    }

    fn of(&self, slot: usize) -> impl Iterator<Item = Boot> {
        let ranks = self
            .ranks
            .get(slot * self.depth..(slot + 1) * self.depth)
            .unwrap_or_default();
        let members = ranks.iter().map(|index| self.members[usize::from(*index)]);
        let replicas = members.clone().next().map_or(0, |(_, replicas)| replicas);
        members
            .take(usize::from(replicas) + 1)
            .map(|(boot, _)| boot)
    }
}

#[derive(Default)]
pub(crate) struct Layout {
    present: Holders,
    /// As they will be when the member whose turn it is has joined or left.
    coming: Holders,
}

impl Layout {
    pub(crate) fn new(topology: &Topology, place: Placer) -> Layout {
        let coming = topology.mover().map(|mover| {
            let others = topology.ring().filter(|member| member.boot != mover.boot);
            Holders::new(
                others.chain(Some(mover).filter(|mover| mover.phase == Phase::Joining)),
                place,
            )
        });
        Layout {
            present: Holders::new(topology.ring(), place),
            coming: coming.unwrap_or_default(),
        }
    }

    pub(crate) fn owner(&self, slot: usize) -> Option<Boot> {
        self.present.of(slot).next()
    }

    pub(crate) fn followers(&self, slot: usize) -> impl Iterator<Item = Boot> {
        self.present.of(slot).skip(1)
    }

    /// All who need the slot's keys, now or after the coming change. Some may come twice.
    pub(crate) fn holders(&self, slot: usize) -> impl Iterator<Item = Boot> {
        self.present.of(slot).chain(self.coming.of(slot))
    }
}
