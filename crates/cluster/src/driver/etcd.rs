//! What a node wants written to etcd, given what it has seen there.

use crate::failure_detector::Leases;
use crate::machine::StateMachine;
use crate::topology::{Epoch, IncarnationId, Topology};

/// A write to etcd. It may succeed only if the keys that it depends on are as the driver last saw
/// them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EtcdWrite {
    /// Put this id under the node's name and lease. It depends on that name.
    ClaimName(IncarnationId),
    /// Delete another node's name. It depends on that name.
    FreeName(String),
    /// Replace the topology. It depends on the topology, the node's name, and the name of each
    /// member that is removed.
    Topology(Topology),
}

/// What etcd held when the node last heard from it.
pub(super) struct SeenInEtcd {
    epoch: Epoch,
    /// Who has this node's name.
    name_holder: Option<IncarnationId>,
    /// Whether that is another process.
    is_name_with_another: bool,
}

impl SeenInEtcd {
    pub(super) fn new(
        epoch: Epoch,
        leases: &Leases,
        name: &str,
        own_incarnations: &[IncarnationId],
    ) -> SeenInEtcd {
        let name_holder = leases.get(name).copied();
        SeenInEtcd {
            epoch,
            name_holder,
            is_name_with_another: name_holder.is_some_and(|id| !own_incarnations.contains(&id)),
        }
    }

    pub(super) fn must_wait_for_name(&self, machine: &StateMachine) -> bool {
        // If this node is a member of the latest topology, the holder is not. It is a newcomer, or an
        // old incarnation that a restored etcd has brought back.
        let is_member = machine.phase().is_some() && machine.topology().epoch >= self.epoch;
        self.is_name_with_another && !is_member
    }

    pub(super) fn next_write(&self, machine: &StateMachine, now_ms: u64) -> Option<EtcdWrite> {
        if self.must_wait_for_name(machine) {
            return None;
        }
        if self.name_holder != Some(machine.incarnation()) {
            return Some(EtcdWrite::ClaimName(machine.incarnation()));
        }
        if let Some(proposal) = machine.proposal(now_ms) {
            return Some(EtcdWrite::Topology(proposal));
        }
        // An etcd that was wiped or restored from a backup is told what the cluster knows.
        if machine.topology().epoch > self.epoch {
            return Some(EtcdWrite::Topology(machine.topology().clone()));
        }
        let member = machine.member_to_challenge()?;
        Some(EtcdWrite::FreeName(member.name.clone()))
    }
}
