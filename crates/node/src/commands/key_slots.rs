//! Whether the keys of a command or a transaction are in one slot.

use tollgate_protocol::slot_of;

/// The slots that some keys are in.
#[derive(Clone, Copy, Default)]
pub(super) enum KeySlots {
    #[default]
    NoKeys,
    One(u16),
    Several,
}

impl KeySlots {
    #[inline]
    pub(super) fn of<'a>(keys: impl Iterator<Item = &'a [u8]>) -> KeySlots {
        let mut slots = KeySlots::NoKeys;
        for key in keys {
            slots.add(key);
        }
        slots
    }

    #[inline]
    pub(super) fn add(&mut self, key: &[u8]) {
        *self = match *self {
            KeySlots::NoKeys => KeySlots::One(slot_of(key)),
            KeySlots::One(slot) if slot == slot_of(key) => KeySlots::One(slot),
            KeySlots::One(_) | KeySlots::Several => KeySlots::Several,
        };
    }
}
