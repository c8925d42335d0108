//! Sets of slots, and their form in messages.

pub(crate) use fixedbitset::FixedBitSet as SlotSet;

pub(crate) fn to_numbers(slots: &SlotSet) -> Vec<u16> {
    slots.ones().map(|slot| slot as u16).collect()
}

/// Those of `numbers` that are in `allowed`, so a faulty peer cannot name any other slot.
pub(crate) fn pick(numbers: &[u16], allowed: &SlotSet) -> SlotSet {
    let mut slots = SlotSet::with_capacity(allowed.len());
    for &number in numbers {
        if allowed.contains(number.into()) {
            slots.insert(number.into());
        }
    }
    slots
}

pub(crate) fn retain(slots: &mut SlotSet, keep: impl Fn(usize) -> bool) {
    let dropped: Vec<usize> = slots.ones().filter(|&slot| !keep(slot)).collect();
    for slot in dropped {
        slots.remove(slot);
    }
}
