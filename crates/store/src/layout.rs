//! Which shard has which keys, by linear hashing.
//!
//! A key's shard is the low bits of its hash. A store doubles its shards by splitting each in turn,
//! which uses one more bit. So a key only ever moves to a new shard, which has the highest index.
//!
//! ```text
//! 4 shards:   00   01   10   11
//! 5 shards:  000   01   10   11  100
//! 6 shards:  000  001   10   11  100  101
//! ```

use crate::key::KeyHash;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Layout {
    pub(crate) shard_count: usize,
}

impl Layout {
    #[inline]
    pub(crate) fn index_of(self, hash: KeyHash) -> usize {
        self.shard_with_bits(hash.upper() as usize)
    }

    /// The shard whose split makes the next one.
    pub(crate) fn next_to_split(self) -> usize {
        self.shard_count - (1 << self.shard_count.ilog2())
    }

    /// The shard after `index` in a scan, unless that is the last. A scan starts at 0.
    ///
    /// It counts with the bits reversed. Both halves of a shard then take its place in the order, so
    /// a scan neither misses nor repeats a key when shards split between its steps.
    pub(crate) fn next_in_scan(self, index: usize) -> Option<usize> {
        let mut bits = self.shard_count.next_power_of_two() - 1;
        let highest_bit = bits - bits / 2;
        if index | highest_bit >= self.shard_count {
            bits /= 2;
        }
        let reversed = (index | !bits).reverse_bits();
        Some(reversed.checked_add(1)?.reverse_bits())
    }

    #[inline]
    fn shard_with_bits(self, bits: usize) -> usize {
        let half = 1 << self.shard_count.ilog2();
        let index = bits & (2 * half - 1);
        if index < self.shard_count {
            index
        } else {
            index - half
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Layout;

    const HASHES: usize = 256;

    fn hashes_in(layout: Layout, index: usize) -> impl Iterator<Item = usize> {
        (0..HASHES).filter(move |hash| layout.shard_with_bits(*hash) == index)
    }

    #[test]
    fn a_split_moves_half_of_one_shard_to_the_new_one() {
        for shard_count in 1..100 {
            let before = Layout { shard_count };
            let after = Layout {
                shard_count: shard_count + 1,
            };
            for hash in 0..HASHES {
                let from = before.shard_with_bits(hash);
                let to = after.shard_with_bits(hash);
                assert!(from == to || (from, to) == (before.next_to_split(), shard_count));
            }
            let kept = hashes_in(after, before.next_to_split()).count();
            assert_eq!(kept, hashes_in(after, shard_count).count());
        }
    }

    #[test]
    fn a_scan_sees_each_hash_once_while_shards_split() {
        let mut random = fastrand::Rng::with_seed(1);
        for shard_count in 1..100 {
            let mut layout = Layout { shard_count };
            let mut seen = Vec::new();
            let mut next = Some(0);
            while let Some(index) = next {
                seen.extend(hashes_in(layout, index));
                next = layout.next_in_scan(index);
                layout.shard_count = HASHES.min(layout.shard_count + random.usize(..3));
            }
            seen.sort_unstable();
            assert_eq!(seen, Vec::from_iter(0..HASHES));
        }
    }
}
