//! The format of keys in snapshots and between nodes. It is independent of their layout in memory.
//!
//! A chunk is the time at which it was taken, and then keys, in [postcard]'s encoding. A key is
//! its bytes and a sequence of [`SavedCell`]s. The other times in it are microseconds relative to that time. Any change to the fields or their order
//! needs a new snapshot version.
//!
//! Format `V2` adds these to a whole key, and they need a snapshot of version 2:
//!
//! | state | encoding |
//! |---|---|
//! | A `fixed` counter of a year, or with a `START` | [`SavedCell::StartedWindow`] |
//! | A log that has reservations | [`SavedCell::ReservedLog`] |
//! | A reservation, and with it the places that it holds | [`SavedCell::Reservation`] |
//! | A plain counter | [`SavedCell::Plain`] |
//!
//! A snapshot has only whole keys. Replicas are also sent these, which build on what they have:
//!
//! | form | since | encoding |
//! |---|---|---|
//! | A log that has gained entries | `V1` | A counter with the code [`LOG_APPEND`]. |
//! | A log that has lost entries too | `V2` | [`SavedCell::RefundedLog`]. |
//! | A delta: some parts of a key | `V2` | [`TAG_MARKER`], [`Tag::Delta`], and then the key. |
//!
//! A later format adds variants at the end of [`Tag`], [`SavedCell`] and [`SavedCellName`].

use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;
use tollgate_core::{Algorithm, MAX_NAME_BYTES, Time, Window};

use crate::cell::{Cell, CellId};
use crate::window::{decode_window, encode_window};

/// An algorithm code for a log whose entries follow those that the reader already has. Only
/// replicas are sent it.
pub(crate) const LOG_APPEND: u8 = 5;
const ALGORITHM_CODES: [(Algorithm, u8); 6] = [
    (Algorithm::Fixed, 0),
    (Algorithm::Log, 1),
    (Algorithm::Sliding, 2),
    (Algorithm::Token, 3),
    (Algorithm::Leaky, 4),
    (Algorithm::Concurrent, 6),
];

/// No store counts its entries this far, so there is always a next id.
pub(crate) const MAX_ENTRY_ID: u64 = 1 << 62;

/// Says that a [`Tag`] comes before the key. A key starts with its length, which is never 0.
const TAG_MARKER: u8 = 0;

/// postcard writes a number up to this as that one byte.
const MAX_ONE_BYTE_NUMBER: usize = 127;

#[derive(Serialize, Deserialize)]
enum Tag {
    Delta,
}

/// A chunk holds something that no store could have written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a record is not valid")]
pub struct InvalidChunk;

/// Refuses the chunk unless `condition` holds.
#[inline]
pub(crate) fn require(condition: bool) -> Result<(), InvalidChunk> {
    if condition { Ok(()) } else { Err(InvalidChunk) }
}

/// How keys and their changes are encoded. A later format is greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ChangeFormat {
    /// A changed key is sent with all of its cells. Every release reads this. It has no room for
    /// reservations, years or plain counters, which are left out.
    V1,
    /// A large key is sent as a delta, and a refund does not send its log again.
    V2,
}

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

    /// Reads the next key, and appends its cells to `cells`.
    #[inline(always)]
    pub(crate) fn read_key(
        &mut self,
        cells: &mut Vec<SavedCell<'a>>,
    ) -> Result<KeyStart<'a>, InvalidChunk> {
        let mut is_delta = false;
        if let [TAG_MARKER, rest @ ..] = self.keys {
            self.keys = rest;
            match self.read()? {
                Tag::Delta => is_delta = true,
            }
        }
        require(!(is_delta && self.whole_keys_only))?;
        let (key, cell_count): (&[u8], usize) = self.read()?;
        for _ in 0..cell_count {
            cells.push(self.read()?);
            require(!self.whole_keys_only || cells.last().is_some_and(SavedCell::is_whole))?;
        }
        Ok(KeyStart { key, is_delta })
    }

    #[inline(always)]
    fn read<T: Deserialize<'a>>(&mut self) -> Result<T, InvalidChunk> {
        let (value, rest) = postcard::take_from_bytes(self.keys).map_err(|_| InvalidChunk)?;
        self.keys = rest;
        Ok(value)
    }
}

/// What comes before a key's live cells. With no cells, it stands for a deletion, unless it is a delta.
#[derive(Clone, Copy)]
pub(crate) struct KeyStart<'a> {
    pub(crate) key: &'a [u8],
    /// Whether the reader keeps the cells that are not listed.
    pub(crate) is_delta: bool,
}

/// Appends one key to a chunk, a cell at a time.
pub(crate) struct KeyWriter<'a> {
    out: &'a mut Vec<u8>,
    /// Where the number of cells goes. One byte is left for it.
    count_position: usize,
    cell_count: usize,
}

impl KeyWriter<'_> {
    #[inline]
    pub(crate) fn new<'a>(start: KeyStart, out: &'a mut Vec<u8>) -> KeyWriter<'a> {
        if start.is_delta {
            out.push(TAG_MARKER);
            append(out, &Tag::Delta);
        }
        append(out, &Bytes::new(start.key));
        out.push(0);
        KeyWriter {
            count_position: out.len() - 1,
            out,
            cell_count: 0,
        }
    }

    #[inline]
    pub(crate) fn push(&mut self, cell: &SavedCell) {
        append(self.out, cell);
        self.cell_count += 1;
    }

    #[inline]
    pub(crate) fn finish(self) {
        if self.cell_count <= MAX_ONE_BYTE_NUMBER {
            self.out[self.count_position] = self.cell_count as u8;
        } else {
            let mut count = Vec::new();
            append(&mut count, &self.cell_count);
            let position = self.count_position;
            self.out.splice(position..=position, count);
        }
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
    /// A `fixed` counter whose end need not be a multiple of its window.
    StartedWindow {
        #[serde(borrow)]
        counter: CounterName<'a>,
        capacity: u64,
        ttl_micros: u64,
        used: u64,
    },
    ReservedLog(#[serde(borrow)] SavedReservedLog<'a>),
    /// The bytes that `saved_reservation` describes. It replaces any with the same id.
    Reservation(#[serde(with = "serde_bytes")] &'a [u8]),
    /// The id of a reservation that the key no longer has.
    EndedReservation(#[serde(with = "serde_bytes")] &'a [u8]),
    Plain {
        value: i64,
        /// Milliseconds since the epoch.
        expires_at_ms: Option<u64>,
    },
}

impl SavedCell<'_> {
    /// The first format that has it.
    pub(crate) fn format(&self) -> ChangeFormat {
        match self {
            Self::Counter(_) | Self::Ban { .. } | Self::Strikes { .. } => ChangeFormat::V1,
            Self::RefundedLog { .. }
            | Self::Removed(_)
            | Self::StartedWindow { .. }
            | Self::ReservedLog(_)
            | Self::Reservation(_)
            | Self::EndedReservation(_)
            | Self::Plain { .. } => ChangeFormat::V2,
        }
    }

    fn is_whole(&self) -> bool {
        match self {
            Self::Counter(saved) => saved.counter.algorithm_code != LOG_APPEND,
            Self::ReservedLog(log) => log.is_whole(),
            Self::Ban { .. }
            | Self::Strikes { .. }
            | Self::StartedWindow { .. }
            | Self::Reservation(_)
            | Self::Plain { .. } => true,
            Self::RefundedLog { .. } | Self::Removed(_) | Self::EndedReservation(_) => false,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum SavedCellName<'a> {
    Counter(#[serde(borrow)] CounterName<'a>),
    Ban,
    Strikes,
}

/// What identifies a counter.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct CounterName<'a> {
    /// One of `ALGORITHM_CODES`, or [`LOG_APPEND`].
    pub(crate) algorithm_code: u8,
    /// As [`encode_window`] gives it.
    window_ms: u64,
    #[serde(with = "serde_bytes")]
    name: &'a [u8],
}

impl<'a> CounterName<'a> {
    #[inline]
    pub(crate) fn new(algorithm: Algorithm, window: Window, name: &'a [u8]) -> CounterName<'a> {
        let (_, algorithm_code) = ALGORITHM_CODES[algorithm as usize];
        CounterName {
            algorithm_code,
            window_ms: encode_window(window),
            name,
        }
    }

    /// The counter's cell, with no state.
    #[inline]
    pub(crate) fn to_cell(self) -> Result<Cell<'a>, InvalidChunk> {
        let mut codes = ALGORITHM_CODES.into_iter();
        let algorithm = match codes.find(|(_, code)| *code == self.algorithm_code) {
            Some((algorithm, _)) => algorithm,
            None if self.algorithm_code == LOG_APPEND => Algorithm::Log,
            None => return Err(InvalidChunk),
        };
        let window = decode_window(self.window_ms).ok_or(InvalidChunk)?;
        // The window of a `concurrent` counter means nothing.
        let takes_any_window = matches!(algorithm, Algorithm::Fixed | Algorithm::Concurrent);
        require(window.as_millis().is_some() || takes_any_window)?;
        require(self.name.len() <= MAX_NAME_BYTES)?;
        let id = CellId::counter(algorithm, window, self.name);
        Ok(Cell::unused(id, self.name))
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedCounter<'a> {
    #[serde(borrow)]
    pub(crate) counter: CounterName<'a>,
    pub(crate) capacity: u64,
    pub(crate) ttl_micros: u64,
    /// `first` and `second` are the numbers of the packed state. A log's `second` is 0.
    pub(crate) first: u64,
    pub(crate) second: u64,
    /// A log's entries other than its newest, oldest first.
    pub(crate) older: Vec<SavedLogEntry>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedReservedLog<'a> {
    #[serde(borrow)]
    pub(crate) counter: CounterName<'a>,
    pub(crate) capacity: u64,
    /// The reader keeps its entries whose ids are below this.
    pub(crate) replaces_from: u64,
    /// The id of each of those that has given units back, and the units that it has left.
    pub(crate) reduced: Vec<(u64, u64)>,
    /// The entries that follow, oldest first.
    pub(crate) entries: Vec<SavedItem>,
}

impl SavedReservedLog<'_> {
    pub(crate) fn is_whole(&self) -> bool {
        self.replaces_from == 0
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedItem {
    pub(crate) id: u64,
    pub(crate) ttl_micros: u64,
    pub(crate) units: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedLogEntry {
    pub(crate) age_micros: u64,
    pub(crate) units: u64,
}

#[inline]
fn append(out: &mut Vec<u8>, value: &impl Serialize) {
    postcard::to_io(value, out).expect("writing to a vector cannot fail");
}

#[cfg(test)]
mod tests {
    use tollgate_core::ALGORITHMS;

    use super::ALGORITHM_CODES;

    #[test]
    fn every_algorithm_has_a_code_at_its_own_index() {
        assert_eq!(ALGORITHM_CODES.map(|(algorithm, _)| algorithm), ALGORITHMS);
        assert_eq!(
            ALGORITHMS.map(|algorithm| algorithm as u8),
            [0, 1, 2, 3, 4, 5]
        );
    }
}
