//! The layout of a log's older entries in a block: a ring buffer, with six bytes for each.
//!
//! ```text
//! the header
//! for each position, the low 48 bits of an entry's expiry, padded to a word at the end
//! if the ring is weighted, for each position, the running total of units before its entry
//! ```

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use tollgate_core::Time;

use crate::arena::{split_header, words_for};

const TIMESTAMP_BYTES: usize = 6;
const DROPPED_BITS: u32 = 64 - 8 * TIMESTAMP_BYTES as u32;

/// Units that expire at one instant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(crate) expires_at: Time,
    pub(crate) units: u64,
}

/// How a ring differs from the one that the replicas were last sent.
///
/// Both counts are from the newest end, since each node expires the oldest entries by itself.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct UnsentEdits {
    /// How many of the replicas' entries refunds have removed.
    pub(crate) removed: u16,
    /// How many entries have been added after that. Some of them may have expired.
    pub(crate) added: u16,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Header {
    /// The wrapping running total of units after the newest entry.
    total: u64,
    capacity: u16,
    /// The position of the oldest entry.
    first: u16,
    len: u16,
    /// 1 once the replicas have been sent the ring, so that `unsent` holds.
    pub(crate) was_sent: u16,
    pub(crate) unsent: UnsentEdits,
    padding: u32,
}

type Timestamp = [u8; TIMESTAMP_BYTES];

/// A view of a ring. Entries are indexed from the oldest.
pub(crate) struct Ring<'a> {
    pub(crate) header: &'a mut Header,
    timestamps: &'a mut [Timestamp],
    /// Empty unless the ring is weighted. Every entry then has one unit.
    totals: &'a mut [u64],
}

impl<'a> Ring<'a> {
    pub(crate) const MAX_CAPACITY: usize = u16::MAX as usize;

    /// The size of a ring's block.
    pub(crate) fn words(capacity: usize, is_weighted: bool) -> usize {
        let totals = if is_weighted { capacity } else { 0 };
        words_for::<Header>(1) + words_for::<Timestamp>(capacity) + totals
    }

    /// Makes an empty ring, in a block that has the size given by [`Ring::words`].
    pub(crate) fn create(block: &'a mut [u64], capacity: usize) -> Ring<'a> {
        let (header, _) = split_header(block);
        *header = Header {
            capacity: capacity as u16,
            ..Header::zeroed()
        };
        Ring::open(block)
    }

    #[inline(always)]
    pub(crate) fn open(block: &'a mut [u64]) -> Ring<'a> {
        let (header, rest): (&mut Header, _) = split_header(block);
        let capacity = usize::from(header.capacity);
        let (timestamps, totals) = rest.split_at_mut(words_for::<Timestamp>(capacity));
        let (timestamps, _padding) = cast_slice_mut::<u64, u8>(timestamps).as_chunks_mut();
        Ring {
            header,
            timestamps,
            totals,
        }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.header.len.into()
    }

    #[inline]
    pub(crate) fn capacity(&self) -> usize {
        self.header.capacity.into()
    }

    #[inline]
    pub(crate) fn is_weighted(&self) -> bool {
        !self.totals.is_empty()
    }

    /// The units of the entries before `index`, which may be the length.
    #[inline(always)]
    pub(crate) fn units_before(&self, index: usize) -> u64 {
        if !self.is_weighted() {
            return index as u64;
        }
        self.total_before(index).wrapping_sub(self.total_before(0))
    }

    /// When an entry expires. `near` is any time within four years of that.
    #[inline]
    pub(crate) fn expiry(&self, index: usize, near: Time) -> Time {
        let mut bytes = [0; 8];
        bytes[..TIMESTAMP_BYTES].copy_from_slice(&self.timestamps[self.position(index)]);
        let difference = u64::from_le_bytes(bytes).wrapping_sub(near.0);
        let signed_difference = (difference << DROPPED_BITS) as i64 >> DROPPED_BITS;
        Time(near.0.saturating_add_signed(signed_difference))
    }

    #[inline]
    pub(crate) fn entry(&self, index: usize, near: Time) -> Entry {
        Entry {
            expires_at: self.expiry(index, near),
            units: self.units_before(index + 1) - self.units_before(index),
        }
    }

    /// How many entries expire at `now` or earlier.
    #[inline]
    pub(crate) fn count_expired(&self, now: Time) -> usize {
        if self.len() == 0 || now < self.expiry(0, now) {
            return 0;
        }
        self.count_leading(|index| self.expiry(index, now) <= now)
    }

    /// The index of the entry that holds the `nth` unit, counting from 1.
    #[inline]
    pub(crate) fn index_of_unit(&self, nth: u64) -> usize {
        if !self.is_weighted() {
            return nth as usize - 1;
        }
        self.count_leading(|index| self.units_before(index + 1) < nth)
    }

    /// The ring must have room, and be weighted unless the entry has one unit.
    #[inline]
    pub(crate) fn push(&mut self, entry: Entry) {
        let position = self.position(self.len());
        let [low_bytes @ .., _, _] = entry.expires_at.0.to_le_bytes();
        self.timestamps[position] = low_bytes;
        if self.is_weighted() {
            self.totals[position] = self.header.total;
            self.header.total = self.header.total.wrapping_add(entry.units);
        }
        self.header.len += 1;
        self.header.unsent.added = self.header.unsent.added.saturating_add(1);
    }

    #[inline]
    pub(crate) fn drop_oldest(&mut self, count: usize) {
        self.header.first = self.position(count) as u16;
        self.header.len -= count as u16;
    }

    pub(crate) fn drop_newest(&mut self, count: usize) {
        let kept = self.len() - count;
        if self.is_weighted() {
            self.header.total = self.total_before(kept);
        }
        self.header.len = kept as u16;
        let unsent = &mut self.header.unsent;
        let never_sent = unsent.added.min(count as u16);
        unsent.added -= never_sent;
        unsent.removed = unsent.removed.saturating_add(count as u16 - never_sent);
    }

    /// Fills this ring, which is empty and at least as long, with the entries of `old`.
    pub(crate) fn copy_from(&mut self, old: &Ring) {
        let len = old.len();
        let first = usize::from(old.header.first);
        let before_wrap = len.min(old.capacity() - first);
        self.timestamps[..before_wrap].copy_from_slice(&old.timestamps[first..first + before_wrap]);
        self.timestamps[before_wrap..len].copy_from_slice(&old.timestamps[..len - before_wrap]);
        for (index, total) in self.totals.iter_mut().enumerate().take(len) {
            *total = old.units_before(index);
        }
        *self.header = Header {
            total: old.units_before(len),
            capacity: self.header.capacity,
            first: 0,
            ..*old.header
        };
    }

    /// The addresses to prefetch for a hit: it reads the oldest entry, and writes after the newest.
    ///
    /// The block need not be a ring's.
    #[inline]
    pub(crate) fn end_addresses(block: &[u64]) -> Option<[usize; 2]> {
        let (header, timestamps) = block.split_at_checked(words_for::<Header>(1))?;
        let header: &Header = &cast_slice(header)[0];
        let oldest = usize::from(header.first);
        let next = oldest + usize::from(header.len);
        let next = next.checked_sub(header.capacity.into()).unwrap_or(next);
        Some([oldest, next].map(|position| timestamps.as_ptr().addr() + position * TIMESTAMP_BYTES))
    }

    #[inline]
    fn position(&self, index: usize) -> usize {
        let position = usize::from(self.header.first) + index;
        position.checked_sub(self.capacity()).unwrap_or(position)
    }

    #[inline]
    fn total_before(&self, index: usize) -> u64 {
        if index == self.len() {
            self.header.total
        } else {
            self.totals[self.position(index)]
        }
    }

    /// How many entries `holds` is true of. It must be true of all those before such an entry.
    fn count_leading(&self, holds: impl Fn(usize) -> bool) -> usize {
        let mut low = 0;
        let mut high = self.len();
        while low < high {
            let middle = low.midpoint(high);
            if holds(middle) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    }
}
