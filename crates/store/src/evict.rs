//! Keeps a store under its memory cap, by evicting the keys that matter least.

use std::sync::atomic::Ordering::Relaxed;

use tollgate_core::Time;

use crate::Store;
use crate::cell::CellId;
use crate::record::Record;
use crate::shard::Shard;

/// What evicting a key would let its client get away with, least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    UnderLimit,
    AtLimit,
    Banned,
}

/// Keys are evicted in the order of these fields.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    standing: Standing,
    /// The fullest counter's share of its capacity, in 256ths, and then its units.
    usage: (u16, u16),
    /// Oldest first, so that a new client has time to build up usage. At the limit it is newest
    /// first: a flood of keys with a limit of 1 must not push out the clients that were there.
    seniority: u32,
    at: usize,
}

impl Shard {
    fn candidate(&self, record: Record) -> Candidate {
        let (mut standing, mut usage) = (Standing::UnderLimit, (0, 0));
        for cell in record.live_cells(self.now) {
            let its_standing = match cell.id.algorithm() {
                Some(algorithm) => {
                    let used = self.usage(algorithm, &cell).0 as f32;
                    usage = usage.max(((used / cell.capacity * 256.0) as u16, used as u16));
                    if used >= cell.capacity {
                        Standing::AtLimit
                    } else {
                        Standing::UnderLimit
                    }
                }
                None if cell.id == CellId::BAN => Standing::Banned,
                None => {
                    usage = (u16::MAX, u16::MAX);
                    Standing::AtLimit
                }
            };
            standing = standing.max(its_standing);
        }
        let age = (record.at / 4) as u32;
        Candidate {
            standing,
            usage,
            seniority: if standing == Standing::UnderLimit {
                age
            } else {
                !age
            },
            at: record.at,
        }
    }

    /// Frees about an eighth of the shard, so that ranking and copying the rest is paid for by many
    /// new keys. Keys of a higher standing than the lowest go only to make up a 64th.
    fn evict(&mut self) {
        let keys = self.table.len();
        self.sweep();
        let mut candidates: Vec<_> = self
            .table
            .records()
            .map(|record| self.candidate(record))
            .collect();
        let expired = keys - candidates.len();
        let wanted = keys.div_ceil(8).saturating_sub(expired);
        if wanted < candidates.len() {
            candidates.select_nth_unstable(wanted);
            candidates.truncate(wanted);
        }
        candidates.sort_unstable();
        for (gone, candidate) in candidates.iter().enumerate() {
            let enough = expired + gone >= keys.div_ceil(64);
            if enough && candidate.standing > candidates[0].standing {
                break;
            }
            self.discard(candidate.at);
            self.evicted += 1;
        }
        if self.table.len() < keys || self.table.is_wasteful() {
            self.table.rebuild(0);
            self.histories.shrink();
        }
    }
}

impl Store {
    /// Evicts from the shards in turn, until the store is under its cap.
    #[cold]
    pub(crate) fn make_room(&self, now: Time) {
        for _ in 0..self.shards.len() * 8 {
            if self.bytes() <= self.max_bytes() {
                return;
            }
            let index = self.next_victim.fetch_add(1, Relaxed) % self.shards.len();
            // The caller may hold other shards, so waiting for this one could deadlock.
            if let Some(_held) = self.shards[index].0.try_lock() {
                self.in_shard(index, now, |shard| {
                    // One that is far below its share is not the cause, and may have only a ban left.
                    if shard.bytes() >= self.max_bytes() / self.shards.len() / 2 {
                        shard.evict();
                    }
                });
            }
        }
    }
}
