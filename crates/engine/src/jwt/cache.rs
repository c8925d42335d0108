//! A cache with a bound on its memory, for tokens that have been verified.
//!
//! Each shard has two generations. When the newer is full, the older is dropped. An entry that is
//! used moves to the newer, so only entries that went unused for a whole generation are lost.

use std::collections::HashMap;
use std::mem;

use parking_lot::Mutex;

const SHARD_COUNT: usize = 64;
/// The whole cache is thus 64 MiB at most.
const GENERATION_BYTES: usize = 512 << 10;
/// About what an entry takes in its map, with the map's spare room.
const ENTRY_BYTES: usize = 200;

/// The SHA-256 hash of a token. The token itself is a secret, and is not kept.
pub(super) type TokenHash = [u8; 32];

pub(super) struct Cache<T> {
    shards: [Mutex<Shard<T>>; SHARD_COUNT],
}

struct Shard<T> {
    newer: HashMap<TokenHash, Entry<T>>,
    older: HashMap<TokenHash, Entry<T>>,
    newer_bytes: usize,
}

struct Entry<T> {
    value: T,
    bytes: usize,
}

impl<T: Clone> Cache<T> {
    pub(super) fn new() -> Cache<T> {
        let new_shard = |_| {
            Mutex::new(Shard {
                newer: HashMap::new(),
                older: HashMap::new(),
                newer_bytes: 0,
            })
        };
        Cache {
            shards: std::array::from_fn(new_shard),
        }
    }

    pub(super) fn get(&self, hash: &TokenHash) -> Option<T> {
        let mut shard = self.shard(hash).lock();
        if let Some(entry) = shard.newer.get(hash) {
            return Some(entry.value.clone());
        }
        let entry = shard.older.remove(hash)?;
        let value = entry.value.clone();
        shard.insert(*hash, entry);
        Some(value)
    }

    /// `heap_bytes` is the memory that the value keeps alive.
    pub(super) fn insert(&self, hash: TokenHash, value: T, heap_bytes: usize) {
        let bytes = ENTRY_BYTES + heap_bytes;
        if bytes <= GENERATION_BYTES {
            self.shard(&hash)
                .lock()
                .insert(hash, Entry { value, bytes });
        }
    }

    fn shard(&self, hash: &TokenHash) -> &Mutex<Shard<T>> {
        &self.shards[usize::from(hash[0]) % SHARD_COUNT]
    }
}

impl<T> Shard<T> {
    fn insert(&mut self, hash: TokenHash, entry: Entry<T>) {
        if self.newer_bytes + entry.bytes > GENERATION_BYTES {
            self.older = mem::take(&mut self.newer);
            self.newer_bytes = 0;
        }
        self.newer_bytes += entry.bytes;
        self.newer.insert(hash, entry);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// They are all in one shard.
    fn hash(number: u32) -> TokenHash {
        let mut hash = [0; 32];
        hash[1..5].copy_from_slice(&number.to_le_bytes());
        hash
    }

    #[test]
    fn a_full_cache_keeps_what_is_in_use() {
        let cache = Cache::new();
        for number in 0..1000 {
            cache.insert(hash(number), number, GENERATION_BYTES / 10 - ENTRY_BYTES);
            assert_eq!(cache.get(&hash(0)), Some(0));
        }
        assert_eq!(cache.get(&hash(1)), None);
        assert_eq!(cache.get(&hash(999)), Some(999));
        let shard = cache.shards[0].lock();
        assert!(shard.newer.len() + shard.older.len() <= 20);
    }
}
