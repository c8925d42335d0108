//! Turns a saved counter into a live one.
//!
//! The saved counter may be corrupt, so it is checked against all that the algorithms rely on. It
//! may also come from a clock that is ahead of ours. Then it is moved back, so that it keeps both
//! its usage and the time that it had left.

use tollgate_core::{
    Algorithm, Counter, History, LeakyBucket, LogEntry, MAX_LOG_ENTRIES, MAX_USAGE, SlidingLog,
    State, Time, Window, window_end_at, window_millis_at,
};

use crate::chunk::{InvalidChunk, SavedLogEntry};
use crate::packed_history::PackedHistory;
use crate::packed_state::PackedState;

/// A counter as it was when it was saved. Nothing in it has been checked against the rest.
pub(crate) struct UncheckedCounter<'a> {
    pub(crate) algorithm: Algorithm,
    pub(crate) window: Window,
    pub(crate) saved_at: Time,
    pub(crate) state: PackedState,
    pub(crate) older: &'a [SavedLogEntry],
}

impl UncheckedCounter<'_> {
    /// The counter at `now`. A log's saved entries are appended to `history`.
    pub(crate) fn restore(
        &self,
        history: PackedHistory,
        now: Time,
    ) -> Result<Counter<PackedHistory>, InvalidChunk> {
        self.check_common_fields()?;
        let ttl_micros = self.state.expires_at.0 - self.saved_at.0;
        let timeline = Timeline {
            window: self.window,
            window_micros: window_millis_at(self.window, self.saved_at) * 1000,
            origin: self.saved_at.min(now),
            now,
        };

        // The numbers are kept. The times are replaced with times on our clock.
        let mut state = self.state.unpack(self.algorithm, self.window, || history);
        match &mut state {
            State::Fixed(fixed) => {
                require(fixed.used > 0)?;
                fixed.end = timeline.window_end_near(ttl_micros);
            }
            State::Sliding(sliding) => {
                let mut micros_to_end = ttl_micros;
                if sliding.current > 0 {
                    // The current count lasts through the next window too.
                    require(ttl_micros >= timeline.window_micros)?;
                    micros_to_end -= timeline.window_micros;
                }
                sliding.end = timeline.window_end_near(micros_to_end);
            }
            State::Token(bucket) | State::Leaky(LeakyBucket { queue: bucket }) => {
                bucket.full_at = Time(timeline.origin.0 + ttl_micros);
                require(bucket.is_valid(self.window, timeline.origin))?;
            }
            State::Log(log) => restore_log(log, self.older, ttl_micros, &timeline)?,
        }
        Ok(Counter::new(state, self.window, now))
    }

    fn check_common_fields(&self) -> Result<(), InvalidChunk> {
        require(self.saved_at < Time::END)?;
        require(self.saved_at < self.state.expires_at)?;
        require(self.state.first <= MAX_USAGE && self.state.second <= MAX_USAGE)?;
        require(self.window != Window::MONTH || self.algorithm == Algorithm::Fixed)?;
        require(self.older.is_empty() || self.algorithm == Algorithm::Log)
    }
}

/// Refuses the chunk unless `condition` holds.
#[inline]
pub(crate) fn require(condition: bool) -> Result<(), InvalidChunk> {
    if condition { Ok(()) } else { Err(InvalidChunk) }
}

/// Places a saved counter's relative times on our clock.
struct Timeline {
    window: Window,
    window_micros: u64,
    /// What the times are relative to: when the counter was saved, or now if that is earlier.
    origin: Time,
    now: Time,
}

impl Timeline {
    /// The end of a window on our clock that is nearest to `micros` after the origin.
    ///
    /// It is at most the second end after the origin, however often a counter is restored.
    fn window_end_near(&self, micros: u64) -> Time {
        let half_a_window_earlier = micros.saturating_sub(self.window_micros / 2 + 1);
        let inside_window = self.origin.0 + half_a_window_earlier.min(self.window_micros - 1);
        window_end_at(self.window, Time(inside_window))
    }

    fn time_of_age(&self, age_micros: u64) -> Time {
        Time(self.origin.0.saturating_sub(age_micros))
    }
}

/// Appends the `saved` entries to the log, and sets the time of its newest entry.
fn restore_log(
    log: &mut SlidingLog<PackedHistory>,
    saved: &[SavedLogEntry],
    ttl_micros: u64,
    timeline: &Timeline,
) -> Result<(), InvalidChunk> {
    require(log.newest.units > 0)?;
    require(saved.len() < MAX_LOG_ENTRIES)?;
    require(ttl_micros <= timeline.window_micros)?;
    let newest_age = timeline.window_micros - ttl_micros;

    log.older.drop_expired(timeline.window, timeline.now);
    // Two chunks may have been moved back by different amounts, and the log must stay in order.
    let earliest = log.older.newest_time(timeline.now).unwrap_or_default();
    let mut previous_age = timeline.window_micros;
    let mut total_units = log.newest.units + log.older.units();
    for entry in saved {
        total_units = total_units.saturating_add(entry.units);
        require(entry.units > 0 && total_units <= 2 * MAX_USAGE)?;
        require((newest_age..=previous_age).contains(&entry.age_micros))?;
        previous_age = entry.age_micros;
        log.older.push(LogEntry {
            at: timeline.time_of_age(entry.age_micros).max(earliest),
            units: entry.units,
        });
    }
    log.newest.at = timeline.time_of_age(newest_age).max(earliest);

    // A replica whose clock is behind drops entries later than the owner, so its log can overflow.
    // The loop ends, because the newest entry alone is within both bounds.
    while log.older.entry_count() >= MAX_LOG_ENTRIES
        || log.newest.units + log.older.units() > MAX_USAGE
    {
        log.older.drop_oldest(1);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_counter_survives_being_restored_by_ever_earlier_clocks() {
        for (algorithm, most_windows) in [(Algorithm::Fixed, 2), (Algorithm::Sliding, 3)] {
            let saved_at = Time::from_ms(6_000_000);
            let mut saved = UncheckedCounter {
                algorithm,
                window: Window::from_millis(60_000).unwrap(),
                saved_at,
                state: PackedState {
                    expires_at: saved_at.plus_ms(60_000 * (most_windows - 1)),
                    first: 3,
                    second: 0,
                },
                older: &[],
            };
            for _ in 0..100 {
                let now = Time(saved.saved_at.0 - 29_000_000);
                let counter = saved.restore(PackedHistory::default(), now).unwrap();
                assert_eq!(counter.used(), 3);
                assert!(counter.reset_ms() <= 60_000 * most_windows);
                saved.saved_at = now;
                saved.state = PackedState::pack(&counter);
            }
        }
    }
}
