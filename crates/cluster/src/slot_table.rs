//! Which slots a node serves, and which it is handing over or taking over.
//!
//! ```text
//!             gains the slot            Release arrives
//!  Elsewhere ───────────────► Awaiting ────────────────► Serving
//!      ▲                                                    │
//!      └───────────────────── Releasing ◄───────────────────┘
//!          ReleaseAck arrives              loses the slot
//! ```
//!
//! In a failover the old owner is gone, so a slot goes straight from `Elsewhere` to `Serving`. It
//! goes through `Promoting` if it has other followers, one of which may have a fresher replica.

use crate::layout::Layout;
use crate::topology::{Epoch, IncarnationId, Topology};

/// How long commands are held for a hand-over with a member that is alive but unreachable.
const HAND_OVER_TIMEOUT_MS: u64 = 10_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SlotState {
    /// Another node serves the slot, or none does.
    Elsewhere,
    /// This node owns the slot, and waits for the old owner to release it at `since` or later.
    Awaiting { from: IncarnationId, since: Epoch },
    /// This node owns the slot since `from` was evicted, and waits for its other followers' offers.
    Promoting { from: IncarnationId },
    /// This node serves the slot.
    Serving,
    /// This node has stopped serving the slot, and waits for the new owner to acknowledge that.
    /// A redirect before then could send a client back and forth.
    Releasing { to: IncarnationId, since: Epoch },
}

impl SlotState {
    fn is_in_hand_over(self) -> bool {
        match self {
            SlotState::Awaiting { .. }
            | SlotState::Promoting { .. }
            | SlotState::Releasing { .. } => true,
            SlotState::Elsewhere | SlotState::Serving => false,
        }
    }

    /// The next state of a slot that this node owns under `topology`.
    fn when_owned_here(
        self,
        old_owner: Option<IncarnationId>,
        has_other_followers: bool,
        topology: &Topology,
    ) -> SlotState {
        match self {
            SlotState::Elsewhere => match old_owner {
                Some(from) if topology.contains(from) => SlotState::Awaiting {
                    from,
                    since: topology.epoch,
                },
                Some(from) if has_other_followers => SlotState::Promoting { from },
                Some(_) | None => SlotState::Serving,
            },
            SlotState::Awaiting { from, .. } if topology.contains(from) => self,
            SlotState::Promoting { .. } => self,
            SlotState::Awaiting { .. } | SlotState::Serving | SlotState::Releasing { .. } => {
                SlotState::Serving
            }
        }
    }

    /// The next state of a slot that another member owns at `epoch`.
    fn when_owned_by(self, owner: IncarnationId, epoch: Epoch) -> SlotState {
        match self {
            SlotState::Releasing { to, .. } if to == owner => self,
            SlotState::Serving | SlotState::Releasing { .. } => SlotState::Releasing {
                to: owner,
                since: epoch,
            },
            SlotState::Elsewhere | SlotState::Awaiting { .. } | SlotState::Promoting { .. } => {
                SlotState::Elsewhere
            }
        }
    }
}

/// What ends some hand-overs.
#[derive(Clone, Copy)]
pub(crate) enum HandOverEnd {
    /// An old owner has released its slots.
    Released { by: IncarnationId, epoch: Epoch },
    /// A new owner has acknowledged this node's release.
    Acknowledged { by: IncarnationId, epoch: Epoch },
    /// The other followers of the slots of a failover have been heard.
    Promoted,
    /// The deadline has passed, which ends them all.
    TimedOut,
}

impl HandOverEnd {
    pub(crate) fn applies_to(self, state: SlotState) -> bool {
        match self {
            HandOverEnd::Released { by, epoch } => {
                matches!(state, SlotState::Awaiting { from, since } if from == by && since <= epoch)
            }
            HandOverEnd::Acknowledged { by, epoch } => {
                matches!(state, SlotState::Releasing { to, since } if to == by && since <= epoch)
            }
            HandOverEnd::Promoted => matches!(state, SlotState::Promoting { .. }),
            HandOverEnd::TimedOut => state.is_in_hand_over(),
        }
    }
}

/// The state of every slot on one node.
pub(crate) struct SlotTable {
    states: Vec<SlotState>,
    /// When the hand-overs time out. It is set exactly while some slot is in a hand-over.
    deadline_ms: Option<u64>,
}

impl SlotTable {
    pub(crate) fn new(slot_count: usize) -> SlotTable {
        SlotTable {
            states: vec![SlotState::Elsewhere; slot_count],
            deadline_ms: None,
        }
    }

    /// Each slot's state, by its number.
    pub(crate) fn states(&self) -> &[SlotState] {
        &self.states
    }

    pub(crate) fn is_handing_over(&self) -> bool {
        self.deadline_ms.is_some()
    }

    pub(crate) fn has_timed_out(&self, now_ms: u64) -> bool {
        self.deadline_ms.is_some_and(|deadline| now_ms >= deadline)
    }

    /// Starts the hand-overs that a new topology calls for on the node `me`.
    pub(crate) fn reassign(
        &mut self,
        me: IncarnationId,
        topology: &Topology,
        old_layout: &Layout,
        new_layout: &Layout,
        now_ms: u64,
    ) {
        let is_member = topology.contains(me);
        for (slot, state) in self.states.iter_mut().enumerate() {
            *state = match new_layout.owner(slot) {
                Some(owner) if owner == me => {
                    let has_other_followers = old_layout
                        .other_followers(slot, me, topology)
                        .next()
                        .is_some();
                    state.when_owned_here(old_layout.owner(slot), has_other_followers, topology)
                }
                Some(owner) if is_member => state.when_owned_by(owner, topology.epoch),
                Some(_) | None => SlotState::Elsewhere,
            };
        }
        self.deadline_ms
            .get_or_insert(now_ms + HAND_OVER_TIMEOUT_MS);
        self.clear_deadline_if_done();
    }

    /// Finishes the hand-overs that `end` applies to, and says whether there were any.
    pub(crate) fn finish_hand_overs(&mut self, end: HandOverEnd) -> bool {
        let mut has_changed = false;
        for state in &mut self.states {
            if !end.applies_to(*state) {
                continue;
            }
            *state = match state {
                SlotState::Awaiting { .. } | SlotState::Promoting { .. } | SlotState::Serving => {
                    SlotState::Serving
                }
                SlotState::Releasing { .. } | SlotState::Elsewhere => SlotState::Elsewhere,
            };
            has_changed = true;
        }
        if has_changed {
            self.clear_deadline_if_done();
        }
        has_changed
    }

    fn clear_deadline_if_done(&mut self) {
        if !self.states.iter().any(|state| state.is_in_hand_over()) {
            self.deadline_ms = None;
        }
    }
}
