//! What a node's keys in each slot are: its own, a replica, or data that the owner may lack.
//!
//! A node never drops or overwrites *unconfirmed* keys. They stay until the slot's owner has either
//! merged them, or shown that its [lineage](crate::lineage) continues them.
//!
//! | the slot's state | its holding |
//! |---|---|
//! | `Serving` | `Served` |
//! | `Releasing` | `Released` |
//! | any other, with a complete copy from the node that now writes the slot | `Replica` |
//! | any other, with a copy from an earlier writer, from this node itself, or from a snapshot | `Unconfirmed` |
//! | any other | `Nothing` |

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::layout::Layout;
use crate::lineage::{Lineage, LineageId, Position};
use crate::slot_set::SlotSet;
use crate::slot_table::{SlotState, SlotTable};
use crate::topology::IncarnationId;

#[derive(Clone)]
pub(crate) enum Holding {
    /// Any keys that the node has may be dropped. A replica of a version 1 owner is this too.
    Nothing,
    /// The node serves the slot.
    Served(Rc<Lineage>),
    /// The node has stopped serving the slot, and `to` may have begun.
    Released {
        lineage: Rc<Lineage>,
        to: IncarnationId,
    },
    /// A complete copy from the node that serves the slot, or that did until just now.
    Replica {
        lineage: Rc<Lineage>,
        position: Position,
    },
    /// The owner may lack these keys. A snapshot's keys have no position.
    Unconfirmed(Option<Position>),
}

impl Holding {
    pub(crate) fn lineage(&self) -> Option<&Lineage> {
        match self {
            Holding::Served(lineage)
            | Holding::Released { lineage, .. }
            | Holding::Replica { lineage, .. } => Some(lineage),
            Holding::Nothing | Holding::Unconfirmed(_) => None,
        }
    }
}

/// The facts that a change of the routes is judged by.
pub(crate) struct RouteChange<'a> {
    pub(crate) slots: &'a SlotTable,
    pub(crate) layout: &'a Layout,
    /// This node, and the epoch. It names any lineage that the change starts.
    pub(crate) new_lineage: LineageId,
    /// Until when this node's own writes count, if it stops serving a slot.
    pub(crate) written_until_ms: u64,
    /// Whether the node has missed a topology, under which a slot may have had another owner.
    pub(crate) has_missed_topology: bool,
}

#[derive(Clone)]
pub(crate) struct Holdings {
    holdings: Vec<Holding>,
    /// The slots that are [`Holding::Unconfirmed`].
    unconfirmed: SlotSet,
    /// The unconfirmed slots that their owners have no room for.
    stranded: SlotSet,
}

impl Holdings {
    /// For a node that starts with a snapshot's keys in `restored`.
    pub(crate) fn new(slot_count: usize, restored: &SlotSet) -> Holdings {
        let mut holdings = Holdings {
            holdings: vec![Holding::Nothing; slot_count],
            unconfirmed: SlotSet::with_capacity(slot_count),
            stranded: SlotSet::with_capacity(slot_count),
        };
        for slot in restored.ones() {
            holdings.set(slot, Holding::Unconfirmed(None));
        }
        holdings
    }

    pub(crate) fn get(&self, slot: usize) -> &Holding {
        &self.holdings[slot]
    }

    pub(crate) fn set(&mut self, slot: usize, holding: Holding) {
        let is_unconfirmed = matches!(holding, Holding::Unconfirmed(_));
        self.unconfirmed.set(slot, is_unconfirmed);
        self.stranded.remove(slot);
        self.holdings[slot] = holding;
    }

    pub(crate) fn unconfirmed(&self) -> &SlotSet {
        &self.unconfirmed
    }

    pub(crate) fn stranded(&self) -> &SlotSet {
        &self.stranded
    }

    /// Whether some owner has yet to take or decline this node's unconfirmed keys.
    pub(crate) fn has_open_offers(&self) -> bool {
        !self.unconfirmed.is_subset(&self.stranded)
    }

    /// The owner has the keys of these unconfirmed slots.
    pub(crate) fn confirm(&mut self, slots: &SlotSet) {
        for slot in slots.ones() {
            self.set(slot, Holding::Nothing);
        }
    }

    /// The owner has no room for these unconfirmed slots.
    pub(crate) fn strand(&mut self, slots: &SlotSet) {
        self.stranded.union_with(slots);
    }

    /// Under a new topology, the owners may have room.
    pub(crate) fn forget_declines(&mut self) {
        self.stranded.clear();
    }

    /// The replicas in these slots have their writer's changes up to `at_ms`.
    pub(crate) fn advance(&mut self, slots: &SlotSet, at_ms: u64) {
        for slot in slots.ones() {
            if let Holding::Replica { position, .. } = &mut self.holdings[slot] {
                position.at_ms = at_ms;
            }
        }
    }

    /// A hand-over has brought all of a slot, so its lineage goes on.
    pub(crate) fn inherit(&mut self, slot: usize) {
        if let Holding::Replica { lineage, .. } = &self.holdings[slot] {
            self.holdings[slot] = Holding::Served(lineage.clone());
        }
    }

    /// Brings each holding into line with its slot's state.
    pub(crate) fn follow_routes(&mut self, change: &RouteChange) {
        let mut lineages = SharedLineages::default();
        for (slot, &state) in change.slots.states().iter().enumerate() {
            let holding = &self.holdings[slot];
            let next = match state {
                SlotState::Serving => change
                    .when_serving(holding)
                    .map(|lineage| Holding::Served(lineages.share(lineage))),
                SlotState::Releasing { to, .. } => when_releasing(holding, to),
                SlotState::Awaiting { from, .. } => change.when_following(holding, Some(from)),
                SlotState::Promoting { .. } if change.has_missed_topology => {
                    change.when_following(holding, None)
                }
                SlotState::Promoting { from } => change.when_following(holding, Some(from)),
                SlotState::Elsewhere => change.when_elsewhere(holding, slot),
            };
            if let Some(next) = next {
                self.set(slot, next);
            }
        }
    }
}

/// Each of these gives `None` if the holding stays as it is.
impl RouteChange<'_> {
    fn me(&self) -> IncarnationId {
        self.new_lineage.founder
    }

    fn when_serving(&self, holding: &Holding) -> Option<Lineage> {
        let id = self.new_lineage;
        match holding {
            Holding::Served(_) => None,
            Holding::Replica { lineage, position } if !self.has_missed_topology => {
                Some(lineage.child(id, *position))
            }
            // This node has none of what the other may have written, as if its replica were at time 0.
            Holding::Released { lineage, to } if !self.has_missed_topology => {
                let position = Position {
                    lineage: lineage.id,
                    writer: *to,
                    at_ms: 0,
                };
                Some(lineage.child(id, position))
            }
            Holding::Replica { .. }
            | Holding::Released { .. }
            | Holding::Nothing
            | Holding::Unconfirmed(_) => Some(Lineage::new(id)),
        }
    }

    /// For a slot whose changes now come from `writer`.
    fn when_following(&self, holding: &Holding, writer: Option<IncarnationId>) -> Option<Holding> {
        match holding {
            Holding::Served(lineage) | Holding::Released { lineage, .. } => {
                Some(Holding::Unconfirmed(Some(Position {
                    lineage: lineage.id,
                    writer: self.me(),
                    at_ms: self.written_until_ms,
                })))
            }
            Holding::Replica { position, .. } if Some(position.writer) != writer => {
                Some(Holding::Unconfirmed(Some(*position)))
            }
            Holding::Replica { .. } | Holding::Nothing | Holding::Unconfirmed(_) => None,
        }
    }

    fn when_elsewhere(&self, holding: &Holding, slot: usize) -> Option<Holding> {
        let next = self.when_following(holding, self.layout.owner(slot));
        let is_replica = next.is_none() && matches!(holding, Holding::Replica { .. });
        if is_replica && !self.layout.is_needed_by(slot, self.me()) {
            return Some(Holding::Nothing);
        }
        next
    }
}

fn when_releasing(holding: &Holding, to: IncarnationId) -> Option<Holding> {
    match holding {
        Holding::Served(lineage) => Some(Holding::Released {
            lineage: lineage.clone(),
            to,
        }),
        Holding::Released { .. }
        | Holding::Replica { .. }
        | Holding::Nothing
        | Holding::Unconfirmed(_) => None,
    }
}

/// Thousands of slots have a few lineages between them.
#[derive(Default)]
struct SharedLineages(BTreeMap<Lineage, Rc<Lineage>>);

impl SharedLineages {
    fn share(&mut self, lineage: Lineage) -> Rc<Lineage> {
        let entry = self.0.entry(lineage);
        entry.or_insert_with_key(|key| Rc::new(key.clone())).clone()
    }
}
