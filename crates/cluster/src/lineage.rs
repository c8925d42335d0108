//! Tells whether a slot's owner already has the data that another node holds for that slot.
//!
//! A slot keeps its lineage for as long as it moves only by complete hand-overs. A failover starts
//! a new lineage, which records how far the promoted replica had got in the old one.

use serde::{Deserialize, Serialize};

use crate::topology::{Epoch, IncarnationId};

/// A replica that is at most this far behind is current. A failure may lose that much.
pub(crate) const MAX_CURRENT_LAG_MS: u64 = 250;
/// Data from before this many failovers is merged, as if the owner did not have it.
pub(crate) const MAX_ANCESTORS: usize = 4;

/// Names a lineage by the node that started it, and when.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LineageId {
    /// The first owner.
    pub founder: IncarnationId,
    /// The epoch at which it began to serve.
    pub epoch: Epoch,
}

/// How recent a copy of a slot is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    /// The lineage that the copy belongs to.
    pub lineage: LineageId,
    /// The owner that it came from.
    pub writer: IncarnationId,
    /// The copy has the changes up to this time, on the writer's monotonic clock.
    pub at_ms: u64,
}

impl Position {
    /// Whether both come from one owner, and this is so much later that `other` is not current.
    pub(crate) fn is_fresher_than(self, other: Position) -> bool {
        self.writer == other.writer && self.at_ms.saturating_sub(other.at_ms) > MAX_CURRENT_LAG_MS
    }
}

/// Where a slot's data comes from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Lineage {
    /// This lineage's name.
    pub id: LineageId,
    /// Where it, and each lineage before it, took over from the previous one. The latest is first.
    pub ancestors: Vec<Position>,
}

impl Lineage {
    /// A lineage that continues no other.
    pub(crate) fn new(id: LineageId) -> Lineage {
        Lineage {
            id,
            ancestors: Vec::new(),
        }
    }

    /// The lineage that takes over from this one, with a copy that is at `position`.
    pub(crate) fn child(&self, id: LineageId, position: Position) -> Lineage {
        let mut ancestors = vec![position];
        ancestors.extend(self.ancestors.iter().take(MAX_ANCESTORS - 1));
        Lineage { id, ancestors }
    }

    /// Whether this lineage has all of a copy, apart from what a failure may lose.
    pub(crate) fn continues(&self, copy: Position) -> bool {
        if copy.lineage == self.id {
            return true;
        }
        // A copy from an earlier owner of that lineage is never fresher, since the later owner had it all.
        let mut ancestors = self.ancestors.iter();
        ancestors.any(|&taken| taken.lineage == copy.lineage && !copy.is_fresher_than(taken))
    }
}
