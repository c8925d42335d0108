//! Blocks of any size, in one mapping of memory, each with an id that survives a move.
//!
//! The mapping starts with a slot for each id, which says where its block is. The blocks follow, in
//! the order in which they were made. Freeing or resizing a block leaves dead words behind. The next
//! small block of the same length takes them, and a rebuild copies the live blocks to a new mapping.

use bytemuck::{Pod, Zeroable, cast, cast_slice, cast_slice_mut};
use memmap2::MmapMut;

use crate::mapping::{Occupancy, PAGE_BYTES, map};

pub(crate) const WORD_BYTES: usize = 8;
const MIN_SLOTS: usize = 16;
/// A smaller mapping would be rebuilt after every few reservations.
const MIN_MAPPING_BYTES: usize = 4 * PAGE_BYTES;
/// The words of a shorter block are reused. Reservations are short, and come and go all the time.
const REUSED_LENGTHS: usize = 32;
/// No block starts here, because the slots do.
const NO_GAP: u32 = 0;

/// Names a block in an arena. It is the index of its slot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct BlockId(pub(crate) u32);

impl BlockId {
    /// No block has this id.
    pub(crate) const NONE: BlockId = BlockId(0);
}

/// Where a block is, in words. A free slot has no length, and its start is the next free id.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Slot {
    start: u32,
    len: u32,
}

impl Slot {
    #[inline]
    fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}

#[derive(Default)]
pub(crate) struct Arena {
    memory: Option<MmapMut>,
    slot_count: usize,
    first_free: BlockId,
    /// The word at which the next block goes.
    end: usize,
    live_words: usize,
    /// For each length, where the latest gap that a block has left starts. A gap's first word says
    /// where the one before it starts.
    gaps: [u32; REUSED_LENGTHS],
}

impl Arena {
    /// The memory that has been written to.
    #[inline]
    pub(crate) fn resident_bytes(&self) -> usize {
        (self.end * WORD_BYTES).next_multiple_of(PAGE_BYTES)
    }

    pub(crate) fn occupancy(&self) -> Occupancy {
        Occupancy {
            written_bytes: self.end * WORD_BYTES,
            dead_bytes: (self.end - self.slot_count - self.live_words) * WORD_BYTES,
            is_empty: self.live_words == 0,
        }
    }

    #[inline]
    pub(crate) fn get(&self, id: BlockId) -> &[u64] {
        &self.words()[self.slot(id).range()]
    }

    #[inline(always)]
    pub(crate) fn get_mut(&mut self, id: BlockId) -> &mut [u64] {
        let range = self.slot(id).range();
        &mut self.words_mut()[range]
    }

    /// The words of a block whose id may have been freed since it was read, for a prefetch.
    #[inline]
    pub(crate) fn try_get(&self, id: BlockId) -> Option<&[u64]> {
        let slot: Slot = cast(*self.words().get(id.0 as usize)?);
        self.words().get(slot.range())
    }

    /// The address of a block's slot, for a prefetch.
    #[inline]
    pub(crate) fn slot_address(&self, id: BlockId) -> usize {
        self.words().as_ptr().addr() + id.0 as usize * WORD_BYTES
    }

    /// Makes a block of `len` zeroed words, which must be at least one.
    pub(crate) fn allocate(&mut self, len: usize) -> BlockId {
        if self.first_free == BlockId::NONE {
            self.rebuild(roomy_slot_count(self.slot_count), len);
        }
        let slot = self.take_words(len);
        let id = self.first_free;
        self.first_free = BlockId(self.slot(id).start);
        self.set_slot(id, slot);
        id
    }

    /// Makes a block with a copy of `words`.
    pub(crate) fn allocate_copy(&mut self, words: &[u64]) -> BlockId {
        let id = self.allocate(words.len());
        self.get_mut(id).copy_from_slice(words);
        id
    }

    /// Gives a block a new length. It keeps the words that fit, and any more are zeroed.
    pub(crate) fn resize(&mut self, id: BlockId, len: usize) {
        let new = self.take_words(len);
        let old = self.slot(id);
        let kept = old.range().start..old.range().start + len.min(old.len as usize);
        self.words_mut().copy_within(kept, new.range().start);
        self.release_words(old);
        self.set_slot(id, new);
    }

    /// Does nothing for [`BlockId::NONE`].
    pub(crate) fn free(&mut self, id: BlockId) {
        if id != BlockId::NONE {
            self.release_words(self.slot(id));
            self.push_free(id);
        }
    }

    /// Moves a block to another arena, and returns its id there.
    pub(crate) fn transfer(&mut self, to: &mut Arena, id: BlockId) -> BlockId {
        let new_id = to.allocate_copy(self.get(id));
        self.free(id);
        new_id
    }

    /// Drops the dead words. The arena takes no more memory than before.
    pub(crate) fn compact(&mut self) {
        if self.live_words == 0 {
            *self = Arena::default();
            return;
        }
        let last_used = self.ids().rfind(|id| self.slot(*id).len > 0);
        let needed = last_used.map_or(0, |id| id.0 as usize + 1);
        self.rebuild(roomy_slot_count(needed).min(self.slot_count), 0);
    }

    /// Takes `len` zeroed words, from a gap if there is one.
    fn take_words(&mut self, len: usize) -> Slot {
        let start = self.gaps.get(len).copied().unwrap_or(NO_GAP);
        if start == NO_GAP {
            return self.append(len);
        }
        let slot = Slot {
            start,
            len: len as u32,
        };
        self.gaps[len] = self.words()[start as usize] as u32;
        self.words_mut()[slot.range()].fill(0);
        self.live_words += len;
        slot
    }

    fn release_words(&mut self, slot: Slot) {
        self.live_words -= slot.len as usize;
        if let Some(latest) = self.gaps.get_mut(slot.len as usize) {
            let previous = std::mem::replace(latest, slot.start);
            self.words_mut()[slot.start as usize] = previous.into();
        }
    }

    /// Takes `len` words from the end. They have never been written to.
    fn append(&mut self, len: usize) -> Slot {
        if self.end + len > self.words().len() {
            self.rebuild(self.slot_count, len);
        }
        let slot = Slot {
            start: self.end as u32,
            len: len as u32,
        };
        self.end += len;
        self.live_words += len;
        slot
    }

    /// Moves the blocks to a new mapping, which has room for twice their words and `extra_words`.
    fn rebuild(&mut self, slot_count: usize, extra_words: usize) {
        let words = slot_count + 2 * (self.live_words + extra_words);
        let mut next = Arena {
            memory: Some(map((words * WORD_BYTES).max(MIN_MAPPING_BYTES))),
            slot_count,
            end: slot_count,
            ..Arena::default()
        };
        // Going backward puts the lowest ids first in the free list, so the slots can shrink later.
        for id in next.ids().rev() {
            if id.0 as usize >= self.slot_count || self.slot(id).len == 0 {
                next.push_free(id);
                continue;
            }
            let block = self.get(id);
            let slot = next.append(block.len());
            next.words_mut()[slot.range()].copy_from_slice(block);
            next.set_slot(id, slot);
        }
        *self = next;
    }

    fn push_free(&mut self, id: BlockId) {
        let start = std::mem::replace(&mut self.first_free, id).0;
        self.set_slot(id, Slot { start, len: 0 });
    }

    fn ids(&self) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        (1..self.slot_count as u32).map(BlockId)
    }

    #[inline]
    fn slot(&self, id: BlockId) -> Slot {
        cast(self.words()[id.0 as usize])
    }

    fn set_slot(&mut self, id: BlockId, slot: Slot) {
        self.words_mut()[id.0 as usize] = cast(slot);
    }

    #[inline]
    fn words(&self) -> &[u64] {
        self.memory.as_deref().map_or(&[], cast_slice)
    }

    #[inline]
    fn words_mut(&mut self) -> &mut [u64] {
        self.memory.as_deref_mut().map_or(&mut [], cast_slice_mut)
    }
}

fn roomy_slot_count(needed: usize) -> usize {
    (needed + needed / 2).max(MIN_SLOTS)
}

/// The number of words that `count` values take.
pub(crate) const fn words_for<T>(count: usize) -> usize {
    (count * size_of::<T>()).div_ceil(WORD_BYTES)
}

/// Splits a block into the header at its start, and the rest. The header is a whole number of words.
#[inline]
pub(crate) fn split_header<H: Pod>(block: &mut [u64]) -> (&mut H, &mut [u64]) {
    let (header, rest) = block.split_at_mut(words_for::<H>(1));
    (&mut cast_slice_mut(header)[0], rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_block_takes_the_zeroed_words_of_a_freed_one() {
        let mut arena = Arena::default();
        let kept = arena.allocate(3);
        arena.get_mut(kept).fill(1);
        for _ in 0..1000 {
            let blocks = [3, 3, 5].map(|len| arena.allocate(len));
            for id in blocks {
                assert!(arena.get(id).iter().all(|word| *word == 0));
                arena.get_mut(id).fill(2);
            }
            for id in blocks {
                arena.free(id);
            }
            assert_eq!(arena.occupancy().dead_bytes, 11 * WORD_BYTES);
        }
        assert_eq!(arena.get(kept), [1; 3]);
    }
}
