//! Samples one thread's hits for [`HotKeys`], so that a hit seldom takes the sketch's lock.

use tollgate_core::Time;

use crate::hot_keys::HotKeys;

/// The sampling rate starts again from every hit at this interval.
const INTERVAL_MS: u64 = 1000;
/// The rate halves each time that this many samples have been taken in an interval.
const SAMPLES_PER_HALVING: u32 = 1024;
const MAX_HALVINGS: u32 = 20;

/// Passes every hit to the sketch while traffic is light, and a weighted sample when it is heavy.
pub struct Sampler {
    hits_to_skip: u32,
    /// The samples taken in this interval.
    samples: u32,
    interval_end: Time,
    random: fastrand::Rng,
}

impl Default for Sampler {
    fn default() -> Sampler {
        Sampler {
            hits_to_skip: 0,
            samples: 0,
            interval_end: Time(0),
            random: fastrand::Rng::with_seed(1),
        }
    }
}

impl Sampler {
    /// Counts one hit.
    #[inline]
    pub fn record(&mut self, sketch: &HotKeys, key: &[u8], now: Time) {
        if self.hits_to_skip > 0 && now < self.interval_end {
            self.hits_to_skip -= 1;
        } else {
            self.take_sample(sketch, key, now);
        }
    }

    #[cold]
    fn take_sample(&mut self, sketch: &HotKeys, key: &[u8], now: Time) {
        if now >= self.interval_end {
            self.samples = 0;
            self.interval_end = now.plus_ms(INTERVAL_MS);
        }
        sketch.add(key, self.hits_per_sample().into(), now);
        self.samples = self.samples.saturating_add(1);
        // The gap is random, so that periodic traffic is not always sampled at the same point.
        self.hits_to_skip = self.random.u32(..2 * self.hits_per_sample() - 1);
    }

    fn hits_per_sample(&self) -> u32 {
        let halvings = (self.samples / SAMPLES_PER_HALVING).min(MAX_HALVINGS);
        1 << halvings
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hot_keys::MAX_TRACKED_KEYS;

    const HOTTEST: u64 = u64::MAX;
    const SECOND_HOTTEST: u64 = u64::MAX - 1;

    #[test]
    fn hot_keys_stand_out_of_a_flood_and_fade_in_a_minute() {
        let sketch = HotKeys::default();
        let mut sampler = Sampler::default();
        // 100,000 hits a second for 30 s: 5% on one key, 1% on another, and the rest on new keys.
        for hit in 0..3_000_000_u64 {
            let key = match hit % 100 {
                0..5 => HOTTEST,
                5 => SECOND_HOTTEST,
                _ => hit,
            };
            sampler.record(&sketch, &key.to_le_bytes(), Time(hit * 10));
        }
        let top_at = |count, ms| {
            let now = Time::from_ms(ms);
            sketch.top(count, sketch.span_ms(now), now)
        };

        let top = top_at(2, 30_000);
        assert_eq!(*top[0].key, HOTTEST.to_le_bytes());
        assert_eq!(*top[1].key, SECOND_HOTTEST.to_le_bytes());
        assert!(top[0].per_second.abs_diff(5000) < 250, "{top:?}");
        assert!(top[1].per_second.abs_diff(1000) < 150, "{top:?}");
        assert!(top_at(usize::MAX, 30_000).len() <= 3 * MAX_TRACKED_KEYS);
        assert_eq!(top_at(2, 90_000), []);
    }
}
