//! Puts a log's requests in order of time, within a bounded buffer. Servers write a line when its
//! request ends, and replay needs them by when they began.

use std::collections::BTreeMap;

use tollgate_core::Time;

use crate::log::Entry;

struct Buffered {
    entry: Entry,
    line_bytes: usize,
}

pub(crate) struct Sorter {
    /// By time, and then by line number.
    entries: BTreeMap<(Time, u64), Box<Buffered>>,
    /// The size of their lines.
    bytes: usize,
    max_bytes: usize,
}

impl Sorter {
    pub(crate) fn new(max_bytes: usize) -> Sorter {
        Sorter {
            entries: BTreeMap::new(),
            bytes: 0,
            max_bytes,
        }
    }

    pub(crate) fn push(&mut self, entry: Entry, line_number: u64, line_bytes: usize) {
        let key = (entry.time, line_number);
        let buffered = Box::new(Buffered { entry, line_bytes });
        self.entries.insert(key, buffered);
        self.bytes += line_bytes;
    }

    /// The earliest request.
    pub(crate) fn pop(&mut self) -> Option<Entry> {
        let (_, buffered) = self.entries.pop_first()?;
        self.bytes -= buffered.line_bytes;
        Some(buffered.entry)
    }

    /// The earliest request, while the buffer is over its bound.
    pub(crate) fn pop_if_full(&mut self) -> Option<Entry> {
        if self.bytes <= self.max_bytes {
            return None;
        }
        self.pop()
    }
}
