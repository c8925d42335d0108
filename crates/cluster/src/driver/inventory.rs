//! The sizes of the slots that a node wants to send, by which its peer judges room.

use std::collections::BTreeMap;

use tollgate_store::Store;

use crate::message::{Group, Inventory, SlotSize};
use crate::slot_set::SlotSet;

/// Describes some of a store's slots to the peer that would take them.
pub(super) fn inventory<Origin: Ord>(
    store: &Store,
    slots: &SlotSet,
    origin_of: impl Fn(usize) -> Option<Origin>,
) -> Inventory<Origin> {
    let mut groups = BTreeMap::<Origin, Vec<SlotSize>>::new();
    for slot in slots.ones() {
        if let Some(origin) = origin_of(slot) {
            groups.entry(origin).or_default().push(SlotSize {
                slot: slot as u16,
                keys: store.keys_in_slot(slot) as u32,
            });
        }
    }
    let key_count: u64 = (0..slots.len()).map(|slot| store.keys_in_slot(slot)).sum();
    let bytes_per_key = store.bytes() as u64 / key_count.max(1);
    Inventory {
        bytes_per_key: u32::try_from(bytes_per_key).unwrap_or(u32::MAX),
        groups: groups
            .into_iter()
            .map(|(origin, slots)| Group { origin, slots })
            .collect(),
    }
}

impl<Origin> Inventory<Origin> {
    pub(super) fn sizes(&self) -> impl Iterator<Item = SlotSize> {
        self.groups.iter().flat_map(|group| &group.slots).copied()
    }
}
