//! Finds the hottest keys of the last minute, in bounded memory and at next to no cost for a hit.

use std::collections::VecDeque;

use ahash::AHashMap;
use parking_lot::Mutex;
use tollgate_core::Time;

const PERIOD_MS: u64 = 10_000;
const SPAN_MS: u64 = 60_000;
/// The most keys that one period tracks.
const TRACKED: usize = 1024;
/// A sampler halves its rate each time it has taken this many samples in a second.
const SAMPLES_PER_RATE: u32 = 1024;

/// Lossy counting: when the table is full, the colder half goes.
struct Period {
    start: Time,
    /// Each key's hits since it has been tracked, and the most that it can have had before.
    counts: AHashMap<Box<[u8]>, (u64, u64)>,
    /// The most hits that an untracked key can have had.
    floor: u64,
}

impl Period {
    fn add(&mut self, key: &[u8], hits: u64) {
        if let Some((seen, _)) = self.counts.get_mut(key) {
            *seen += hits;
            return;
        }
        if self.counts.len() == TRACKED {
            let mut totals: Vec<_> = self
                .counts
                .values()
                .map(|(seen, before)| seen + before)
                .collect();
            self.floor = *totals.select_nth_unstable(TRACKED / 2).1;
            self.counts
                .retain(|_, (seen, before)| *seen + *before > self.floor);
        }
        self.counts.insert(key.into(), (hits, self.floor));
    }
}

/// A sketch of which keys are hit most, fed by one [`Sampler`] a thread.
#[derive(Default)]
pub struct HotKeys(Mutex<VecDeque<Period>>);

impl HotKeys {
    fn add(&self, key: &[u8], hits: u64, now: Time) {
        let mut periods = self.0.lock();
        if periods
            .back()
            .is_none_or(|period| now >= period.start.plus_ms(PERIOD_MS))
        {
            periods.retain(|period| now < period.start.plus_ms(SPAN_MS));
            periods.push_back(Period {
                start: now,
                counts: AHashMap::new(),
                floor: 0,
            });
        }
        periods.back_mut().expect("just ensured").add(key, hits);
    }

    /// How far back its counts go, or a second if that is more.
    pub fn span_ms(&self, now: Time) -> u64 {
        let periods = self.0.lock();
        periods
            .iter()
            .map(|period| period.start.ms_until(now))
            .filter(|ms| *ms < SPAN_MS)
            .fold(1000, u64::max)
    }

    /// Up to `count` keys, hottest first, with their hits a second over `span_ms`, rounded up.
    pub fn top(&self, count: usize, span_ms: u64, now: Time) -> Vec<(Box<[u8]>, u64)> {
        let periods = self.0.lock();
        let mut totals = AHashMap::<&[u8], u64>::new();
        for period in periods
            .iter()
            .filter(|period| now < period.start.plus_ms(SPAN_MS))
        {
            period
                .counts
                .iter()
                .for_each(|(key, (seen, _))| *totals.entry(key).or_default() += seen);
        }
        let mut totals: Vec<_> = totals.into_iter().collect();
        totals.sort_unstable_by_key(|(key, hits)| (std::cmp::Reverse(*hits), *key));
        totals
            .into_iter()
            .take(count)
            .map(|(key, hits)| (key.into(), (hits * 1000).div_ceil(span_ms)))
            .collect()
    }
}

/// Passes every hit on to the sketch while traffic is light, and a weighted few when it is heavy.
pub struct Sampler {
    skip: u32,
    taken: u32,
    until: Time,
    random: fastrand::Rng,
}

impl Default for Sampler {
    fn default() -> Sampler {
        Sampler {
            skip: 0,
            taken: 0,
            until: Time(0),
            random: fastrand::Rng::with_seed(1),
        }
    }
}

impl Sampler {
    /// Notes one hit.
    #[inline]
    pub fn note(&mut self, sketch: &HotKeys, key: &[u8], now: Time) {
        if self.skip > 0 && now < self.until {
            self.skip -= 1;
        } else {
            self.take(sketch, key, now);
        }
    }

    #[cold]
    fn take(&mut self, sketch: &HotKeys, key: &[u8], now: Time) {
        if now >= self.until {
            (self.taken, self.until) = (0, now.plus_ms(1000));
        }
        let weight = |taken: u32| 1_u32 << (taken / SAMPLES_PER_RATE).min(20);
        sketch.add(key, weight(self.taken).into(), now);
        self.taken = self.taken.saturating_add(1);
        // A random gap, so that traffic with a period of its own is not always seen at one point.
        self.skip = self.random.u32(..2 * weight(self.taken) - 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hot_keys_stand_out_of_a_flood_and_fade_in_a_minute() {
        let (sketch, mut sampler) = (HotKeys::default(), Sampler::default());
        for n in 0..3_000_000_u64 {
            let key = match n % 100 {
                0..5 => u64::MAX,
                5 => u64::MAX - 1,
                _ => n,
            };
            sampler.note(&sketch, &key.to_le_bytes(), Time(n * 10));
        }
        let top_at =
            |count, ms| sketch.top(count, sketch.span_ms(Time::from_ms(ms)), Time::from_ms(ms));
        let top = top_at(2, 30_000);
        assert_eq!(
            [&*top[0].0, &*top[1].0],
            [u64::MAX.to_le_bytes(), (u64::MAX - 1).to_le_bytes()]
        );
        assert!(
            top[0].1.abs_diff(5000) < 250 && top[1].1.abs_diff(1000) < 150,
            "{top:?}"
        );
        assert!(top_at(usize::MAX, 30_000).len() <= 3 * TRACKED);
        assert_eq!(top_at(2, 90_000), []);
    }
}
