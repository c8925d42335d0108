//! Loads what a batch of decisions will read into the cache, before any of them is made.
//!
//! Each step finds the addresses for the whole batch, and only then asks for them all. A prefetch
//! cannot retire until its page has been found, which in a virtual machine takes as long as the
//! miss itself, so prefetches overlap only if there is next to nothing between them.

use std::sync::atomic::Ordering::Relaxed;

use crate::Store;
use crate::key::KeyHash;
use crate::prefetch::prefetch;
use crate::shard::Shard;
use crate::table::{Table, USUAL_RECORD_BYTES};

const CHUNK: usize = 64;

/// Prefetches two addresses for each key, which are often in one page.
#[inline(always)]
fn warm(hashes: &[KeyHash], addresses_of: impl Fn(KeyHash) -> Option<[usize; 2]>) {
    let (mut addresses, mut len) = ([[0; 2]; CHUNK], 0);
    for pair in hashes.iter().filter_map(|hash| addresses_of(*hash)) {
        addresses[len] = pair;
        len += 1;
    }
    addresses[..len]
        .iter()
        .for_each(|[first, _]| prefetch(*first));
    addresses[..len]
        .iter()
        .for_each(|[_, second]| prefetch(*second));
}

impl Shard {
    /// The handle of the history in the first cell of the record that a key probably has.
    #[inline(always)]
    fn likely_history(&self, hash: KeyHash) -> Option<u64> {
        let record = self.table.record(self.table.likely_record(hash)?);
        record.cells().next().map(|(_, cell)| cell.history())
    }
}

impl Store {
    /// Starts to load the keys' index slots and records, and if they may be `logs`, their histories.
    #[inline]
    pub fn prefetch(&self, hashes: &[KeyHash], logs: bool) {
        for hashes in hashes.chunks(CHUNK) {
            warm(hashes, |hash| {
                let index = self.shard_of(hash);
                let shard = std::ptr::from_ref(&self.shards[index]).addr();
                prefetch(shard);
                prefetch(shard + 64);
                Some(Table::slot_addresses(
                    self.index_hints[index].load(Relaxed),
                    hash,
                ))
            });
            warm(hashes, |hash| {
                self.glance(hash, |shard| {
                    let (hint, table) = (&self.index_hints[self.shard_of(hash)], &shard.table);
                    if hint.load(Relaxed) != table.index_hint() {
                        hint.store(table.index_hint(), Relaxed);
                    }
                    table
                        .likely_record(hash)
                        .map(|at| [0, USUAL_RECORD_BYTES - 1].map(|more| table.address(at + more)))
                })
            });
            if logs {
                warm(hashes, |hash| {
                    self.glance(hash, |shard| {
                        shard.histories.addresses(shard.likely_history(hash)?)
                    })
                });
                warm(hashes, |hash| {
                    self.glance(hash, |shard| {
                        shard.histories.get(shard.likely_history(hash)?)?.ends()
                    })
                });
            }
        }
    }

    /// Looks at a key's shard, unless that would mean waiting.
    #[inline(always)]
    fn glance<T>(&self, hash: KeyHash, look: impl FnOnce(&Shard) -> Option<T>) -> Option<T> {
        look(&self.shards[self.shard_of(hash)].0.try_lock()?.borrow())
    }
}
