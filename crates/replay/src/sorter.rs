//! Puts a log's lines in order of time, within a bounded buffer. Servers write a line when its request
//! ends, and some stamp it with when it began.

use std::collections::BTreeMap;

use tollgate_core::Time;

const MAX_BYTES: usize = 4 << 20;
/// What a batch costs besides its lines.
const BATCH_OVERHEAD_BYTES: usize = 64;

/// The lines that have one time.
pub(crate) struct Batch {
    pub(crate) time: Time,
    /// Each ends in a newline.
    pub(crate) lines: Vec<u8>,
}

#[derive(Default)]
pub(crate) struct Sorter {
    lines: BTreeMap<Time, Vec<u8>>,
    bytes: usize,
}

impl Sorter {
    pub(crate) fn push(&mut self, time: Time, line: &[u8]) {
        let lines = self.lines.entry(time).or_default();
        lines.extend_from_slice(line);
        lines.push(b'\n');
        self.bytes += line.len() + 1;
    }

    /// The earliest batch.
    pub(crate) fn pop(&mut self) -> Option<Batch> {
        let (time, lines) = self.lines.pop_first()?;
        self.bytes -= lines.len();
        Some(Batch { time, lines })
    }

    /// The earliest batch, while the buffer is over its bound.
    pub(crate) fn pop_if_full(&mut self) -> Option<Batch> {
        if self.bytes + self.lines.len() * BATCH_OVERHEAD_BYTES <= MAX_BYTES {
            return None;
        }
        self.pop()
    }
}
