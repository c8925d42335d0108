//! The list of members that all nodes agree on.
//!
//! These types are stored in etcd as JSON and sent to peers in postcard's encoding. So their JSON
//! names, and the order of their fields and variants, may never change.

use serde::{Deserialize, Serialize};

/// The most nodes in a cluster.
pub const MAX_MEMBERS: usize = 256;
/// The most followers of a slot.
pub const MAX_REPLICAS: u8 = 3;
/// The longest name or address of a member.
const MAX_TEXT_BYTES: usize = 512;

/// Tells one run of a node from its other runs under the same name. A node draws a new id when it
/// starts, and when it rejoins after an eviction.
pub type IncarnationId = u64;

/// A topology's number. Each change adds one.
pub type Epoch = u64;

/// How far a member has got in joining or leaving.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// The member offers the keys that it has, from a snapshot or from before an eviction.
    Restoring,
    /// The member waits for its turn, and then for a copy of its future slots.
    Joining,
    /// The member serves its slots.
    Active,
    /// The member still serves. It waits for its turn, and then for the next owners to catch up.
    Leaving,
    /// The member is off the ring, and is releasing its slots to their new owners.
    Left,
}

impl Phase {
    /// Whether a member in this phase owns slots.
    pub fn is_on_ring(self) -> bool {
        match self {
            Phase::Active | Phase::Leaving => true,
            Phase::Restoring | Phase::Joining | Phase::Left => false,
        }
    }

    /// The name that `INFO`, the metrics and the log show.
    pub fn name(self) -> &'static str {
        match self {
            Phase::Restoring => "restoring",
            Phase::Joining => "joining",
            Phase::Active => "active",
            Phase::Leaving | Phase::Left => "leaving",
        }
    }
}

/// One node of a cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    /// The name that places the node on the ring.
    pub name: String,
    /// The node's `host:port`, for clients and peers.
    pub address: String,
    /// Which run of the node this is.
    #[serde(rename = "boot")]
    pub incarnation: IncarnationId,
    /// How many followers each of its slots has.
    pub replicas: u8,
    /// How far it has got in joining or leaving.
    pub phase: Phase,
}

impl Member {
    fn is_within_limits(&self) -> bool {
        self.replicas <= MAX_REPLICAS
            && self.name.len() <= MAX_TEXT_BYTES
            && self.address.len() <= MAX_TEXT_BYTES
    }

    fn clashes_with(&self, other: &Member) -> bool {
        self.name == other.name || self.incarnation == other.incarnation
    }
}

/// The members of a cluster at one epoch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Topology {
    /// This topology's number.
    pub epoch: Epoch,
    /// The members, in the order in which they last changed phase. They take turns in this order.
    pub members: Vec<Member>,
}

impl Topology {
    /// The member with this id.
    pub fn member(&self, id: IncarnationId) -> Option<&Member> {
        self.members.iter().find(|member| member.incarnation == id)
    }

    /// Whether a member has this id.
    pub fn contains(&self, id: IncarnationId) -> bool {
        self.member(id).is_some()
    }

    /// The phase of the member with this id.
    pub(crate) fn phase_of(&self, id: IncarnationId) -> Option<Phase> {
        self.member(id).map(|member| member.phase)
    }

    /// Whether a member has this id and owns slots.
    pub fn is_on_ring(&self, id: IncarnationId) -> bool {
        self.phase_of(id).is_some_and(Phase::is_on_ring)
    }

    /// The members that own slots.
    pub fn ring(&self) -> impl Iterator<Item = &Member> {
        self.members
            .iter()
            .filter(|member| member.phase.is_on_ring())
    }

    /// The member whose turn it is to join or leave.
    ///
    /// A leaver goes first, because it has a deadline. The exception is the last member on the
    /// ring, which lets a joiner in to take its slots.
    pub(crate) fn turn_holder(&self) -> Option<&Member> {
        let leaver = self.first_in(Phase::Leaving);
        let joiner = self.first_in(Phase::Joining);
        if self.ring().count() > 1 {
            leaver.or(joiner)
        } else {
            joiner.or(leaver)
        }
    }

    /// Whether the topology is within the limits, and has no name or id twice.
    pub fn is_valid(&self) -> bool {
        if self.epoch == Epoch::MAX || self.members.len() > MAX_MEMBERS {
            return false;
        }
        for (index, member) in self.members.iter().enumerate() {
            let earlier = &self.members[..index];
            let is_duplicate = earlier.iter().any(|other| other.clashes_with(member));
            if is_duplicate || !member.is_within_limits() {
                return false;
            }
        }
        true
    }

    pub(crate) fn are_all_leaving(&self) -> bool {
        self.members
            .iter()
            .all(|member| member.phase == Phase::Leaving)
    }

    /// The next topology, which is empty.
    pub(crate) fn without_members(&self) -> Topology {
        Topology {
            epoch: self.epoch + 1,
            members: Vec::new(),
        }
    }

    fn first_in(&self, phase: Phase) -> Option<&Member> {
        self.members.iter().find(|member| member.phase == phase)
    }

    /// The next topology, without these members.
    pub(crate) fn without(&self, removed: &[IncarnationId]) -> Topology {
        let kept = self
            .members
            .iter()
            .filter(|member| !removed.contains(&member.incarnation));
        Topology {
            epoch: self.epoch + 1,
            members: kept.cloned().collect(),
        }
    }

    /// The next topology, in which `member` is last and is in `phase`.
    pub(crate) fn with_member_in(&self, member: &Member, phase: Phase) -> Topology {
        let mut next = self.without(&[member.incarnation]);
        next.members.push(Member {
            phase,
            ..member.clone()
        });
        next
    }
}
