//! What a node's own links tell it of each member: whether it is alive, and what it speaks.

use std::collections::BTreeMap;

use crate::topology::{IncarnationId, Topology};
use crate::wire::Version;

/// A live member sends ten heartbeats in this time.
const SILENCE_MS: u64 = 1000;
/// A longer gap between ticks is a stall of this node, in which it could hear nobody.
const MAX_TICK_GAP_MS: u64 = 100;

#[derive(Clone, Copy, Default)]
pub(crate) struct Contact {
    /// `None` until the member is first heard.
    silent_for_ms: Option<u64>,
    has_link_to_this_node: bool,
    /// Whether a dial has been refused since the last link to the member.
    refuses_dials: bool,
    /// Whether its name has been free in etcd since then. If it has the name now, it is alive.
    pub(crate) has_been_challenged: bool,
    /// `None` until the first link. It outlasts the links, since an upgrade is a new incarnation.
    pub(crate) version: Option<Version>,
}

impl Contact {
    /// Whether the member's process seems to have ended. A firewall can look the same.
    pub(crate) fn seems_gone(self) -> bool {
        self.refuses_dials && !self.has_link_to_this_node
    }

    pub(crate) fn is_talking(self) -> bool {
        !self.seems_gone() && self.silent_for_ms.is_some_and(|ms| ms < SILENCE_MS)
    }

    pub(crate) fn has_link_to_this_node(self) -> bool {
        self.has_link_to_this_node
    }

    pub(crate) fn frame_received(&mut self) {
        self.has_link_to_this_node = true;
        self.silent_for_ms = Some(0);
    }

    /// A client can open a link in a member's name, so this never overrules a dial.
    pub(crate) fn spoke_on_own_link(&mut self, version: Version) {
        self.version.get_or_insert(version);
    }

    pub(crate) fn reply_received(&mut self) {
        self.silent_for_ms = Some(0);
    }

    pub(crate) fn inbound_closed(&mut self) {
        self.has_link_to_this_node = false;
    }

    pub(crate) fn dial_refused(&mut self) {
        self.refuses_dials = true;
    }

    pub(crate) fn dial_succeeded(&mut self, version: Version) {
        self.version = Some(version);
        self.refuses_dials = false;
        self.has_been_challenged = false;
    }
}

/// One contact for each member.
#[derive(Default)]
pub(crate) struct Contacts {
    contacts: BTreeMap<IncarnationId, Contact>,
    last_tick_ms: u64,
}

impl Contacts {
    pub(crate) fn set_topology(&mut self, topology: &Topology) {
        self.contacts.retain(|id, _| topology.contains(*id));
        for member in &topology.members {
            self.contacts.entry(member.incarnation).or_default();
        }
    }

    pub(crate) fn tick(&mut self, now_ms: u64) {
        let elapsed_ms = (now_ms - self.last_tick_ms).min(MAX_TICK_GAP_MS);
        self.last_tick_ms = now_ms;
        for contact in self.contacts.values_mut() {
            if let Some(silent_for_ms) = &mut contact.silent_for_ms {
                *silent_for_ms += elapsed_ms;
            }
        }
    }

    pub(crate) fn get(&self, id: IncarnationId) -> Contact {
        self.contacts.get(&id).copied().unwrap_or_default()
    }

    /// Does nothing unless `id` is a member's.
    pub(crate) fn update(&mut self, id: IncarnationId, change: impl FnOnce(&mut Contact)) {
        if let Some(contact) = self.contacts.get_mut(&id) {
            change(contact);
        }
    }
}
