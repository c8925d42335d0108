//! The receiver's side of the copies on one link: which slots it has agreed to, and which it has.

use std::rc::Rc;

use super::room::{Allowance, Promise, Room};
use crate::lineage::{Lineage, Position};
use crate::machine::{CopyNeed, StateMachine};
use crate::message::{Answer, Inventory, SlotSize};
use crate::slot_set::{self, SlotSet};
use crate::topology::IncarnationId;

pub(super) struct CopyIntake {
    peer: IncarnationId,
    /// The slots whose records are loaded.
    pub(super) accepted: SlotSet,
    /// The accepted slots whose copy has ended, so that the stream keeps them current.
    pub(super) complete: SlotSet,
    /// The last request, which has the lineages of the copy under way.
    request: Option<Inventory<Lineage>>,
    pub(super) promise: Promise,
    /// The time of the peer's last heartbeat, on its clock.
    heartbeat_ms: u64,
}

impl CopyIntake {
    pub(super) fn new(peer: IncarnationId, slot_count: usize) -> CopyIntake {
        CopyIntake {
            peer,
            accepted: SlotSet::with_capacity(slot_count),
            complete: SlotSet::with_capacity(slot_count),
            request: None,
            promise: Promise::default(),
            heartbeat_ms: 0,
        }
    }

    /// This must follow every change of the routes.
    pub(super) fn follow_routes(&mut self, machine: &StateMachine) {
        slot_set::retain(&mut self.accepted, |slot| machine.accepts(self.peer, slot));
        self.complete.intersect_with(&self.accepted);
        let accepted = &self.accepted;
        self.promise
            .slots
            .retain(|size| accepted.contains(size.slot.into()));
    }

    /// `expected` has the slots that any link has been promised.
    pub(super) fn answer(
        &mut self,
        request: Inventory<Lineage>,
        machine: &mut StateMachine,
        mut room: Room,
        expected: &SlotSet,
    ) -> Answer {
        let mut answer = Answer::default();
        let mut own_slots = Vec::new();
        let mut replicas = Vec::new();
        for group in &request.groups {
            for &size in &group.slots {
                let slot = usize::from(size.slot);
                self.accepted.remove(slot);
                self.complete.remove(slot);
                match machine.judge_copy(self.peer, slot, &group.origin) {
                    CopyNeed::IfThereIsRoom if machine.is_to_own(slot) => own_slots.push(size),
                    CopyNeed::IfThereIsRoom => replicas.push(size),
                    CopyNeed::Declined => answer.declined.push(size.slot),
                    CopyNeed::Later => {}
                }
            }
        }

        let mut without_room = SlotSet::with_capacity(machine.slot_count());
        let mut take_all = |room: &mut Room, sizes: &[SlotSize], allowance| {
            for &size in sizes {
                if room.take(size, allowance) {
                    self.accepted.insert(size.slot.into());
                    answer.wanted.push(size.slot);
                } else {
                    without_room.insert(size.slot.into());
                    answer.declined.push(size.slot);
                }
            }
        };
        take_all(&mut room, &own_slots, Allowance::OwnKeys);
        set_room_aside_for_other_owners(self.peer, &request, machine, &mut room, expected);
        take_all(&mut room, &replicas, Allowance::Replicas);

        let wanted = slot_set::pick(&answer.wanted, &self.accepted);
        machine.copy_judged(self.peer, &wanted, &without_room);
        self.promise = room.promise;
        self.request = Some(request);
        answer
    }

    /// In version 1, a copy comes without a request.
    pub(super) fn accept_unasked(&mut self, slots: &[u16], machine: &StateMachine) {
        for &slot in slots {
            let slot = usize::from(slot);
            if slot < machine.slot_count() && machine.accepts(self.peer, slot) {
                self.accepted.insert(slot);
            }
        }
    }

    pub(super) fn copy_ended(&mut self, slots: &[u16], machine: &mut StateMachine) {
        self.promise = Promise::default();
        let Some(request) = self.request.take() else {
            return;
        };
        let ended = slot_set::pick(slots, &self.accepted);
        for group in request.groups {
            let position = Position {
                lineage: group.origin.id,
                writer: self.peer,
                at_ms: self.heartbeat_ms,
            };
            let lineage = Rc::new(group.origin);
            for slot in group.slots.iter().map(|size| usize::from(size.slot)) {
                if ended.contains(slot) {
                    self.complete.insert(slot);
                    machine.replica_completed(slot, lineage.clone(), position);
                }
            }
        }
    }

    pub(super) fn heartbeat(&mut self, at_ms: u64, machine: &mut StateMachine) {
        self.heartbeat_ms = at_ms;
        machine.replicas_advanced(&self.complete, at_ms);
    }
}

/// Keeps one peer's replicas from taking the room for slots that the node is to own and that other
/// peers have yet to ask about. Those are assumed to be of this request's average size.
fn set_room_aside_for_other_owners(
    peer: IncarnationId,
    request: &Inventory<Lineage>,
    machine: &StateMachine,
    room: &mut Room,
    expected: &SlotSet,
) {
    let key_count: u64 = request.sizes().map(|size| u64::from(size.keys)).sum();
    let average = key_count / request.sizes().count().max(1) as u64;
    for slot in 0..machine.slot_count() {
        let owner = machine.owner(slot);
        let is_with_another = owner != Some(peer) && owner != Some(machine.incarnation());
        if is_with_another && machine.is_to_own(slot) && !expected.contains(slot) {
            room.set_aside(SlotSize {
                slot: slot as u16,
                keys: average as u32,
            });
        }
    }
}
