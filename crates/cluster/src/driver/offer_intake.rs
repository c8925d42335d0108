//! The owner's side of an offer on one link.

use super::room::{Allowance, Promise, Room};
use crate::lineage::Position;
use crate::machine::{OfferNeed, StateMachine};
use crate::message::{Answer, Inventory};
use crate::slot_set::{self, SlotSet};
use crate::topology::{IncarnationId, Phase};

pub(super) struct OfferIntake {
    peer: IncarnationId,
    /// The slots whose offered keys are merged with the node's.
    pub(super) merging: SlotSet,
    /// The slots whose offered keys replace the node's, because they are a fresher replica.
    pub(super) replacing: SlotSet,
    /// How recent that replica of each slot is.
    fresher: Vec<(usize, Position)>,
    pub(super) promise: Promise,
}

impl OfferIntake {
    pub(super) fn new(peer: IncarnationId, slot_count: usize) -> OfferIntake {
        OfferIntake {
            peer,
            merging: SlotSet::with_capacity(slot_count),
            replacing: SlotSet::with_capacity(slot_count),
            fresher: Vec::new(),
            promise: Promise::default(),
        }
    }

    /// This must follow every change of the routes.
    pub(super) fn follow_routes(&mut self, machine: &StateMachine) {
        slot_set::retain(&mut self.merging, |slot| machine.serves(slot));
        slot_set::retain(&mut self.replacing, |slot| machine.is_promoting(slot));
    }

    pub(super) fn answer(
        &mut self,
        request: &Inventory<Option<Position>>,
        machine: &mut StateMachine,
        mut room: Room,
        now_ms: u64,
    ) -> Answer {
        *self = OfferIntake::new(self.peer, machine.slot_count());
        let allowance = match machine.topology().phase_of(self.peer) {
            Some(Phase::Restoring | Phase::Joining) => room.allowance_for_joiner(request.sizes()),
            Some(Phase::Active | Phase::Leaving | Phase::Left) | None => Allowance::OwnKeys,
        };
        let mut answer = Answer::default();
        let mut is_about_promotion = false;
        let mut must_wait_to_fetch = false;
        for group in &request.groups {
            for &size in &group.slots {
                let slot = usize::from(size.slot);
                is_about_promotion |= machine.is_promoting(slot);
                match machine.judge_offer(slot, group.origin) {
                    OfferNeed::Later => {}
                    OfferNeed::Nothing => answer.not_needed.push(size.slot),
                    OfferNeed::Merge if size.keys == 0 => answer.not_needed.push(size.slot),
                    OfferNeed::Merge if room.take(size, allowance) => {
                        self.merging.insert(slot);
                        answer.wanted.push(size.slot);
                    }
                    OfferNeed::Replace(_) if !machine.promotion().may_fetch_from(self.peer) => {
                        must_wait_to_fetch = true;
                    }
                    OfferNeed::Replace(position) if room.take(size, allowance) => {
                        self.replacing.insert(slot);
                        self.fresher.push((slot, position));
                        answer.wanted.push(size.slot);
                    }
                    OfferNeed::Merge | OfferNeed::Replace(_) => answer.declined.push(size.slot),
                }
            }
        }
        if !self.fresher.is_empty() {
            machine.promotion().start_fetch(self.peer, now_ms);
        } else if is_about_promotion && !must_wait_to_fetch {
            machine.promotion().heard_from(self.peer);
        }
        self.promise = room.promise;
        answer
    }

    /// In version 1, a snapshot's keys come without a request.
    pub(super) fn accept_unasked(&mut self, machine: &StateMachine) {
        if self.merging.is_clear() {
            let served = (0..machine.slot_count()).filter(|&slot| machine.serves(slot));
            self.merging.extend(served);
        }
    }

    /// Returns the slots whose keys have all been taken.
    pub(super) fn offer_ended(&mut self, machine: &mut StateMachine, now_ms: u64) -> Vec<u16> {
        for &(slot, position) in &self.fresher {
            if self.replacing.contains(slot) {
                machine.replica_replaced(slot, position);
            }
        }
        machine.promotion().end_fetch(self.peer, now_ms);
        let taken = slot_set::to_numbers(&(&self.merging | &self.replacing));
        *self = OfferIntake::new(self.peer, machine.slot_count());
        taken
    }
}
