//! A key together with its hash.

use std::hash::{BuildHasher, Hasher};

/// A key's hash in one store. Each store has a random seed, because clients choose the keys.
#[derive(Clone, Copy, Debug, Default)]
pub struct KeyHash(u64);

impl KeyHash {
    #[inline]
    pub(crate) fn new(seed: &ahash::RandomState, key: &[u8]) -> KeyHash {
        let mut hasher = seed.build_hasher();
        hasher.write(key);
        KeyHash(hasher.finish())
    }

    /// The upper half. Its low bits choose the shard, and its high bits are kept in the index.
    #[inline]
    pub(crate) fn upper(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// The bucket at which a search starts, in an index of `buckets`. It uses the lower half.
    #[inline]
    pub(crate) fn first_bucket(self, buckets: usize) -> usize {
        ((u64::from(self.0 as u32) * buckets as u64) >> 32) as usize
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
