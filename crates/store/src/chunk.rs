//! The format of keys in snapshots and between nodes. It is independent of their layout in memory.
//!
//! A chunk is the time at which it was taken, and then keys, in [postcard]'s encoding. The other
//! times in it are microseconds relative to that time. Any change to the fields or their order
//! needs a new snapshot version.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use tollgate_core::{ALGORITHMS, Time};

/// An algorithm code for a log whose entries follow those that the reader already has. Only
/// replicas are sent it.
pub(crate) const LOG_APPEND: u8 = 5;

// An algorithm's code is its index, so a sixth one needs a mapping that skips `LOG_APPEND`.
const _: () = assert!(ALGORITHMS.len() <= LOG_APPEND as usize);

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

    #[inline]
    pub(crate) fn has_keys(&self) -> bool {
        !self.keys.is_empty()
    }

    #[inline]
    pub(crate) fn read_key(&mut self) -> Result<SavedKey<'a>, InvalidChunk> {
        let (key, rest) = postcard::take_from_bytes(self.keys).map_err(|_| InvalidChunk)?;
        self.keys = rest;
        Ok(key)
    }
}

/// A key and its live cells. With no cells, it stands for a deletion.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedKey<'a> {
    #[serde(with = "serde_bytes")]
    pub(crate) key: &'a [u8],
    #[serde(borrow)]
    pub(crate) cells: SmallVec<[SavedCell<'a>; 1]>,
}

impl SavedKey<'_> {
    pub(crate) fn append_to(&self, out: &mut Vec<u8>) {
        append(out, self);
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum SavedCell<'a> {
    Counter(#[serde(borrow)] SavedCounter<'a>),
    Ban { ttl_micros: u64 },
    Strikes { ttl_micros: u64, count: u64 },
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
