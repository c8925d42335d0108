//! The lengths of the history's buckets, and how long each is kept. Times are in seconds since 1970.

pub(super) const MINUTE: i64 = 60;
pub(super) const HOUR: i64 = 60 * MINUTE;
pub(super) const DAY: i64 = 24 * HOUR;
/// A day more than is promised, so that a range of 30 days is whole.
pub(super) const KEPT_SECONDS: i64 = 31 * DAY;

/// The buckets of one length.
#[derive(Clone, Copy)]
pub(super) struct Tier {
    pub(super) step: i64,
    pub(super) kept_seconds: i64,
}

/// Each step divides the next. The first holds two of a gateway's reports, so a steady load draws a
/// level line.
pub(super) const TIERS: [Tier; 5] = [
    Tier::new(4, 20 * MINUTE),
    Tier::new(MINUTE, 6 * HOUR + 10 * MINUTE),
    Tier::new(10 * MINUTE, 49 * HOUR),
    Tier::new(HOUR, KEPT_SECONDS),
    // Days only make the ranking of a long range quick.
    Tier::new(DAY, KEPT_SECONDS),
];
pub(super) const FINEST: Tier = TIERS[0];

impl Tier {
    const fn new(step: i64, kept_seconds: i64) -> Tier {
        Tier { step, kept_seconds }
    }

    pub(super) fn bucket_at(self, time: i64) -> BucketId {
        BucketId {
            time: round_down(time, self.step),
            step: self.step,
        }
    }

    /// The start of the oldest bucket that is kept.
    pub(super) fn oldest(self, now: i64) -> i64 {
        round_down(now - self.kept_seconds, self.step)
    }
}

/// A span of time that has counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct BucketId {
    pub(super) time: i64,
    pub(super) step: i64,
}

impl BucketId {
    pub(super) fn end(self) -> i64 {
        self.time + self.step
    }
}

/// A range of whole steps.
#[derive(Clone, Copy)]
pub(crate) struct Range {
    pub(crate) from: i64,
    pub(crate) to: i64,
    pub(crate) step: i64,
}

impl Range {
    /// Widens a range to the shortest steps that are still kept for all of it. One that is wholly
    /// outside the history becomes empty.
    pub(crate) fn new(from: i64, to: i64, now: i64) -> Range {
        let oldest = now - KEPT_SECONDS;
        let is_outside = from > now || to <= oldest;
        let from = from.clamp(oldest, now);
        let last_second = (to - 1).clamp(from, now);
        let tier = TIERS.iter().find(|tier| from >= now - tier.kept_seconds);
        let step = tier.expect("the range starts within the history").step;
        let from = round_down(from, step);
        let to = if is_outside {
            from
        } else {
            round_down(last_second, step) + step
        };
        Range { from, to, step }
    }
}

pub(super) fn round_down(time: i64, step: i64) -> i64 {
    time - time.rem_euclid(step)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_outside_the_history_is_empty() {
        let now = 1000 * DAY + 1;
        for from in [now + DAY, now - 40 * DAY] {
            let range = Range::new(from, from + DAY, now);
            assert_eq!(range.from, range.to);
        }
    }
}
