//! The form of a ledger that has had several reservations at once.
//!
//! Its block is a hash table, probed linearly, from an id to the block of its reservation. A tree
//! of the times at which they lapse gives their number and the last of those times. Those that have
//! lapsed stay in the table until they are a third of it.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use tollgate_core::Time;

use crate::arena::{Arena, BlockId, split_header, words_for};
use crate::item_tree::ItemTree;
use crate::packed_state::PackedState;
use crate::reservation::{Head, Reservation};
use crate::side::SideStorage;

const MIN_SLOTS: usize = 4;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    /// The reservations in the table, lapsed or not.
    len: u32,
    lapses: BlockId,
}

/// An empty slot has no block.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Slot {
    hash: u32,
    reservation: BlockId,
}

pub(crate) struct LedgerTable<'a> {
    side: &'a SideStorage,
    /// An empty ledger may have no block.
    block: BlockId,
    /// Has a unit for each live reservation.
    lapses: ItemTree<'a>,
    now: Time,
}

impl<'a> LedgerTable<'a> {
    pub(crate) fn open(side: &'a SideStorage, block: BlockId, now: Time) -> LedgerTable<'a> {
        let mut lapses = BlockId::NONE;
        if block != BlockId::NONE {
            lapses = side.with_arena(|arena| table(arena, block).0.lapses);
        }
        let mut lapses = ItemTree::new(side, lapses);
        lapses.drop_expired(now);
        LedgerTable {
            side,
            block,
            lapses,
            now,
        }
    }

    /// The state for the cell. A ledger with no live reservation is freed.
    pub(crate) fn into_state(mut self) -> PackedState {
        if self.block == BlockId::NONE {
            return PackedState::default();
        }
        self.reclaim_lapsed();
        let expires_at = self.lapses.last_expiry();
        let lapses = self.lapses.into_block();
        self.side.with_arena(|arena| {
            table(arena, self.block).0.lapses = lapses;
            if lapses == BlockId::NONE {
                free(arena, self.block);
                return PackedState::default();
            }
            PackedState::in_block(self.block, expires_at)
        })
    }

    /// How many reservations are live.
    pub(crate) fn count(&self) -> u64 {
        self.lapses.units()
    }

    /// When the next reservation lapses.
    pub(crate) fn next_lapse(&self) -> Option<Time> {
        Some(self.lapses.item_of_unit(1)?.expires_at)
    }

    /// The live reservation with this id.
    pub(crate) fn get(&self, id: &[u8]) -> Option<Reservation> {
        let (_, slot) = self.find(id)?;
        self.live_reservation(slot)
    }

    /// Every live reservation, in no order.
    pub(crate) fn all(&self) -> impl Iterator<Item = Reservation> {
        let slots = self
            .side
            .with_arena(|arena| filled_slots(arena, self.block));
        slots
            .into_iter()
            .filter_map(|slot| self.live_reservation(slot))
    }

    /// Removes the reservation with this id, and returns it if it was live.
    pub(crate) fn remove(&mut self, id: &[u8]) -> Option<Reservation> {
        let (index, slot) = self.find(id)?;
        let reservation = self.live_reservation(slot);
        if let Some(reservation) = &reservation {
            self.lapses.subtract(reservation.lapses_at().0, 1);
        }
        self.side.with_arena(|arena| {
            arena.free(slot.reservation);
            let (header, slots) = table(arena, self.block);
            header.len -= 1;
            empty_slot(slots, index);
        });
        reservation
    }

    /// Adds a live reservation, in place of any with its id.
    pub(crate) fn insert(&mut self, reservation: &Reservation) {
        let words = reservation.words();
        let head = Head::of(words);
        self.remove(head.id);
        self.lapses.add_at(head.lapses_at, 1);
        let (len, slot_count) = self.size();
        // The table is kept at most three quarters full.
        if (len + 1) * 4 > slot_count * 3 {
            self.rebuild();
        }
        let hash = self.hash(head.id);
        self.side.with_arena(|arena| {
            let reservation = arena.allocate_copy(words);
            let (header, slots) = table(arena, self.block);
            header.len += 1;
            fill_slot(slots, Slot { hash, reservation });
        });
    }

    /// Frees the reservations that have lapsed, if there are enough to pay for the search.
    pub(crate) fn reclaim_lapsed(&mut self) {
        let (len, slot_count) = self.size();
        let live = self.count() as usize;
        let is_sparse = slot_count > 16 * (live + MIN_SLOTS);
        if live > 0 && (len > live + live / 2 || is_sparse) {
            self.rebuild();
        }
    }

    /// Frees the reservations that have lapsed, and sizes the table for the rest.
    fn rebuild(&mut self) {
        let slot_count = (2 * self.count() as usize)
            .next_power_of_two()
            .max(MIN_SLOTS);
        let words = words_for::<Header>(1) + words_for::<Slot>(slot_count);
        self.side.with_arena(|arena| {
            if self.block == BlockId::NONE {
                self.block = arena.allocate(words);
                return;
            }
            let mut kept = filled_slots(arena, self.block);
            kept.retain(|slot| {
                let is_live = Head::of(arena.get(slot.reservation)).is_live(self.now);
                if !is_live {
                    arena.free(slot.reservation);
                }
                is_live
            });
            arena.resize(self.block, words);
            let (header, slots) = table(arena, self.block);
            header.len = kept.len() as u32;
            slots.fill(Slot::zeroed());
            for slot in kept {
                fill_slot(slots, slot);
            }
        });
    }

    /// The reservations in the table, and its slots.
    fn size(&self) -> (usize, usize) {
        if self.block == BlockId::NONE {
            return (0, 0);
        }
        self.side.with_arena(|arena| {
            let (header, slots) = table(arena, self.block);
            (header.len as usize, slots.len())
        })
    }

    /// The slot of the reservation with this id, lapsed or not, and its index.
    fn find(&self, id: &[u8]) -> Option<(usize, Slot)> {
        if self.block == BlockId::NONE {
            return None;
        }
        let hash = self.hash(id);
        self.side.with_arena(|arena| {
            let slots: &[Slot] = cast_slice(&arena.get(self.block)[words_for::<Header>(1)..]);
            let mut index = hash as usize;
            loop {
                index &= slots.len() - 1;
                let slot = slots[index];
                if slot.reservation == BlockId::NONE {
                    return None;
                }
                if slot.hash == hash && Head::of(arena.get(slot.reservation)).id == id {
                    return Some((index, slot));
                }
                index += 1;
            }
        })
    }

    fn live_reservation(&self, slot: Slot) -> Option<Reservation> {
        self.side.with_arena(|arena| {
            let words = arena.get(slot.reservation);
            let is_live = Head::of(words).is_live(self.now);
            is_live.then(|| Reservation::copy_of(words))
        })
    }

    fn hash(&self, id: &[u8]) -> u32 {
        self.side.seed().hash_one(id) as u32
    }
}

/// Frees a ledger's block, and all that it refers to.
pub(crate) fn free(arena: &mut Arena, block: BlockId) {
    for slot in filled_slots(arena, block) {
        arena.free(slot.reservation);
    }
    let lapses = table(arena, block).0.lapses;
    arena.free(lapses);
    arena.free(block);
}

/// Moves a ledger's block, and all that it refers to, to another arena. Returns its id there.
pub(crate) fn transfer(from: &mut Arena, to: &mut Arena, block: BlockId) -> BlockId {
    let block = from.transfer(to, block);
    let (header, slots) = table(to, block);
    let lapses = header.lapses;
    for index in 0..slots.len() {
        let reservation = table(to, block).1[index].reservation;
        if reservation != BlockId::NONE {
            table(to, block).1[index].reservation = from.transfer(to, reservation);
        }
    }
    let lapses = from.transfer(to, lapses);
    table(to, block).0.lapses = lapses;
    block
}

/// The number of slots is a power of two.
fn table(arena: &mut Arena, block: BlockId) -> (&mut Header, &mut [Slot]) {
    let (header, slots) = split_header(arena.get_mut(block));
    (header, cast_slice_mut(slots))
}

fn filled_slots(arena: &mut Arena, block: BlockId) -> Vec<Slot> {
    if block == BlockId::NONE {
        return Vec::new();
    }
    let slots = table(arena, block).1.iter().copied();
    slots
        .filter(|slot| slot.reservation != BlockId::NONE)
        .collect()
}

fn fill_slot(slots: &mut [Slot], slot: Slot) {
    let mask = slots.len() - 1;
    let mut index = slot.hash as usize & mask;
    while slots[index].reservation != BlockId::NONE {
        index = (index + 1) & mask;
    }
    slots[index] = slot;
}

/// Moves later slots back into the gap, so that no search ends at it too soon.
fn empty_slot(slots: &mut [Slot], mut gap: usize) {
    let mask = slots.len() - 1;
    let mut index = (gap + 1) & mask;
    while slots[index].reservation != BlockId::NONE {
        let from_home = index.wrapping_sub(slots[index].hash as usize) & mask;
        let from_gap = index.wrapping_sub(gap) & mask;
        if from_home >= from_gap {
            slots[gap] = slots[index];
            gap = index;
        }
        index = (index + 1) & mask;
    }
    slots[gap] = Slot::zeroed();
}
