//! The table of listed clients, with the tier and account of each.

use std::sync::Arc;

use ahash::AHashSet;
use serde::{Deserialize, Serialize};

use crate::client_id::ClientId;
use crate::client_map::ClientMap;

/// The tier and account of a listed client.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TierAssignment {
    /// Its tier.
    pub tier: String,
    /// The account whose counters it shares.
    pub account: Option<String>,
}

/// Assignments by client.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ClientTable {
    assignments: ClientMap<TierAssignment>,
    /// One shared copy of each assignment that has no account. Most clients have no account.
    interned: AHashSet<Arc<TierAssignment>>,
}

impl ClientTable {
    pub(crate) fn len(&self) -> usize {
        self.assignments.len()
    }

    pub(crate) fn get(&self, id: ClientId) -> Option<&TierAssignment> {
        self.assignments.get(id)
    }

    /// Adds a client, or replaces its assignment.
    pub(crate) fn insert(&mut self, id: ClientId, assignment: TierAssignment) {
        let assignment = self.intern(assignment);
        self.assignments.insert(id, assignment);
    }

    pub(crate) fn remove(&mut self, id: ClientId) {
        self.assignments.remove(id);
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (ClientId, &TierAssignment)> {
        self.assignments.iter()
    }

    fn intern(&mut self, assignment: TierAssignment) -> Arc<TierAssignment> {
        if let Some(shared) = self.interned.get(&assignment) {
            return Arc::clone(shared);
        }
        let assignment = Arc::new(assignment);
        if assignment.account.is_none() {
            self.interned.insert(Arc::clone(&assignment));
        }
        assignment
    }
}
