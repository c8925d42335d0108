//! Interns what many cells have in common, so that each cell holds only a small number for it.
//!
//! The table is bounded, and never forgets. A cell whose descriptor finds no room holds it inline.

use std::sync::OnceLock;

use tollgate_core::same_bytes;

/// A cell has this many bits for the number of its descriptor.
pub(crate) const NUMBER_BITS: u32 = 12;
/// The number of no descriptor.
pub(crate) const INLINE: usize = 0;
const TABLE_LEN: usize = 1 << NUMBER_BITS;
/// How many places a descriptor may have in the table.
const MAX_PROBES: usize = 8;

pub(crate) struct Descriptor {
    /// See `cell_layout`.
    pub(crate) word: u64,
    pub(crate) name: Box<[u8]>,
}

/// A hash table whose indexes are the numbers. All shards read it, and none takes a lock to.
pub(crate) struct Descriptors {
    seed: ahash::RandomState,
    table: [OnceLock<Descriptor>; TABLE_LEN],
}

impl Descriptors {
    pub(crate) fn new(seed: ahash::RandomState) -> Descriptors {
        Descriptors {
            seed,
            table: [const { OnceLock::new() }; TABLE_LEN],
        }
    }

    /// The descriptor with a number that `intern` has returned, or `None` for [`INLINE`].
    #[inline(always)]
    pub(crate) fn get(&self, number: usize) -> Option<&Descriptor> {
        self.table[number].get()
    }

    /// The number of a descriptor, or [`INLINE`] if there is no room for it.
    pub(crate) fn intern(&self, word: u64, name: &[u8]) -> usize {
        let hash = self.seed.hash_one((word, name)) as usize;
        for probe in 0..MAX_PROBES {
            let number = hash.wrapping_add(probe) % TABLE_LEN;
            if number == INLINE {
                continue;
            }
            let descriptor = self.table[number].get_or_init(|| Descriptor {
                word,
                name: name.into(),
            });
            if descriptor.word == word && same_bytes(&descriptor.name, name) {
                return number;
            }
        }
        INLINE
    }
}
