//! Reports what keeps a node from joining or from replicating, once it has lasted.

use super::health::Health;
use crate::machine::StateMachine;

/// How long a joiner keeps its turn while it cannot get its slots.
const BLOCKED_JOIN_TIMEOUT_MS: u64 = 10_000;
/// A lack of room often ends with the cleanup after a change, so it is reported only after this.
const NO_ROOM_DELAY_MS: u64 = 3000;
const NO_ROOM_LOG_INTERVAL_MS: u64 = 60_000;

#[derive(Default)]
pub(super) struct Obstacles {
    give_up_turn_at_ms: Option<u64>,
    report_no_room_at_ms: Option<u64>,
}

impl Obstacles {
    pub(super) fn check(&mut self, machine: &mut StateMachine, health: Health, now_ms: u64) {
        self.check_room(machine, health, now_ms);
        self.check_join(machine, now_ms);
    }

    fn check_room(&mut self, machine: &StateMachine, health: Health, now_ms: u64) {
        let lacks_room_here = machine.lacks_room_for_own_slots();
        // While nodes are joining, as after the whole cluster has stopped, room is on its way.
        let is_resizing = machine.topology().turn_holder().is_some();
        if !lacks_room_here && (is_resizing || !health.lacks_room()) {
            self.report_no_room_at_ms = None;
            return;
        }
        let due_ms = *self
            .report_no_room_at_ms
            .get_or_insert(now_ms + NO_ROOM_DELAY_MS);
        if now_ms < due_ms {
            return;
        }
        self.report_no_room_at_ms = Some(now_ms + NO_ROOM_LOG_INTERVAL_MS);
        if lacks_room_here {
            tracing::error!("this node has no room for its slots; raise its --max-memory");
        } else {
            tracing::error!(
                unreplicated_slots = health.unreplicated_slots,
                stranded_keys = health.stranded_keys,
                "other nodes have no room for this node's keys; add a node, or raise --max-memory"
            );
        }
    }

    /// Keeps a joiner that cannot get its slots from blocking the joiners behind it.
    fn check_join(&mut self, machine: &mut StateMachine, now_ms: u64) {
        if !machine.has_turn_to_join() {
            self.give_up_turn_at_ms = None;
            return;
        }
        let unlinked = machine.topology().ring().find(|member| {
            let contact = machine.contacts.get(member.incarnation);
            !contact.has_link_to_this_node()
        });
        if unlinked.is_none() && !machine.lacks_room_for_own_slots() {
            self.give_up_turn_at_ms = None;
            return;
        }
        let due_ms = *self
            .give_up_turn_at_ms
            .get_or_insert(now_ms + BLOCKED_JOIN_TIMEOUT_MS);
        if now_ms < due_ms {
            return;
        }
        if let Some(member) = unlinked {
            tracing::error!(
                member = member.name,
                "a member cannot reach this node at {}; check --advertise",
                machine.me().address
            );
        }
        self.give_up_turn_at_ms = None;
        machine.yield_turn();
    }
}
