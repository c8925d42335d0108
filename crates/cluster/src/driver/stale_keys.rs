//! Keeps an old copy of some slots until a new one is complete. The old keys are marked as stale
//! when the new copy begins, loading a key clears its mark, and the keys still marked at the end are
//! dropped.
//!
//! Both scans go one shard a call. They are not paced, since the peer's changes pile up meanwhile.

use tollgate_store::{Review, Store};

use crate::slot_set::{self, SlotSet};

#[derive(Default)]
pub(super) struct StaleKeys {
    /// The slots that had keys when the copy began. Usually there are none, and then no scan runs.
    slots: SlotSet,
    next_shard: usize,
}

impl StaleKeys {
    /// Marks the keys in `slots` in one more shard. Returns whether that was the last.
    pub(super) fn mark(&mut self, store: &Store, slots: &SlotSet) -> bool {
        if self.next_shard == 0 {
            self.slots = slots.clone();
            slot_set::retain(&mut self.slots, |slot| store.keys_in_slot(slot) > 0);
        }
        self.review(store, slots, |_| Review::MarkStale)
    }

    /// Drops the marked keys in `slots` from one more shard. Returns whether that was the last.
    pub(super) fn drop_marked(&mut self, store: &Store, slots: &SlotSet) -> bool {
        let drop_if_stale = |is_stale| if is_stale { Review::Drop } else { Review::Keep };
        self.review(store, slots, drop_if_stale)
    }

    fn review(
        &mut self,
        store: &Store,
        slots: &SlotSet,
        review: fn(is_stale: bool) -> Review,
    ) -> bool {
        // The routes may change between shards.
        self.slots.intersect_with(slots);
        if self.slots.is_clear() || self.next_shard == store.shard_count() {
            self.next_shard = 0;
            return true;
        }
        store.review(self.next_shard, |slot, is_stale| {
            if self.slots.contains(slot.into()) {
                review(is_stale)
            } else {
                Review::Keep
            }
        });
        self.next_shard += 1;
        false
    }
}
