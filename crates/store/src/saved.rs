//! Keys as they are written down, which is independent of how they lie in memory.
//!
//! A chunk is the time at which it was taken, and then keys, in [postcard]'s encoding. Times in it
//! are microseconds relative to the chunk's. These types are a stored format: a change to them needs
//! a new snapshot version.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use tollgate_core::{Counter, History, Parts, Time};

use crate::Store;
use crate::cell::{Cell, CellId};
use crate::shard::Shard;

/// In place of an algorithm: a log whose entries follow those that the reader already has. Only
/// followers are sent these.
pub(crate) const LOG_CHANGE: u8 = 5;

/// A chunk holds something that no store wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a record is not valid")]
pub struct InvalidChunk;

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedKey<'a> {
    #[serde(with = "serde_bytes")]
    pub(crate) key: &'a [u8],
    #[serde(borrow)]
    pub(crate) cells: SmallVec<[SavedCell<'a>; 1]>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum SavedCell<'a> {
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
    postcard::to_io(value, out).expect("a vector takes any bytes");
}

impl Shard {
    fn save_cell<'a>(&self, cell: Cell<'a>, as_change: bool) -> SavedCell<'a> {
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
        let history = self.histories.get(cell.history());
        let unsent = history.and_then(History::unsent).filter(|_| as_change);
        let older = history
            .map(|history| history.entries(window, now, unsent).collect())
            .unwrap_or_default();
        let (window_ms, capacity) = (window.as_millis().unwrap_or(0), cell.capacity as u64);
        let algorithm = if unsent.is_some() {
            LOG_CHANGE
        } else {
            algorithm as u8
        };
        SavedCell::Counter {
            algorithm,
            window_ms,
            name: cell.name,
            capacity,
            left,
            first,
            second,
            older,
        }
    }

    /// Appends a key with these live cells. With none, it stands for a deletion.
    pub(crate) fn save_key<'a>(
        &self,
        key: &[u8],
        cells: impl Iterator<Item = Cell<'a>>,
        as_change: bool,
        out: &mut Vec<u8>,
    ) {
        append(
            out,
            &SavedKey {
                key,
                cells: cells.map(|cell| self.save_cell(cell, as_change)).collect(),
            },
        );
    }
}

/// Keys that were written down together.
#[derive(Clone, Copy, Debug)]
pub struct Chunk<'a> {
    /// When they were.
    pub at: Time,
    pub(crate) keys: &'a [u8],
}

impl<'a> Chunk<'a> {
    /// Starts a chunk at the end of `out`.
    pub fn begin(at: Time, out: &mut Vec<u8>) {
        append(out, &at.0);
    }

    /// Reads the start of a chunk.
    pub fn parse(bytes: &'a [u8]) -> Result<Chunk<'a>, InvalidChunk> {
        let (at, keys) = postcard::take_from_bytes(bytes).map_err(|_| InvalidChunk)?;
        Ok(Chunk { at: Time(at), keys })
    }
}

impl Store {
    /// Appends one shard's keys to `out`, as a chunk.
    pub fn save_shard(&self, index: usize, now: Time, out: &mut Vec<u8>) {
        self.in_shard(index, now, |shard| {
            Chunk::begin(shard.now, out);
            for record in shard
                .table
                .records()
                .filter(|record| shard.now < record.expires_at())
            {
                shard.save_key(record.key(), record.live_cells(shard.now), false, out);
            }
        });
    }
}
