//! The sender's side of one request, and of the transfer that follows it. Copies and offers both go
//! this way: the sender lists some slots, and the receiver says which of them it wants.

use crate::message::Answer;
use crate::slot_set::{SlotSet, pick};

/// How soon to ask again for slots that the receiver could not judge yet.
const RETRY_DELAY_MS: u64 = 40;
/// How soon to ask again for slots that it had no room for.
const DECLINED_RETRY_DELAY_MS: u64 = 500;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Stage {
    #[default]
    Idle,
    Requested,
    Sending,
    /// An offer waits for its acknowledgement.
    Sent,
}

#[derive(Default)]
pub(crate) struct Exchange {
    pub(crate) stage: Stage,
    /// The slots that have been requested, or that are being sent.
    pub(crate) slots: SlotSet,
    retry_at_ms: u64,
}

/// An [`Answer`], within the slots that are still of interest.
pub(crate) struct Verdicts {
    pub(crate) declined: SlotSet,
    pub(crate) not_needed: SlotSet,
}

impl Exchange {
    pub(crate) fn may_request(&self, now_ms: u64) -> bool {
        self.stage == Stage::Idle && now_ms >= self.retry_at_ms
    }

    pub(crate) fn start(&mut self, stage: Stage, slots: SlotSet) {
        self.stage = stage;
        self.slots = slots;
    }

    /// Moves on to sending the wanted slots, if there are any. An unasked answer gives `None`.
    pub(crate) fn answered(&mut self, answer: &Answer, now_ms: u64) -> Option<Verdicts> {
        if self.stage != Stage::Requested {
            return None;
        }
        let wanted = pick(&answer.wanted, &self.slots);
        let verdicts = Verdicts {
            declined: pick(&answer.declined, &self.slots),
            not_needed: pick(&answer.not_needed, &self.slots),
        };
        let judged = &(&wanted | &verdicts.declined) | &verdicts.not_needed;
        if !self.slots.is_subset(&judged) {
            self.retry_at_ms = now_ms + RETRY_DELAY_MS;
        } else if !verdicts.declined.is_clear() {
            self.retry_at_ms = now_ms + DECLINED_RETRY_DELAY_MS;
        }
        let stage = if wanted.is_clear() {
            Stage::Idle
        } else {
            Stage::Sending
        };
        self.start(stage, wanted);
        Some(verdicts)
    }

    /// Ends the transfer, and returns its slots.
    pub(crate) fn finish(&mut self) -> SlotSet {
        self.stage = Stage::Idle;
        std::mem::take(&mut self.slots)
    }

    /// Under a new topology there is no reason to wait.
    pub(crate) fn retry_at_once(&mut self) {
        self.retry_at_ms = 0;
    }
}
