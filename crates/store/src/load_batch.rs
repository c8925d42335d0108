//! Some of a chunk's keys, read ahead so that their memory can be prefetched together.

use std::ops::Range;

use crate::chunk::{Chunk, InvalidChunk, KeyStart, SavedCell};
use crate::key::{Key, KeyHash};

const MAX_KEYS: usize = 64;

/// What a chunk has on one key.
pub(crate) struct SavedKey<'batch, 'a> {
    pub(crate) cells: &'batch [SavedCell<'a>],
    /// Whether the cells that are not listed are kept.
    pub(crate) is_delta: bool,
}

#[derive(Default)]
pub(crate) struct LoadBatch<'a> {
    /// Each key, and where its cells are in `cells`.
    keys: Vec<(KeyStart<'a>, Range<usize>)>,
    hashes: Vec<KeyHash>,
    cells: Vec<SavedCell<'a>>,
}

impl<'a> LoadBatch<'a> {
    /// Replaces its keys with the chunk's next ones. It skips those that are given no hash.
    #[inline]
    pub(crate) fn read(
        &mut self,
        chunk: &mut Chunk<'a>,
        hash_if_wanted: impl Fn(&[u8]) -> Option<KeyHash>,
    ) -> Result<(), InvalidChunk> {
        self.keys.clear();
        self.hashes.clear();
        self.cells.clear();
        while chunk.has_keys() && self.keys.len() < MAX_KEYS {
            let first_cell = self.cells.len();
            let start = chunk.read_key(&mut self.cells)?;
            if let Some(hash) = hash_if_wanted(start.key) {
                self.keys.push((start, first_cell..self.cells.len()));
                self.hashes.push(hash);
            } else {
                self.cells.truncate(first_cell);
            }
        }
        Ok(())
    }

    pub(crate) fn hashes(&self) -> &[KeyHash] {
        &self.hashes
    }

    #[inline]
    pub(crate) fn keys(&self) -> impl Iterator<Item = (Key<'a>, SavedKey<'_, 'a>)> {
        self.keys
            .iter()
            .zip(&self.hashes)
            .map(|((start, cells), hash)| {
                let key = Key {
                    bytes: start.key,
                    hash: *hash,
                };
                let saved = SavedKey {
                    cells: &self.cells[cells.clone()],
                    is_delta: start.is_delta,
                };
                (key, saved)
            })
    }
}
