//! Finds the most used keys of the last minute, in bounded memory.

use std::cmp::Reverse;
use std::collections::VecDeque;

use ahash::AHashMap;
use parking_lot::Mutex;
use tollgate_core::Time;

/// Hits are counted in periods of this length, so that old ones can be dropped.
const PERIOD_MS: u64 = 10_000;
/// How long a period is kept, from its start.
const MAX_SPAN_MS: u64 = 60_000;
const MIN_SPAN_MS: u64 = 1000;
/// The most keys that one period tracks.
pub(crate) const MAX_TRACKED_KEYS: usize = 1024;

/// A key that is hit often.
#[derive(Debug, PartialEq, Eq)]
pub struct HotKey {
    /// The key.
    pub key: Box<[u8]>,
    /// Its hits in a second, rounded up.
    pub per_second: u64,
}

/// A sketch of which keys are hit most. Each thread feeds it through a [`Sampler`](crate::Sampler).
#[derive(Default)]
pub struct HotKeys {
    /// Oldest first.
    periods: Mutex<VecDeque<Period>>,
}

impl HotKeys {
    pub(crate) fn add(&self, key: &[u8], hits: u64, now: Time) {
        let mut periods = self.periods.lock();
        if let Some(current) = periods.back_mut()
            && now < current.start.plus_ms(PERIOD_MS)
        {
            current.add(key, hits);
            return;
        }
        periods.retain(|period| period.is_recent(now));
        let mut period = Period::starting_at(now);
        period.add(key, hits);
        periods.push_back(period);
    }

    /// How far back its counts go, or a second if that is more.
    pub fn span_ms(&self, now: Time) -> u64 {
        let mut span_ms = MIN_SPAN_MS;
        for period in self.periods.lock().iter() {
            let age_ms = period.start.ms_until(now);
            if age_ms < MAX_SPAN_MS {
                span_ms = span_ms.max(age_ms);
            }
        }
        span_ms
    }

    /// Up to `count` keys, hottest first, with their rates over `span_ms`.
    pub fn top(&self, count: usize, span_ms: u64, now: Time) -> Vec<HotKey> {
        let periods = self.periods.lock();
        let mut totals = AHashMap::<&[u8], u64>::new();
        for period in periods.iter().filter(|period| period.is_recent(now)) {
            for (key, hits) in &period.keys {
                *totals.entry(key).or_default() += hits.counted;
            }
        }
        let mut totals: Vec<_> = totals.into_iter().collect();
        totals.sort_unstable_by_key(|(key, hits)| (Reverse(*hits), *key));
        totals
            .into_iter()
            .take(count)
            .map(|(key, hits)| HotKey {
                key: key.into(),
                per_second: (hits * 1000).div_ceil(span_ms),
            })
            .collect()
    }
}

/// One period's hits, by lossy counting: when the map is full, the colder half is dropped.
struct Period {
    start: Time,
    keys: AHashMap<Box<[u8]>, KeyHits>,
    /// The most hits that a key which is not in the map can have had.
    untracked_bound: u64,
}

struct KeyHits {
    /// Hits since the key was added to the map.
    counted: u64,
    /// The most hits that it can have had before that.
    max_uncounted: u64,
}

impl KeyHits {
    fn upper_bound(&self) -> u64 {
        self.counted + self.max_uncounted
    }
}

impl Period {
    fn starting_at(start: Time) -> Period {
        Period {
            start,
            keys: AHashMap::new(),
            untracked_bound: 0,
        }
    }

    fn is_recent(&self, now: Time) -> bool {
        now < self.start.plus_ms(MAX_SPAN_MS)
    }

    fn add(&mut self, key: &[u8], hits: u64) {
        if let Some(tracked) = self.keys.get_mut(key) {
            tracked.counted += hits;
            return;
        }
        if self.keys.len() == MAX_TRACKED_KEYS {
            self.drop_colder_half();
        }
        let tracked = KeyHits {
            counted: hits,
            max_uncounted: self.untracked_bound,
        };
        self.keys.insert(key.into(), tracked);
    }

    fn drop_colder_half(&mut self) {
        let mut bounds: Vec<_> = self.keys.values().map(KeyHits::upper_bound).collect();
        let (_, &mut median, _) = bounds.select_nth_unstable(MAX_TRACKED_KEYS / 2);
        self.keys.retain(|_, hits| hits.upper_bound() > median);
        self.untracked_bound = median;
    }
}
