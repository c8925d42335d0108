//! The format of keys in snapshots and between nodes. It is independent of their layout in memory.
//!
//! A chunk is the time at which it was taken, and then keys, in [postcard]'s encoding. The other
//! times in it are microseconds relative to that time. Any change to the fields or their order
//! needs a new snapshot version.
//!
//! A snapshot has only whole keys. Replicas are also sent these, which build on what they have:
//!
//! | form | since | encoding |
//! |---|---|---|
//! | A log that has gained entries | `V1` | A counter with the code [`LOG_APPEND`]. |
//! | A log that has lost entries too | `V2` | [`SavedCell::RefundedLog`]. |
//! | A delta: some of a key's cells | `V2` | [`TAG_MARKER`], [`Tag::Delta`], and then the key. |
//!
//! A later format adds variants at the end of [`Tag`], [`SavedCell`] and [`SavedCellName`].

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use tollgate_core::{ALGORITHMS, Time};

/// An algorithm code for a log whose entries follow those that the reader already has. Only
/// replicas are sent it.
pub(crate) const LOG_APPEND: u8 = 5;

// An algorithm's code is its index, so a sixth one needs a mapping that skips `LOG_APPEND`.
const _: () = assert!(ALGORITHMS.len() <= LOG_APPEND as usize);

/// Says that a [`Tag`] comes before the key. A key starts with its length, which is never 0.
const TAG_MARKER: u8 = 0;

#[derive(Serialize, Deserialize)]
enum Tag {
    Delta,
}

/// A chunk holds something that no store could have written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a record is not valid")]
pub struct InvalidChunk;

/// Keys that were saved together.
#[derive(Clone, Copy, Debug)]
pub struct Chunk<'a> {
    /// When they were saved.
    pub at: Time,
    /// The keys that have not been read yet.
    keys: &'a [u8],
    whole_keys_only: bool,
}

impl<'a> Chunk<'a> {
    /// Starts a chunk at the end of `out`.
    pub fn begin(at: Time, out: &mut Vec<u8>) {
        append(out, &at.0);
    }

    /// Reads the start of a chunk.
    pub fn parse(bytes: &'a [u8]) -> Result<Chunk<'a>, InvalidChunk> {
        let (at, keys) = postcard::take_from_bytes(bytes).map_err(|_| InvalidChunk)?;
        Ok(Chunk {
            at: Time(at),
            keys,
            whole_keys_only: false,
        })
    }

    /// Makes the chunk invalid if it has a key that builds on an earlier state.
    pub fn whole_keys_only(self) -> Chunk<'a> {
        Chunk {
            whole_keys_only: true,
            ..self
        }
    }

    #[inline]
    pub(crate) fn has_keys(&self) -> bool {
        !self.keys.is_empty()
    }

    #[inline]
    pub(crate) fn read_key(&mut self) -> Result<SavedKey<'a>, InvalidChunk> {
        let mut is_delta = false;
        if let [TAG_MARKER, rest @ ..] = self.keys {
            self.keys = rest;
            match self.read()? {
                Tag::Delta => is_delta = true,
            }
        }
        let mut key: SavedKey = self.read()?;
        key.is_delta = is_delta;
        if self.whole_keys_only && !key.is_whole() {
            return Err(InvalidChunk);
        }
        Ok(key)
    }

    #[inline]
    fn read<T: Deserialize<'a>>(&mut self) -> Result<T, InvalidChunk> {
        let (value, rest) = postcard::take_from_bytes(self.keys).map_err(|_| InvalidChunk)?;
        self.keys = rest;
        Ok(value)
    }
}

/// A key and its live cells. With no cells, it stands for a deletion, unless it is a delta.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedKey<'a> {
    #[serde(with = "serde_bytes")]
    pub(crate) key: &'a [u8],
    #[serde(borrow)]
    pub(crate) cells: SmallVec<[SavedCell<'a>; 1]>,
    /// Whether the reader keeps the cells that are not listed.
    #[serde(skip)]
    pub(crate) is_delta: bool,
}

impl SavedKey<'_> {
    pub(crate) fn append_to(&self, out: &mut Vec<u8>) {
        if self.is_delta {
            out.push(TAG_MARKER);
            append(out, &Tag::Delta);
        }
        append(out, self);
    }

    fn is_whole(&self) -> bool {
        let is_whole = |cell: &SavedCell| match cell {
            SavedCell::Counter(counter) => counter.algorithm_code != LOG_APPEND,
            SavedCell::Ban { .. } | SavedCell::Strikes { .. } => true,
            SavedCell::RefundedLog { .. } | SavedCell::Removed(_) => false,
        };
        !self.is_delta && self.cells.iter().all(is_whole)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum SavedCell<'a> {
    Counter(#[serde(borrow)] SavedCounter<'a>),
    Ban {
        ttl_micros: u64,
    },
    Strikes {
        ttl_micros: u64,
        count: u64,
    },
    /// The reader drops the newest `removed` of its older entries, and then appends those of `log`.
    RefundedLog {
        removed: u32,
        #[serde(borrow)]
        log: SavedCounter<'a>,
    },
    /// A cell that the key no longer has.
    Removed(#[serde(borrow)] SavedCellName<'a>),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum SavedCellName<'a> {
    Counter {
        algorithm_code: u8,
        window_ms: u64,
        #[serde(with = "serde_bytes")]
        name: &'a [u8],
    },
    Ban,
    Strikes,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedCounter<'a> {
    /// An index in [`tollgate_core::ALGORITHMS`], or [`LOG_APPEND`].
    pub(crate) algorithm_code: u8,
    /// 0 for the calendar month.
    pub(crate) window_ms: u64,
    #[serde(with = "serde_bytes")]
    pub(crate) name: &'a [u8],
    pub(crate) capacity: u64,
    pub(crate) ttl_micros: u64,
    /// `first` and `second` are the numbers of the packed state.
    pub(crate) first: u64,
    pub(crate) second: u64,
    /// A log's entries other than its newest, oldest first.
    pub(crate) older: Vec<SavedLogEntry>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedLogEntry {
    pub(crate) age_micros: u64,
    pub(crate) units: u64,
}

fn append(out: &mut Vec<u8>, value: &impl Serialize) {
    postcard::to_io(value, out).expect("writing to a vector cannot fail");
}

#[cfg(test)]
mod tests {
    use tollgate_core::ALGORITHMS;
    use tollgate_core::Algorithm::{Fixed, Leaky, Log, Sliding, Token};

    use super::LOG_APPEND;

    #[test]
    fn algorithm_codes_are_those_of_the_released_format() {
        assert_eq!(ALGORITHMS, [Fixed, Log, Sliding, Token, Leaky]);
        assert_eq!(ALGORITHMS.map(|algorithm| algorithm as u8), [0, 1, 2, 3, 4]);
        assert_eq!(LOG_APPEND, 5);
    }
}
