//! One link on which a node receives.

use tollgate_store::{Chunk, LoadMode, Store};

use super::copy_intake::CopyIntake;
use super::fault::LinkFault;
use super::host::Host;
use super::offer_intake::OfferIntake;
use super::stale_keys::StaleKeys;
use crate::layout::Placement;
use crate::machine::StateMachine;
use crate::message::Message;
use crate::slot_set::{self, SlotSet};
use crate::topology::IncarnationId;
use crate::wire::{Purpose, Version};

/// How long a link waits for the topology that its peer has announced.
const TOPOLOGY_TIMEOUT_MS: u64 = 2000;

pub(super) struct Inbound {
    pub(super) version: Version,
    pub(super) copies: CopyIntake,
    pub(super) offers: OfferIntake,
    /// Whether the node has agreed to any keys on this link, which allows large frames.
    pub(super) has_agreed_to_keys: bool,
    stale_in_copy: StaleKeys,
    stale_in_offer: StaleKeys,
    waiting_for_topology_since: Option<u64>,
}

impl Inbound {
    pub(super) fn new(peer: IncarnationId, version: Version, slot_count: usize) -> Inbound {
        Inbound {
            version,
            copies: CopyIntake::new(peer, slot_count),
            offers: OfferIntake::new(peer, slot_count),
            has_agreed_to_keys: false,
            stale_in_copy: StaleKeys::default(),
            stale_in_offer: StaleKeys::default(),
            waiting_for_topology_since: None,
        }
    }

    pub(super) fn follow_routes(&mut self, machine: &StateMachine) {
        self.copies.follow_routes(machine);
        self.offers.follow_routes(machine);
        if self.version == Version::V1 {
            // The peer starts its offer again, for the slots that this node serves now.
            self.offers.merging.clear();
        }
    }

    /// The memory of the keys that the node has agreed to and that have yet to arrive.
    pub(super) fn promised_bytes(&self, store: &Store) -> u64 {
        let copies = self.copies.promise.outstanding_bytes(store);
        copies.saturating_add(self.offers.promise.outstanding_bytes(store))
    }

    /// Starts or continues the wait for a topology. Returns whether it has just started.
    pub(super) fn wait_for_topology(&mut self, now_ms: u64) -> Result<bool, LinkFault> {
        let Some(since) = self.waiting_for_topology_since else {
            self.waiting_for_topology_since = Some(now_ms);
            return Ok(true);
        };
        if now_ms > since + TOPOLOGY_TIMEOUT_MS {
            return Err(LinkFault::UnknownTopology);
        }
        Ok(false)
    }

    pub(super) fn topology_arrived(&mut self) {
        self.waiting_for_topology_since = None;
    }

    pub(super) fn load(
        &self,
        purpose: Purpose,
        bytes: &[u8],
        placement: Placement,
        host: &dyn Host,
    ) -> Result<(), LinkFault> {
        let chunk = Chunk::parse(bytes).map_err(|_| LinkFault::MalformedFrame)?;
        let load = |slots: &SlotSet, mode| {
            if slots.is_clear() {
                return Ok(());
            }
            let is_wanted = |key: &[u8]| slots.contains((placement.slot_of)(key).into());
            host.store()
                .load(chunk, host.store_time(), mode, is_wanted)
                .map_err(|_| LinkFault::MalformedFrame)
        };
        match purpose {
            Purpose::Replace => load(&self.copies.accepted, LoadMode::Replace),
            Purpose::Offer => {
                load(&self.offers.merging, LoadMode::Merge)?;
                load(&self.offers.replacing, LoadMode::Replace)
            }
        }
    }

    /// Takes one step of the scan that must precede a message. Returns whether the scan is over.
    pub(super) fn scan_before(&mut self, message: &Message, store: &Store) -> bool {
        let accepted = &self.copies.accepted;
        let replacing = &self.offers.replacing;
        match message {
            Message::CopyBegin(slots) => self
                .stale_in_copy
                .mark(store, &slot_set::pick(slots, accepted)),
            Message::CopyEnd(slots) => self
                .stale_in_copy
                .drop_marked(store, &slot_set::pick(slots, accepted)),
            Message::OfferBegin => self.stale_in_offer.mark(store, replacing),
            Message::OfferEnd(_) => self.stale_in_offer.drop_marked(store, replacing),
            Message::Topology(_)
            | Message::Release(_)
            | Message::CaughtUp(_)
            | Message::CaughtUpWithoutRoom(_)
            | Message::CopyRequest(_)
            | Message::OfferRequest(_) => true,
        }
    }
}
