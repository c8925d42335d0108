//! The list of members that all nodes agree on.

use serde::{Deserialize, Serialize};

/// The most nodes in a cluster.
pub const MAX_MEMBERS: usize = 256;
/// The most followers of a slot.
pub const MAX_REPLICAS: u8 = 3;

/// One life of a node. It gets a new one when it starts, and when it finds that it was given up for dead.
pub type Boot = u64;

/// Where a member is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// It is offering its snapshot's records to their owners.
    Restoring,
    /// It waits for its turn, or follows its future slots until it has caught up.
    Joining,
    /// It serves its slots.
    Active,
    /// It still serves, and waits for its turn or for its heirs to catch up.
    Leaving,
    /// It is handing its slots over.
    Left,
}

impl Phase {
    /// Whether a member in this phase owns slots.
    pub fn is_on_ring(self) -> bool {
        matches!(self, Phase::Active | Phase::Leaving)
    }

    /// As it is shown.
    pub fn name(self) -> &'static str {
        match self {
            Phase::Restoring => "restoring",
            Phase::Joining => "joining",
            Phase::Active => "active",
            Phase::Leaving | Phase::Left => "leaving",
        }
    }
}

/// One node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    /// What places it on the ring.
    pub name: String,
    /// Its `host:port`, for clients and peers.
    pub address: String,
    /// Which life of it this is.
    pub boot: Boot,
    /// How many followers its slots have.
    pub replicas: u8,
    /// Where it is in its life.
    pub phase: Phase,
}

/// The members, in the order in which they last changed phase.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Topology {
    /// One more with each change.
    pub epoch: u64,
    /// The members.
    pub members: Vec<Member>,
}

impl Topology {
    /// The member with this boot.
    pub fn member(&self, boot: Boot) -> Option<&Member> {
        self.members.iter().find(|member| member.boot == boot)
    }

    /// The members that own slots.
    pub fn ring(&self) -> impl Iterator<Item = &Member> {
        self.members
            .iter()
            .filter(|member| member.phase.is_on_ring())
    }

    /// Whose turn it is to join or leave. A leaver has a deadline, so it goes first, unless it is the
    /// last on the ring and a joiner could take its slots.
    pub fn mover(&self) -> Option<&Member> {
        let first = |phase| self.members.iter().find(|member| member.phase == phase);
        let (leaver, joiner) = (first(Phase::Leaving), first(Phase::Joining));
        if self.ring().count() > 1 {
            leaver.or(joiner)
        } else {
            joiner.or(leaver)
        }
    }

    /// Whether it is within the limits that nodes keep to.
    pub fn is_sound(&self) -> bool {
        let sound = |(index, member): (usize, &Member)| {
            member.replicas <= MAX_REPLICAS
                && member.name.len().max(member.address.len()) <= 512
                && self.members[..index]
                    .iter()
                    .all(|other| other.name != member.name && other.boot != member.boot)
        };
        self.epoch < u64::MAX
            && self.members.len() <= MAX_MEMBERS
            && self.members.iter().enumerate().all(sound)
    }

    /// The next topology, without the members that `gone` picks and with `newest` at the end.
    pub(crate) fn next(&self, gone: impl Fn(&Member) -> bool, newest: Option<Member>) -> Topology {
        let kept = self.members.iter().filter(|member| !gone(member)).cloned();
        Topology {
            epoch: self.epoch + 1,
            members: kept.chain(newest).collect(),
        }
    }
}
