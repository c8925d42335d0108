//! What a store in a cluster tracks besides its keys: deletions, the changed parts of large
//! records, and the keys in each slot.
//!
//! Changed keys are flagged in their records, so the table has the list of those.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::changed_parts::ChangedParts;

/// The number of keys in each of the cluster's slots, over all shards.
pub(crate) struct SlotCounts {
    slot_of: fn(&[u8]) -> u16,
    counts: Box<[AtomicU32]>,
}

impl SlotCounts {
    pub(crate) fn new(slots: u16, slot_of: fn(&[u8]) -> u16) -> SlotCounts {
        SlotCounts {
            slot_of,
            counts: (0..slots).map(|_| AtomicU32::new(0)).collect(),
        }
    }

    pub(crate) fn keys_in_slot(&self, slot: usize) -> u64 {
        self.counts[slot].load(Relaxed).into()
    }

    #[inline]
    fn count_for(&self, key: &[u8]) -> &AtomicU32 {
        &self.counts[usize::from((self.slot_of)(key))]
    }
}

/// One shard's log. In a store that does not track changes, it is disabled and records nothing.
pub(crate) struct ChangeLog {
    /// The box keeps this to one word in the cache lines that every decision reads.
    enabled: Option<Box<EnabledLog>>,
}

struct EnabledLog {
    slot_counts: Arc<SlotCounts>,
    /// Keys that commands have deleted. Replicas expire and evict keys by themselves.
    deleted: Vec<Box<[u8]>>,
    changed_parts: ChangedParts,
    /// Picks the changes that are sent as whole keys. Its seed is fixed, so that runs repeat.
    random: fastrand::Rng,
}

impl ChangeLog {
    pub(crate) fn disabled() -> ChangeLog {
        ChangeLog { enabled: None }
    }

    pub(crate) fn enabled(slot_counts: Arc<SlotCounts>, shard_index: usize) -> ChangeLog {
        let log = EnabledLog {
            slot_counts,
            deleted: Vec::new(),
            changed_parts: ChangedParts::default(),
            random: fastrand::Rng::with_seed(shard_index as u64 + 1),
        };
        ChangeLog {
            enabled: Some(Box::new(log)),
        }
    }

    #[inline]
    pub(crate) fn is_enabled(&self) -> bool {
        self.enabled.is_some()
    }

    /// The slot of a key. When the log is disabled, every key is in slot 0.
    #[inline]
    pub(crate) fn slot_of(&self, key: &[u8]) -> u16 {
        match &self.enabled {
            Some(log) => (log.slot_counts.slot_of)(key),
            None => 0,
        }
    }

    #[inline]
    pub(crate) fn count_added(&self, key: &[u8]) {
        if let Some(log) = &self.enabled {
            log.slot_counts.count_for(key).fetch_add(1, Relaxed);
        }
    }

    #[inline]
    pub(crate) fn count_removed(&self, key: &[u8]) {
        if let Some(log) = &self.enabled {
            log.slot_counts.count_for(key).fetch_sub(1, Relaxed);
        }
    }

    #[inline]
    pub(crate) fn changed_parts(&mut self) -> Option<&mut ChangedParts> {
        Some(&mut self.enabled.as_mut()?.changed_parts)
    }

    /// Returns true once in `count` calls, on average. A disabled log never does.
    #[inline]
    pub(crate) fn draw_one_in(&mut self, count: usize) -> bool {
        match &mut self.enabled {
            Some(log) => log.random.usize(..count) == 0,
            None => false,
        }
    }

    /// Records a deletion that the replicas must be sent.
    pub(crate) fn push_deleted(&mut self, key: &[u8]) {
        if let Some(log) = &mut self.enabled {
            log.deleted.push(key.into());
        }
    }

    /// Moves what it has on the keys that `should_move` picks to the log of a new shard.
    pub(crate) fn split_off(&mut self, new: &mut ChangeLog, should_move: impl Fn(&[u8]) -> bool) {
        if let (Some(log), Some(new)) = (&mut self.enabled, &mut new.enabled) {
            new.deleted = log.deleted.extract_if(.., |key| should_move(key)).collect();
            new.changed_parts = log.changed_parts.split_off(should_move);
        }
    }

    /// Takes the keys that have been deleted since the last call.
    #[inline]
    pub(crate) fn take_deleted(&mut self) -> Vec<Box<[u8]>> {
        match &mut self.enabled {
            Some(log) => std::mem::take(&mut log.deleted),
            None => Vec::new(),
        }
    }
}
