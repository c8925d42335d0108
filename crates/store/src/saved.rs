//! Keys as they are written down, which is independent of how they lie in memory.
//!
//! A chunk is the time at which it was taken, and then keys, in [postcard]'s encoding. Times in it
//! are microseconds relative to the chunk's. These types are a stored format: a change to them needs
//! a new snapshot version.

use serde::{Deserialize, Serialize};
use tollgate_core::{
    Algorithm, Counter, History, MAX_AMOUNT, MAX_COUNTERS, MAX_DURATION_MS, MAX_NAME_BYTES, Parts,
    SavedCounter, Time, Window, check_key,
};

use crate::Store;
use crate::cell::{Cell, CellId};
use crate::record::Record;
use crate::shard::Shard;

/// A chunk holds something that no store wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a record is not valid")]
pub struct InvalidChunk;

#[derive(Serialize, Deserialize)]
struct SavedKey<'a> {
    #[serde(with = "serde_bytes")]
    key: &'a [u8],
    #[serde(borrow)]
    cells: Vec<SavedCell<'a>>,
}

#[derive(Serialize, Deserialize)]
enum SavedCell<'a> {
    Counter {
        algorithm: u8,
        /// 0 for the calendar month.
        window_ms: u64,
        #[serde(with = "serde_bytes")]
        name: &'a [u8],
        capacity: u64,
        left: u64,
        first: u64,
        second: u64,
        older: Vec<(u64, u64)>,
    },
    Ban {
        left: u64,
    },
    Strikes {
        left: u64,
        count: u64,
    },
}

fn append(out: &mut Vec<u8>, value: &impl Serialize) {
    *out = postcard::to_extend(value, std::mem::take(out)).expect("a vector takes any bytes");
}

impl Shard {
    fn save_cell<'a>(&self, cell: Cell<'a>) -> SavedCell<'a> {
        let (now, window) = (self.now, cell.id.window());
        let left = cell.parts.expires_at.0 - now.0;
        let Some(algorithm) = cell.id.algorithm() else {
            let count = cell.parts.first;
            return if cell.id == CellId::BAN {
                SavedCell::Ban { left }
            } else {
                SavedCell::Strikes { left, count }
            };
        };
        let Parts { first, second, .. } =
            Counter::restore(algorithm, window, cell.parts, History::default(), now).parts();
        let entries =
            self.histories.get(cell.history()).into_iter().flat_map(|history| history.entries(window, now));
        let (window_ms, capacity) = (window.as_millis().unwrap_or(0), cell.capacity as u64);
        let (algorithm, name, older) = (algorithm as u8, cell.name, entries.collect());
        SavedCell::Counter { algorithm, window_ms, name, capacity, left, first, second, older }
    }

    fn save<'a>(&self, records: impl Iterator<Item = Record<'a>>, out: &mut Vec<u8>) {
        append(out, &self.now.0);
        let mut saved = SavedKey { key: &[], cells: Vec::new() };
        for record in records {
            saved.key = record.key();
            saved.cells.clear();
            saved.cells.extend(record.live_cells(self.now).map(|cell| self.save_cell(cell)));
            if !saved.cells.is_empty() {
                append(out, &saved);
            }
        }
    }
}

impl<'a> SavedCell<'a> {
    /// The cell at `now`, with its history if it is a log's.
    fn adopt(&self, at: Time, now: Time) -> Option<(Cell<'a>, History)> {
        let until = |left: u64| (left <= MAX_DURATION_MS * 1000).then(|| Time(at.min(now).0 + left));
        match *self {
            SavedCell::Ban { left } => Some((Cell::ban(until(left)?), History::default())),
            SavedCell::Strikes { left, count } => (1..MAX_AMOUNT)
                .contains(&count)
                .then_some((Cell::strikes(count, until(left)?), History::default())),
            SavedCell::Counter { algorithm, window_ms, name, capacity, left, first, second, ref older } => {
                let algorithm =
                    *Algorithm::ALL.get(usize::from(algorithm)).filter(|_| name.len() <= MAX_NAME_BYTES)?;
                let window =
                    if window_ms == 0 { Window::MONTH } else { Window::from_millis(window_ms).ok()? };
                let parts = Parts { expires_at: Time(at.0.checked_add(left)?), first, second };
                let mut counter = SavedCounter { algorithm, window, at, parts, older }.adopt(now)?;
                let (id, capacity) = (CellId::counter(algorithm, window, name), capacity as f32);
                let cell = Cell { id, name, capacity, parts: counter.parts() };
                Some((cell, counter.history_mut().map(std::mem::take).unwrap_or_default()))
            }
        }
    }
}

impl SavedKey<'_> {
    fn adopt(&self, at: Time, now: Time) -> Option<Vec<(Cell<'_>, History)>> {
        check_key(self.key).ok().filter(|()| self.cells.len() <= MAX_COUNTERS + 2)?;
        let mut cells: Vec<(Cell, History)> = Vec::with_capacity(self.cells.len());
        for saved in &self.cells {
            let (cell, history) = saved.adopt(at, now)?;
            if cells.iter().any(|(other, _)| other.id == cell.id && other.name == cell.name) {
                return None;
            }
            cells.push((cell, history));
        }
        Some(cells)
    }
}

/// Keys that were written down together.
#[derive(Clone, Copy, Debug)]
pub struct Chunk<'a> {
    /// When they were.
    pub at: Time,
    keys: &'a [u8],
}

impl<'a> Chunk<'a> {
    /// Reads the start of a chunk.
    pub fn parse(bytes: &'a [u8]) -> Result<Chunk<'a>, InvalidChunk> {
        let (at, keys) = postcard::take_from_bytes(bytes).map_err(|_| InvalidChunk)?;
        Ok(Chunk { at: Time(at), keys })
    }
}

impl Store {
    /// Appends one shard's keys to `out`, as a chunk.
    pub fn save_shard(&self, index: usize, now: Time, out: &mut Vec<u8>) {
        self.in_shard(index, now, |shard| shard.save(shard.table.records(), out));
    }

    /// Puts a chunk's keys in place of any of the same names.
    pub fn load(&self, chunk: Chunk, now: Time) -> Result<(), InvalidChunk> {
        let mut rest = chunk.keys;
        while !rest.is_empty() {
            let saved: SavedKey;
            (saved, rest) = postcard::take_from_bytes(rest).map_err(|_| InvalidChunk)?;
            let key = self.key(saved.key);
            self.step(key, now, |shard| {
                let cells = saved.adopt(chunk.at, shard.now).ok_or(InvalidChunk)?;
                let with_handle = |(mut cell, history): (_, History)| {
                    let Cell { parts, .. } = &mut cell;
                    parts.second |= shard.histories.keep(history);
                    cell
                };
                let cells: Vec<_> = cells.into_iter().map(with_handle).collect();
                shard.rewrite(shard.table.find(key), key, |_| false, cells);
                Ok(())
            })?;
        }
        Ok(())
    }
}
