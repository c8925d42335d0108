//! What has been sent to a peer on one link, and what is due next. Each link starts from nothing.

use std::collections::VecDeque;

use crate::action::Action;
use crate::exchange::{Exchange, Stage, Verdicts};
use crate::message::{Answer, Message};
use crate::slot_set::{SlotSet, pick, to_numbers};
use crate::topology::Epoch;
use crate::wire::Version;

pub(crate) struct Link {
    pub(crate) version: Version,
    actions: VecDeque<Action>,

    copy: Exchange,
    /// The slots whose changes are sent: those that have been copied, or are being copied.
    streamed: SlotSet,
    /// The slots whose copy has been sent.
    copied: SlotSet,
    /// The slots of each copy that has been sent and not acknowledged, oldest first.
    unacknowledged: VecDeque<SlotSet>,
    /// The slots that the peer has declined at this epoch.
    declined: SlotSet,

    offer: Exchange,
    offer_epoch: Epoch,

    release_sent_at: Epoch,
    last_caught_up: Option<Message>,
}

impl Link {
    pub(crate) fn new(version: Version) -> Link {
        Link {
            version,
            actions: VecDeque::new(),
            copy: Exchange::default(),
            streamed: SlotSet::new(),
            copied: SlotSet::new(),
            unacknowledged: VecDeque::new(),
            declined: SlotSet::new(),
            offer: Exchange::default(),
            offer_epoch: 0,
            release_sent_at: 0,
            last_caught_up: None,
        }
    }

    pub(crate) fn next_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    pub(crate) fn send(&mut self, message: Message) {
        self.actions.push_back(Action::Send(message));
    }

    /// Under a new topology, the peer is asked again for what it has declined. Slots that are being
    /// released are not, since their commands would be held for a whole copy.
    pub(crate) fn forget_declines(&mut self, releasing: &SlotSet) {
        self.declined.intersect_with(releasing);
        self.copy.retry_at_once();
        self.offer.retry_at_once();
    }

    /// Sends `Release` once for each epoch, as soon as the peer has all that it will take.
    pub(crate) fn release_if_due(&mut self, releasing: &SlotSet, epoch: Epoch) {
        if self.release_sent_at == epoch || !self.has_sent_or_been_declined(releasing) {
            return;
        }
        self.release_sent_at = epoch;
        if !releasing.is_clear() {
            self.actions.push_back(Action::Flush);
        }
        // It goes even with no slots, since a peer that missed a topology may wait for it.
        self.send(Message::Release(epoch));
    }

    pub(crate) fn report_caught_up(&mut self, epoch: Epoch, lacks_room: bool) {
        let message = if lacks_room && self.version > Version::V1 {
            Message::CaughtUpWithoutRoom(epoch)
        } else {
            Message::CaughtUp(epoch)
        };
        if self.last_caught_up.as_ref() != Some(&message) {
            self.last_caught_up = Some(message.clone());
            self.send(message);
        }
    }
}

/// Copies.
impl Link {
    pub(crate) fn streamed(&self) -> &SlotSet {
        &self.streamed
    }

    pub(crate) fn declined(&self) -> &SlotSet {
        &self.declined
    }

    pub(crate) fn slots_being_copied(&self) -> &SlotSet {
        &self.copy.slots
    }

    fn has_sent_or_been_declined(&self, slots: &SlotSet) -> bool {
        slots.is_subset(&(&self.copied | &self.declined))
    }

    /// Whether the peer has acknowledged or declined a copy of each of these slots.
    pub(crate) fn has_answered_for(&self, slots: &SlotSet) -> bool {
        let mut unacknowledged = self.unacknowledged.iter();
        self.has_sent_or_been_declined(slots) && unacknowledged.all(|copy| copy.is_disjoint(slots))
    }

    /// Forgets the copies of all other slots. Their changes are no longer sent, so the peer needs a
    /// new copy if it needs them again.
    pub(crate) fn retain_copies(&mut self, needed: &SlotSet) {
        self.copy.slots.intersect_with(needed);
        self.streamed.intersect_with(needed);
        self.copied.intersect_with(needed);
        self.declined.intersect_with(needed);
    }

    pub(crate) fn copy_if_due(&mut self, needed: &SlotSet, releasing: &SlotSet, now_ms: u64) {
        if !self.copy.may_request(now_ms) || needed.is_subset(&self.copied) {
            return;
        }
        let mut missing = needed.clone();
        missing.difference_with(&self.copied);
        missing.difference_with(&(&self.declined & releasing));
        if missing.is_clear() {
            return;
        }
        match self.version {
            Version::V1 => {
                self.copy.start(Stage::Sending, missing);
                self.begin_copy();
            }
            Version::V2 => {
                self.actions.push_back(Action::RequestCopy(missing.clone()));
                self.copy.start(Stage::Requested, missing);
            }
        }
    }

    pub(crate) fn copy_answered(&mut self, answer: &Answer, now_ms: u64) {
        let Some(verdicts) = self.copy.answered(answer, now_ms) else {
            return;
        };
        self.declined.union_with(&verdicts.declined);
        if !answer.wanted.is_empty() {
            // The peer has forgotten any earlier `CaughtUp`.
            self.last_caught_up = None;
        }
        if self.copy.stage == Stage::Sending {
            self.begin_copy();
        }
    }

    fn begin_copy(&mut self) {
        self.declined.difference_with(&self.copy.slots);
        self.streamed.union_with(&self.copy.slots);
        self.send(Message::CopyBegin(to_numbers(&self.copy.slots)));
        self.actions.push_back(Action::Copy);
    }

    pub(crate) fn copy_sent(&mut self) {
        let slots = self.copy.finish();
        self.send(Message::CopyEnd(to_numbers(&slots)));
        self.copied.union_with(&slots);
        self.unacknowledged.push_back(slots);
    }

    pub(crate) fn copy_acknowledged(&mut self) {
        self.unacknowledged.pop_front();
    }
}

/// Offers.
impl Link {
    pub(crate) fn slots_being_offered(&self) -> &SlotSet {
        &self.offer.slots
    }

    /// Leaves all other slots out of the offer under way.
    pub(crate) fn retain_offers(&mut self, to_offer: &SlotSet) {
        self.offer.slots.intersect_with(to_offer);
    }

    pub(crate) fn offer_if_due(&mut self, to_offer: &SlotSet, epoch: Epoch, now_ms: u64) {
        if !self.offer.may_request(now_ms) || to_offer.is_clear() {
            return;
        }
        self.offer_epoch = epoch;
        match self.version {
            Version::V1 => {
                self.offer.start(Stage::Sending, to_offer.clone());
                self.actions.push_back(Action::Offer);
            }
            Version::V2 => {
                self.offer.start(Stage::Requested, to_offer.clone());
                let request = Action::RequestOffer(to_offer.clone());
                self.actions.push_back(request);
            }
        }
    }

    pub(crate) fn offer_answered(&mut self, answer: &Answer, now_ms: u64) -> Option<Verdicts> {
        let verdicts = self.offer.answered(answer, now_ms)?;
        if self.offer.stage == Stage::Sending {
            self.send(Message::OfferBegin);
            self.actions.push_back(Action::Offer);
        }
        Some(verdicts)
    }

    pub(crate) fn offer_sent(&mut self) {
        self.offer.stage = Stage::Sent;
        self.send(Message::OfferEnd(self.offer_epoch));
    }

    /// Ends the offer, and returns those of its slots that the peer has `taken`.
    pub(crate) fn offer_taken(&mut self, taken: &[u16]) -> SlotSet {
        if self.offer.stage != Stage::Sent {
            return SlotSet::new();
        }
        pick(taken, &self.offer.finish())
    }
}
