//! A log's entries, packed, and searchable by time and by units.

use std::collections::VecDeque;

use crate::{Time, Window};

/// The low 48 bits of a time. They span 8.9 years, and no entry is older than two windows.
#[derive(Clone, Copy, Debug)]
struct Stamp([u8; 6]);

impl Stamp {
    fn new(time: Time) -> Stamp {
        let [a, b, c, d, e, f, _, _] = time.0.to_le_bytes();
        Stamp([a, b, c, d, e, f])
    }

    fn age_micros(self, now: Time) -> u64 {
        let [a, b, c, d, e, f] = self.0;
        now.0
            .wrapping_sub(u64::from_le_bytes([a, b, c, d, e, f, 0, 0]))
            & ((1 << 48) - 1)
    }

    fn time(self, now: Time) -> Time {
        Time(now.0 - self.age_micros(now))
    }
}

/// The entries of a log other than its newest, oldest first.
#[derive(Clone, Debug, Default)]
pub struct History {
    stamps: VecDeque<Stamp>,
    /// Wrapping running totals of units, before the first entry and after each. Absent while every
    /// entry has one unit, and boxed so that this usual case pays one word for it.
    #[expect(clippy::box_collection)]
    totals: Option<Box<VecDeque<u64>>>,
    /// How many entries have been added since it was last sent, unless it has changed in other ways.
    unsent: Option<u32>,
}

/// Grows by a quarter, not by doubling: logs are most of the memory of a store that has them.
fn push_tightly<T>(deque: &mut VecDeque<T>, item: T) {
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

impl History {
    /// The number of entries.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.stamps.len()
    }

    /// Whether there are no entries.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.stamps.is_empty()
    }

    /// The heap memory held, with 16 bytes an allocation for the allocator's own use.
    #[inline]
    pub fn heap_bytes(&self) -> usize {
        let totals = self
            .totals
            .as_ref()
            .map_or(0, |t| size_of::<VecDeque<u64>>() + t.capacity() * 8 + 32);
        self.stamps.capacity() * size_of::<Stamp>() + 16 + totals
    }

    /// The addresses of the oldest entry and of the newest, which a hit reads and writes next to.
    #[inline]
    pub fn ends(&self) -> Option<[usize; 2]> {
        Some(
            [self.stamps.front()?, self.stamps.back()?]
                .map(|stamp| std::ptr::from_ref(stamp).addr()),
        )
    }

    /// The age in microseconds and the units of the entries that are less than a window old: all of
    /// them, or only the `newest`.
    pub fn entries(
        &self,
        window: Window,
        now: Time,
        newest: Option<u32>,
    ) -> impl Iterator<Item = (u64, u64)> {
        let units = |index| self.units_before(index + 1) - self.units_before(index);
        let first = self
            .count_aged(window, now)
            .max(newest.map_or(0, |count| self.len().saturating_sub(count as usize)));
        (first..self.len()).map(move |index| (self.stamps[index].age_micros(now), units(index)))
    }

    /// How many entries have been added since [`History::mark_sent`], if that is all that has changed.
    pub fn unsent(&self) -> Option<u32> {
        self.unsent
    }

    /// Notes that followers have all the entries.
    pub fn mark_sent(&mut self) {
        self.unsent = Some(0);
    }

    pub(crate) fn last_time(&self, now: Time) -> Time {
        self.stamps.back().map_or(Time(0), |stamp| stamp.time(now))
    }

    /// Adds an entry that is no older than the others.
    #[inline]
    pub(crate) fn push(&mut self, at: Time, units: u64) {
        if units != 1 && self.totals.is_none() {
            self.totals = Some(Box::new((0..=self.len() as u64).collect()));
        }
        if let Some(totals) = &mut self.totals {
            let total = totals[self.stamps.len()].wrapping_add(units);
            push_tightly(totals, total);
        }
        push_tightly(&mut self.stamps, Stamp::new(at));
        self.unsent = self.unsent.map(|count| count.saturating_add(1));
    }

    /// The units of the entries that are less than a window old.
    pub fn units_within(&self, window: Window, now: Time) -> u64 {
        self.units() - self.units_before(self.count_aged(window, now))
    }

    fn count_aged(&self, window: Window, now: Time) -> usize {
        self.stamps
            .partition_point(|stamp| stamp.age_micros(now) >= window.micros())
    }

    #[inline]
    pub(crate) fn units(&self) -> u64 {
        self.units_before(self.len())
    }

    #[inline]
    fn units_before(&self, index: usize) -> u64 {
        self.totals
            .as_ref()
            .map_or(index as u64, |totals| totals[index].wrapping_sub(totals[0]))
    }

    /// The index of the entry that holds the `nth` unit, counted from 1.
    fn index_of_unit(&self, nth: u64) -> Option<usize> {
        (1..=self.units())
            .contains(&nth)
            .then(|| match &self.totals {
                Some(totals) => {
                    totals.partition_point(|total| total.wrapping_sub(totals[0]) < nth) - 1
                }
                None => nth as usize - 1,
            })
    }

    /// When the `nth` oldest unit was admitted.
    pub(crate) fn time_of_unit(&self, nth: u64, now: Time) -> Option<Time> {
        self.index_of_unit(nth)
            .map(|index| self.stamps[index].time(now))
    }

    /// Drops the entries that are a window old or older.
    #[inline]
    pub(crate) fn drop_aged(&mut self, window: Window, now: Time) {
        if self
            .stamps
            .front()
            .is_some_and(|stamp| stamp.age_micros(now) >= window.micros())
        {
            self.drop_oldest(self.count_aged(window, now));
        }
    }

    pub(crate) fn drop_oldest_while(&mut self, too_much: impl Fn(&History) -> bool) {
        while !self.is_empty() && too_much(self) {
            self.drop_oldest(1);
        }
    }

    fn drop_oldest(&mut self, count: usize) {
        self.stamps.drain(..count);
        shrink_if_sparse(&mut self.stamps);
        if let Some(totals) = &mut self.totals {
            totals.drain(..count);
            shrink_if_sparse(totals);
        }
    }

    /// Keeps the oldest `kept` units, and takes out the last entry among them.
    pub(crate) fn cut_at_unit(&mut self, kept: u64, now: Time) -> Option<(Time, u64)> {
        let Some(index) = self.index_of_unit(kept) else {
            *self = History::default();
            return None;
        };
        let last = (
            self.stamps[index].time(now),
            kept - self.units_before(index),
        );
        self.stamps.truncate(index);
        self.unsent = None;
        if let Some(totals) = &mut self.totals {
            totals.truncate(index + 1);
        }
        Some(last)
    }
}
