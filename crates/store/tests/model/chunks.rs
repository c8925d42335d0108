//! A sink that keeps what it is sent.

use tollgate_core::Time;
use tollgate_store::{ChangeFormat, Chunk, Sink};

/// Collects a chunk for each key.
pub(crate) struct Chunks {
    format: ChangeFormat,
    pub(crate) chunks: Vec<Vec<u8>>,
}

impl Chunks {
    pub(crate) fn new(format: ChangeFormat) -> Chunks {
        Chunks {
            format,
            chunks: Vec::new(),
        }
    }
}

impl Sink for Chunks {
    fn wants(&self, _: u16) -> bool {
        true
    }

    fn format(&self, _: u16) -> ChangeFormat {
        self.format
    }

    fn push(&mut self, _: u16, at: Time, saved: &[u8]) {
        let mut chunk = Vec::new();
        Chunk::begin(at, &mut chunk);
        chunk.extend_from_slice(saved);
        self.chunks.push(chunk);
    }
}
