//! One shard's keys, and the steps on them other than decisions.

use tollgate_core::{Algorithm, Counter, History, Parts, Penalty, Time, Window};

use crate::cell::{Cell, CellId};
use crate::histories::Histories;
use crate::key::Key;
use crate::record::Record;
use crate::table::{Place, Table};
use crate::tracking::Tracking;

/// One counter, as `RL.INSPECT` shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CounterReport {
    /// Empty if the counter has no name.
    pub name: Vec<u8>,
    /// How it counts.
    pub algorithm: Algorithm,
    /// What it counts over.
    pub window: Window,
    /// Whole units in use.
    pub used: u64,
    /// How long until it is wholly unused.
    pub reset_ms: u64,
}

/// All that a key holds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeyReport {
    /// Its live counters.
    pub counters: Vec<CounterReport>,
    /// Its ban and strikes.
    pub penalty: Penalty,
}

/// In this order, the fields that every decision reads come first.
#[repr(C)]
pub(crate) struct Shard {
    /// The latest time that any caller has brought. Threads read the clock once a batch, so one can
    /// arrive with an earlier time than the last.
    pub(crate) now: Time,
    /// Nothing can be reclaimed before this.
    pub(crate) next_expiry: Time,
    /// What [`Shard::bytes`] was when the store last added it up.
    pub(crate) counted_bytes: usize,
    pub(crate) tracking: Option<Box<Tracking>>,
    pub(crate) histories: Histories,
    pub(crate) table: Table,
    pub(crate) expired: u64,
    pub(crate) evicted: u64,
    scratch: Vec<u8>,
}

impl Shard {
    pub(crate) fn new(table: Table) -> Shard {
        let (now, next_expiry, histories) = (Time(0), Time(u64::MAX), Histories::default());
        Shard {
            now,
            next_expiry,
            counted_bytes: 0,
            tracking: None,
            table,
            histories,
            expired: 0,
            evicted: 0,
            scratch: Vec::new(),
        }
    }

    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        self.table.resident_bytes() + self.histories.bytes()
    }

    /// The key's record, unless all of it has expired.
    pub(crate) fn live_record(&self, key: Key) -> Option<Record<'_>> {
        let record = self.table.record(self.table.find(key).record?);
        (self.now < record.expires_at()).then_some(record)
    }

    /// The whole units that a counter's cell has in use, and how long until it has none.
    pub(crate) fn usage(&self, algorithm: Algorithm, cell: &Cell) -> (u64, u64) {
        let window = cell.id.window();
        let counter = Counter::restore(algorithm, window, cell.parts, History::default(), self.now);
        let older = self
            .histories
            .get(cell.history())
            .map_or(0, |history| history.units_within(window, self.now));
        (counter.used() + older, counter.reset_ms())
    }

    pub(crate) fn inspect(&self, key: Key) -> KeyReport {
        let mut report = KeyReport::default();
        for cell in self
            .live_record(key)
            .into_iter()
            .flat_map(|record| record.live_cells(self.now))
        {
            match cell.id.algorithm() {
                Some(algorithm) => {
                    let (used, reset_ms) = self.usage(algorithm, &cell);
                    let (name, window) = (cell.name.to_vec(), cell.id.window());
                    report.counters.push(CounterReport {
                        name,
                        algorithm,
                        window,
                        used,
                        reset_ms,
                    });
                }
                None => note_penalty(&mut report.penalty, cell.id, cell.parts),
            }
        }
        report
    }

    /// Removes the live cells that `doomed` picks, and counts them.
    pub(crate) fn remove_cells(&mut self, key: Key, doomed: impl Fn(&Cell) -> bool) -> usize {
        let Some(record) = self.live_record(key) else {
            return 0;
        };
        let count = record.live_cells(self.now).filter(&doomed).count();
        if count > 0 {
            self.rewrite(self.table.find(key), key, |cell| !doomed(cell), []);
        }
        count
    }

    /// Changes the key's ban and strikes.
    pub(crate) fn change_penalty<T>(
        &mut self,
        key: Key,
        change: impl FnOnce(&mut Penalty, Time) -> T,
    ) -> T {
        let place = self.table.find(key);
        let mut penalty = Penalty::default();
        for cell in place
            .record
            .into_iter()
            .flat_map(|at| self.table.record(at).live_cells(self.now))
        {
            note_penalty(&mut penalty, cell.id, cell.parts);
        }
        let outcome = change(&mut penalty, self.now);
        self.rewrite(
            place,
            key,
            |cell| cell.id.algorithm().is_some(),
            penalty_cells(&penalty),
        );
        outcome
    }

    /// As [`Shard::replace`], for a change that followers must hear of.
    pub(crate) fn rewrite<'c>(
        &mut self,
        place: Place,
        key: Key,
        keep: impl Fn(&Cell) -> bool,
        added: impl IntoIterator<Item = Cell<'c>>,
    ) {
        self.replace(place, key, keep, added);
        let Some(tracking) = &mut self.tracking else {
            return;
        };
        match self.table.find(key).record {
            Some(at) => self.table.mark_changed(at),
            None => tracking
                .deleted
                .extend(place.record.map(|_| key.bytes.into())),
        }
    }

    /// Gives the key a new record, of the live cells among `added` and those that `keep` picks.
    pub(crate) fn replace<'c>(
        &mut self,
        place: Place,
        key: Key,
        keep: impl Fn(&Cell) -> bool,
        added: impl IntoIterator<Item = Cell<'c>>,
    ) {
        let now = self.now;
        Record::begin(&mut self.scratch, key.bytes);
        let mut append = |cell: &Cell| {
            self.next_expiry = self.next_expiry.min(cell.parts.expires_at);
            cell.append_to(&mut self.scratch);
        };
        for (_, cell) in place
            .record
            .into_iter()
            .flat_map(|at| self.table.record(at).cells())
        {
            if cell.is_live(now) && keep(&cell) {
                append(&cell);
            } else {
                self.histories.take(cell.history());
            }
        }
        added
            .into_iter()
            .filter(|cell| cell.is_live(now))
            .for_each(|cell| append(&cell));
        if Record::finish(&mut self.scratch, key.bytes) {
            self.table.put(place, key, &self.scratch);
            self.count_in_slot(key.bytes, place.record.is_none().into());
        } else if let Some(at) = place.record {
            self.count_in_slot(key.bytes, -1);
            self.table.kill(at);
        }
        self.scratch.clear();
        self.scratch.shrink_to(256);
    }

    /// Removes the record at `at`.
    pub(crate) fn discard(&mut self, at: usize) {
        for (_, cell) in self.table.record(at).cells() {
            self.histories.take(cell.history());
        }
        self.count_in_slot(self.table.record(at).key(), -1);
        self.table.kill(at);
    }

    fn count_in_slot(&self, key: &[u8], change: i32) {
        self.tracking
            .iter()
            .filter(|_| change != 0)
            .for_each(|tracking| tracking.slots.add(key, change));
    }

    pub(crate) fn clear(&mut self) {
        if self.tracking.is_some() {
            self.table
                .records()
                .for_each(|record| self.count_in_slot(record.key(), -1));
        }
        self.table.clear();
        self.histories = Histories::default();
    }
}

#[inline]
pub(crate) fn note_penalty(penalty: &mut Penalty, id: CellId, parts: Parts) {
    match id {
        CellId::BAN => penalty.banned_until = parts.expires_at,
        CellId::STRIKES => {
            (penalty.strikes, penalty.strikes_until) = (parts.first, parts.expires_at)
        }
        _ => {}
    }
}

pub(crate) fn penalty_cells(penalty: &Penalty) -> [Cell<'static>; 2] {
    [
        Cell::ban(penalty.banned_until),
        Cell::strikes(penalty.strikes, penalty.strikes_until),
    ]
}
