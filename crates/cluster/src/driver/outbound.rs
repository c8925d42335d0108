//! One link on which a node sends.

use super::fault::LinkFault;
use super::heartbeats::Heartbeats;
use super::send_queue::SendQueue;
use super::transfers::Transfers;
use crate::message::Message;
use crate::topology::Epoch;
use crate::wire::{Control, Version};

/// A follower that is further behind than this gets a new link, and a full copy.
const MAX_LAG_MS: u64 = 10_000;

pub(super) struct Outbound {
    version: Version,
    pub(super) queue: SendQueue,
    pub(super) transfers: Transfers,
    pub(super) heartbeats: Heartbeats,
}

impl Outbound {
    pub(super) fn new(version: Version) -> Outbound {
        Outbound {
            version,
            queue: SendQueue::default(),
            transfers: Transfers::default(),
            heartbeats: Heartbeats::default(),
        }
    }

    pub(super) fn send(&mut self, message: Message) {
        self.queue.push(Control::Message(message).encode());
    }

    /// The changes up to `at_ms` must have been queued.
    pub(super) fn send_heartbeat(&mut self, at_ms: u64, epoch: Epoch) {
        let heartbeat = match self.version {
            Version::V1 => Control::Echo,
            Version::V2 => Control::Heartbeat { at_ms, epoch },
        };
        self.queue.push(heartbeat.encode());
        self.heartbeats.sent(at_ms);
    }

    pub(super) fn check(&self, now_ms: u64) -> Result<(), LinkFault> {
        if self.heartbeats.lag_ms(now_ms) >= MAX_LAG_MS {
            return Err(LinkFault::TooFarBehind);
        }
        self.queue.check()
    }
}
