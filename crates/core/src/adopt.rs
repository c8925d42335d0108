//! Takes in a counter that was saved elsewhere, or earlier.
//!
//! What is read may be nonsense, so it is checked against all that the algorithms rely on. It may
//! also come from a clock that is ahead of ours. Then it is moved back to keep the time that it had
//! left: clamped, never reset.

use crate::token::Bucket;
use crate::{Algorithm, Counter, History, MAX_LOG_ENTRIES, MAX_USAGE, Parts, Time, Window};

/// A live counter, as it stood at one instant.
#[derive(Clone, Copy, Debug)]
pub struct SavedCounter<'a> {
    /// How it counts.
    pub algorithm: Algorithm,
    /// What it counts over.
    pub window: Window,
    /// The instant.
    pub at: Time,
    /// From [`Counter::parts`].
    pub parts: Parts,
    /// A log's history: each entry's age in microseconds and its units, oldest first.
    pub older: &'a [(u64, u64)],
}

impl SavedCounter<'_> {
    /// The counter at `now`, or `None` if no counter could have been saved like this.
    ///
    /// A log's entries are added to `history`, which is empty unless they are only its newest.
    pub fn adopt(self, mut history: History, now: Time) -> Option<Counter> {
        let SavedCounter {
            algorithm,
            window,
            at,
            parts,
            older,
        } = self;
        let left = parts
            .expires_at
            .0
            .checked_sub(at.0)
            .filter(|left| *left > 0 && at < Time::END)?;
        let base = at.min(now);
        let length = window.millis_at(at) * 1000;
        // Windows keep to our edges: the one nearest to the time that was left, and at most the second
        // from now, however often a counter is adopted.
        let edge = |left: u64| {
            crate::window_end_at(
                window,
                Time(base.0 + left.saturating_sub(length / 2 + 1).min(length - 1)),
            )
        };
        let plausible = parts.first.max(parts.second) <= MAX_USAGE
            && (window != Window::MONTH || algorithm == Algorithm::Fixed)
            && (older.is_empty() || algorithm == Algorithm::Log);
        let expires_at = match algorithm {
            _ if !plausible => None,
            Algorithm::Fixed => (parts.first > 0).then(|| edge(left)),
            Algorithm::Sliding => {
                let beyond = if parts.first > 0 { length } else { 0 };
                Some(Time(edge(left.checked_sub(beyond)?).0 + beyond))
            }
            Algorithm::Token | Algorithm::Leaky => {
                Bucket::is_possible(left, parts.first, parts.second, window)
                    .then(|| Time(base.0 + left))
            }
            Algorithm::Log => {
                let newest_age = length
                    .checked_sub(left)
                    .filter(|_| parts.first > 0 && older.len() < MAX_LOG_ENTRIES)?;
                history.drop_aged(window, now);
                let (mut previous_age, mut total) = (length, parts.first + history.units());
                // Two chunks may have been moved back by different amounts, and a log must stay in order.
                let earliest = history.last_time(now);
                let time = |age: u64| Time(base.0.saturating_sub(age)).max(earliest);
                for (age, units) in older.iter().copied() {
                    total = total
                        .checked_add(units)
                        .filter(|total| *total <= 2 * MAX_USAGE && units > 0)?;
                    previous_age =
                        Some(age).filter(|age| (newest_age..=previous_age).contains(age))?;
                    history.push(time(age), units);
                }
                // A follower whose clock is behind drops entries later than its owner does.
                history.drop_oldest_while(|history| {
                    history.len() >= MAX_LOG_ENTRIES || parts.first + history.units() > MAX_USAGE
                });
                Some(Time(time(newest_age).0 + length))
            }
        }?;
        Some(Counter::restore(
            algorithm,
            window,
            Parts {
                expires_at,
                ..parts
            },
            history,
            now,
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_counter_survives_being_adopted_by_ever_earlier_clocks() {
        for (algorithm, windows) in [(Algorithm::Fixed, 2), (Algorithm::Sliding, 3)] {
            let (window, mut at) = (
                Window::from_millis(60_000).unwrap(),
                Time::from_ms(6_000_000),
            );
            let mut parts = Parts {
                expires_at: at.plus_ms(60_000 * (windows - 1)),
                first: 3,
                second: 0,
            };
            for _ in 0..100 {
                let now = Time(at.0 - 29_000_000);
                let counter = SavedCounter {
                    algorithm,
                    window,
                    at,
                    parts,
                    older: &[],
                }
                .adopt(History::default(), now)
                .unwrap();
                assert!(counter.used() == 3 && counter.reset_ms() <= 60_000 * windows);
                (at, parts) = (now, counter.parts());
            }
        }
    }
}
