//! A key together with its hash.

use std::hash::{BuildHasher, Hasher};

/// Where a key lives in one store. Each store hashes with a random seed, as clients choose the keys.
#[derive(Clone, Copy, Debug, Default)]
pub struct KeyHash(u64);

impl KeyHash {
    #[inline]
    pub(crate) fn new(seed: &ahash::RandomState, key: &[u8]) -> KeyHash {
        let mut hasher = seed.build_hasher();
        hasher.write(key);
        KeyHash(hasher.finish())
    }

    /// The low bits choose the shard, and the high bits are kept in its index.
    #[inline]
    pub(crate) fn upper(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// The first of `slots` index slots to look at.
    #[inline]
    pub(crate) fn home(self, slots: usize) -> usize {
        ((u64::from(self.0 as u32) * slots as u64) >> 32) as usize
    }
}

/// A key, hashed by the store that it is used with.
#[derive(Clone, Copy, Debug)]
pub struct Key<'a> {
    /// The key itself.
    pub bytes: &'a [u8],
    /// Its hash, from [`Store::key`](crate::Store::key).
    pub hash: KeyHash,
}
