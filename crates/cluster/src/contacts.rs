//! What a node's own links tell it of whether each member is alive.

use std::collections::BTreeMap;

use crate::topology::{IncarnationId, Topology};

/// A live member sends ten heartbeats in this time.
const SILENCE_MS: u64 = 1000;

#[derive(Clone, Copy, Default)]
pub(crate) struct Contact {
    heard_at_ms: Option<u64>,
    has_link_to_this_node: bool,
    /// Whether a dial has been refused since the last link to the member.
    refuses_dials: bool,
    /// Whether its name has been free in etcd since then. If it has the name now, it is alive.
    pub(crate) has_been_challenged: bool,
}

impl Contact {
    /// Whether the member's process seems to have ended. A firewall can look the same.
    pub(crate) fn seems_gone(self) -> bool {
        self.refuses_dials && !self.has_link_to_this_node
    }

    pub(crate) fn is_talking(self, now_ms: u64) -> bool {
        !self.seems_gone() && self.heard_at_ms.is_some_and(|at| now_ms < at + SILENCE_MS)
    }

    pub(crate) fn has_link_to_this_node(self) -> bool {
        self.has_link_to_this_node
    }

    pub(crate) fn frame_received(&mut self, now_ms: u64) {
        self.has_link_to_this_node = true;
        self.heard_at_ms = Some(now_ms);
    }

    pub(crate) fn reply_received(&mut self, now_ms: u64) {
        self.heard_at_ms = Some(now_ms);
    }

    pub(crate) fn inbound_closed(&mut self) {
        self.has_link_to_this_node = false;
    }

    pub(crate) fn dial_refused(&mut self) {
        self.refuses_dials = true;
    }

    pub(crate) fn dial_succeeded(&mut self) {
        self.refuses_dials = false;
        self.has_been_challenged = false;
    }
}

/// One contact for each member.
#[derive(Default)]
pub(crate) struct Contacts(BTreeMap<IncarnationId, Contact>);

impl Contacts {
    pub(crate) fn set_topology(&mut self, topology: &Topology) {
        self.0.retain(|id, _| topology.contains(*id));
        for member in &topology.members {
            self.0.entry(member.incarnation).or_default();
        }
    }

    pub(crate) fn get(&self, id: IncarnationId) -> Contact {
        self.0.get(&id).copied().unwrap_or_default()
    }

    /// Does nothing unless `id` is a member's.
    pub(crate) fn update(&mut self, id: IncarnationId, change: impl FnOnce(&mut Contact)) {
        if let Some(contact) = self.0.get_mut(&id) {
            change(contact);
        }
    }
}
