//! A log's older entries, packed into six bytes each, and searchable by time and by units.

use std::collections::VecDeque;

use tollgate_core::{History, LogEntry, MAX_LOG_ENTRIES, Time, Window};

use crate::window::window_micros;

const TIMESTAMP_BYTES: usize = 6;
const TIMESTAMP_MASK: u64 = (1 << (TIMESTAMP_BYTES * 8)) - 1;
/// What the allocator is assumed to use for itself in each allocation.
const ALLOCATION_OVERHEAD: usize = 16;

/// The low 48 bits of a time. They span 8.9 years, and no entry is older than two windows.
#[derive(Clone, Copy, Debug)]
struct Timestamp([u8; TIMESTAMP_BYTES]);

impl Timestamp {
    #[inline]
    fn new(time: Time) -> Timestamp {
        let [low_bytes @ .., _, _] = time.0.to_le_bytes();
        Timestamp(low_bytes)
    }

    #[inline]
    fn age_micros(self, now: Time) -> u64 {
        let mut bytes = [0; 8];
        bytes[..TIMESTAMP_BYTES].copy_from_slice(&self.0);
        now.0.wrapping_sub(u64::from_le_bytes(bytes)) & TIMESTAMP_MASK
    }

    #[inline]
    fn time(self, now: Time) -> Time {
        Time(now.0 - self.age_micros(now))
    }

    #[inline]
    fn is_expired(self, window: Window, now: Time) -> bool {
        self.age_micros(now) >= window_micros(window)
    }
}

/// How a history differs from the one that the replicas were last sent.
///
/// Both counts are from the newest end, since each node expires the oldest entries by itself.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct UnsentEdits {
    /// How many of the replicas' entries refunds have removed.
    pub(crate) removed: u16,
    /// How many entries have been added after that. Some of them may have expired.
    pub(crate) added: u16,
}

// A history has one entry less than its log, so a count that saturates covers all of it.
const _: () = assert!(MAX_LOG_ENTRIES - 1 <= u16::MAX as usize);

/// The entries of a log other than its newest, oldest first.
#[derive(Clone, Debug, Default)]
pub(crate) struct PackedHistory {
    timestamps: VecDeque<Timestamp>,
    /// Wrapping running totals of units: one before the first entry, and one after each entry.
    /// It is `None` while every entry has one unit. The box makes that usual case cost one word.
    #[expect(clippy::box_collection)]
    totals: Option<Box<VecDeque<u64>>>,
    /// `None` if the replicas need the whole log.
    unsent: Option<UnsentEdits>,
}

impl PackedHistory {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.timestamps.is_empty()
    }

    /// The heap memory held.
    #[inline]
    pub(crate) fn heap_bytes(&self) -> usize {
        let mut bytes = self.timestamps.capacity() * TIMESTAMP_BYTES + ALLOCATION_OVERHEAD;
        if let Some(totals) = &self.totals {
            bytes += size_of::<VecDeque<u64>>() + ALLOCATION_OVERHEAD;
            bytes += totals.capacity() * size_of::<u64>() + ALLOCATION_OVERHEAD;
        }
        bytes
    }

    /// The addresses to prefetch for a hit: it reads the oldest entry, and writes after the newest.
    #[inline]
    pub(crate) fn end_addresses(&self) -> Option<[usize; 2]> {
        let oldest = std::ptr::from_ref(self.timestamps.front()?);
        let newest = std::ptr::from_ref(self.timestamps.back()?);
        Some([oldest.addr(), newest.addr()])
    }

    /// The entries that have not expired, among the newest `count`.
    pub(crate) fn live_entries(
        &self,
        count: usize,
        window: Window,
        now: Time,
    ) -> impl Iterator<Item = LogEntry> {
        let len = self.entry_count();
        let first = self
            .count_expired(window, now)
            .max(len.saturating_sub(count));
        (first..len).map(move |index| LogEntry {
            at: self.timestamps[index].time(now),
            units: self.units_before(index + 1) - self.units_before(index),
        })
    }

    /// The units of the entries that have not expired.
    pub(crate) fn live_units(&self, window: Window, now: Time) -> u64 {
        self.units() - self.units_before(self.count_expired(window, now))
    }

    /// When the newest entry was recorded.
    pub(crate) fn newest_time(&self, now: Time) -> Option<Time> {
        Some(self.timestamps.back()?.time(now))
    }

    /// What the replicas lack, or `None` if they need the whole log.
    pub(crate) fn unsent(&self) -> Option<UnsentEdits> {
        self.unsent
    }

    /// Records that the replicas have every entry.
    pub(crate) fn mark_sent(&mut self) {
        self.unsent = Some(UnsentEdits::default());
    }

    pub(crate) fn drop_oldest(&mut self, count: usize) {
        self.timestamps.drain(..count);
        shrink_if_sparse(&mut self.timestamps);
        if let Some(totals) = &mut self.totals {
            totals.drain(..count);
            shrink_if_sparse(totals);
        }
    }

    /// Drops `count` entries, or all of them if there are fewer.
    pub(crate) fn drop_newest(&mut self, count: usize) {
        let count = count.min(self.entry_count());
        let kept = self.entry_count() - count;
        self.timestamps.truncate(kept);
        if let Some(totals) = &mut self.totals {
            totals.truncate(kept + 1);
        }
        if let Some(unsent) = &mut self.unsent {
            let never_sent = unsent.added.min(count as u16);
            unsent.added -= never_sent;
            unsent.removed = unsent.removed.saturating_add(count as u16 - never_sent);
        }
    }

    fn count_expired(&self, window: Window, now: Time) -> usize {
        self.timestamps
            .partition_point(|timestamp| timestamp.is_expired(window, now))
    }

    /// The units of the entries before `index`.
    #[inline]
    fn units_before(&self, index: usize) -> u64 {
        match &self.totals {
            Some(totals) => totals[index].wrapping_sub(totals[0]),
            None => index as u64,
        }
    }

    /// The index of the entry that holds the `nth` unit, counting from 1.
    #[inline]
    fn index_of_unit(&self, nth: u64) -> Option<usize> {
        if nth == 0 || nth > self.units() {
            return None;
        }
        let entries_needed = match &self.totals {
            Some(totals) => totals.partition_point(|total| total.wrapping_sub(totals[0]) < nth),
            None => nth as usize,
        };
        Some(entries_needed - 1)
    }
}

impl History for PackedHistory {
    #[inline]
    fn entry_count(&self) -> usize {
        self.timestamps.len()
    }

    #[inline]
    fn units(&self) -> u64 {
        self.units_before(self.entry_count())
    }

    #[inline]
    fn push(&mut self, entry: LogEntry) {
        let len = self.entry_count();
        if entry.units != 1 && self.totals.is_none() {
            self.totals = Some(Box::new((0..=len as u64).collect()));
        }
        if let Some(totals) = &mut self.totals {
            let total = totals[len].wrapping_add(entry.units);
            push_with_small_growth(totals, total);
        }
        push_with_small_growth(&mut self.timestamps, Timestamp::new(entry.at));
        if let Some(unsent) = &mut self.unsent {
            unsent.added = unsent.added.saturating_add(1);
        }
    }

    #[inline]
    fn drop_expired(&mut self, window: Window, now: Time) {
        if let Some(oldest) = self.timestamps.front()
            && oldest.is_expired(window, now)
        {
            self.drop_oldest(self.count_expired(window, now));
        }
    }

    #[inline]
    fn time_of_unit(&self, nth: u64, now: Time) -> Option<Time> {
        let index = self.index_of_unit(nth)?;
        Some(self.timestamps[index].time(now))
    }

    fn truncate_and_pop(&mut self, units: u64, now: Time) -> Option<LogEntry> {
        let Some(index) = self.index_of_unit(units) else {
            *self = PackedHistory::default();
            return None;
        };
        let newest = LogEntry {
            at: self.timestamps[index].time(now),
            units: units - self.units_before(index),
        };
        self.drop_newest(self.entry_count() - index);
        Some(newest)
    }
}

/// Grows by a quarter instead of doubling, because logs take most of a store's memory.
fn push_with_small_growth<T>(deque: &mut VecDeque<T>, item: T) {
    if deque.len() == deque.capacity() {
        deque.reserve_exact((deque.len() / 4).max(4));
    }
    deque.push_back(item);
}

fn shrink_if_sparse<T>(deque: &mut VecDeque<T>) {
    if deque.capacity() > 16 && deque.len() < deque.capacity() / 4 {
        deque.shrink_to(deque.len() * 2);
    }
}
