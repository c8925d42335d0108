//! Puts a log's lines in order of time, within a bounded buffer. Servers write a line when its request
//! ends, and some stamp it with when it began.

use std::collections::BTreeMap;

use tollgate_core::Time;

const MAX_BYTES: usize = 4 << 20;
/// What a second costs besides its lines.
const OVERHEAD_BYTES: usize = 64;

#[derive(Default)]
pub(super) struct Sorter {
    lines: BTreeMap<Time, Vec<u8>>,
    bytes: usize,
}

impl Sorter {
    pub(super) fn push(&mut self, time: Time, line: &[u8]) {
        let lines = self.lines.entry(time).or_default();
        lines.extend_from_slice(line);
        lines.push(b'\n');
        self.bytes += line.len() + 1;
    }

    /// The earliest time, and its lines.
    pub(super) fn pop(&mut self) -> Option<(Time, Vec<u8>)> {
        self.lines
            .pop_first()
            .inspect(|(_, lines)| self.bytes -= lines.len())
    }

    /// The same, but only while the buffer is over its bound.
    pub(super) fn overflow(&mut self) -> Option<(Time, Vec<u8>)> {
        (self.bytes + self.lines.len() * OVERHEAD_BYTES > MAX_BYTES).then(|| self.pop())?
    }
}
