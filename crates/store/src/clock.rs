//! The time that decisions are made at.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Instant, SystemTime};

use tollgate_core::Time;

/// The system's time must be this far ahead to count as a step. Less is noise between readings.
const MIN_STEP_MICROS: u64 = 100_000;

/// Why a clock cannot be set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ClockError {
    /// The clock follows the system.
    #[error("the clock can be set only on a node started with --manual-clock")]
    NotManual,
    /// The time has already passed.
    #[error("unix_ms is in the past: the clock only moves forward")]
    Backward,
    /// The time is past [`Time::END`].
    #[error("unix_ms must be a whole number of milliseconds before the year 2200")]
    TooLate,
}

/// Time since the Unix epoch that never runs backwards.
#[derive(Debug)]
pub struct Clock {
    /// The time at `started`. For a manual clock, it is the time now.
    base_micros: AtomicU64,
    /// `None` for a manual clock.
    started: Option<Instant>,
}

impl Clock {
    /// A clock that starts at the system's time and then counts monotonic time.
    pub fn system() -> Clock {
        let clock = Clock {
            base_micros: AtomicU64::new(0),
            started: Some(Instant::now()),
        };
        clock.catch_up(SystemTime::now());
        clock
    }

    /// A clock that stands at 0 until it is set.
    pub fn manual() -> Clock {
        Clock {
            base_micros: AtomicU64::new(0),
            started: None,
        }
    }

    /// The time now.
    #[inline]
    pub fn now(&self) -> Time {
        let mut micros = self.base_micros.load(Relaxed);
        if let Some(started) = self.started {
            micros += started.elapsed().as_micros() as u64;
        }
        Time(micros.min(Time::END.0 - 1))
    }

    /// Moves a manual clock forward.
    pub fn set(&self, time: Time) -> Result<(), ClockError> {
        if self.started.is_some() {
            return Err(ClockError::NotManual);
        }
        if time >= Time::END {
            return Err(ClockError::TooLate);
        }
        let previous = self.base_micros.fetch_max(time.0, Relaxed);
        if time.0 < previous {
            return Err(ClockError::Backward);
        }
        Ok(())
    }

    /// Follows the system's time if it has stepped forward, as it does after a suspend.
    pub(crate) fn catch_up(&self, system: SystemTime) {
        let Some(started) = self.started else { return };
        let since_epoch = system
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default();
        let at_start = since_epoch.saturating_sub(started.elapsed());
        let base = at_start.as_micros().min(Time::END.0.into()) as u64;
        if base > self.base_micros.load(Relaxed) + MIN_STEP_MICROS {
            self.base_micros.fetch_max(base, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    /// Has the effect on `clock` that the passing of monotonic time has.
    fn pass_time(clock: &mut Clock, duration: Duration) {
        clock.started = Some(clock.started.unwrap() - duration);
    }

    #[test]
    fn a_step_back_is_ignored_and_time_goes_on() {
        let mut clock = Clock::system();
        let before = clock.now();
        clock.catch_up(SystemTime::now() - HOUR);
        assert!(clock.now() >= before);
        pass_time(&mut clock, Duration::from_millis(2));
        assert!(
            clock.now() >= before.plus_ms(2),
            "a clock that stood still would lock everybody out"
        );
    }

    #[test]
    fn a_step_forward_counts_as_time_passed() {
        let clock = Clock::system();
        let before = clock.now();
        clock.catch_up(SystemTime::now() + HOUR);
        let nearest_minute = (before.ms_until(clock.now()) + 30_000) / 60_000;
        assert_eq!(nearest_minute, 60);
    }

    #[test]
    fn a_manual_clock_moves_only_forward_and_only_when_set() {
        let clock = Clock::manual();
        clock.catch_up(SystemTime::now());
        assert_eq!(clock.now(), Time(0));
        assert_eq!(clock.set(Time(5)), Ok(()));
        assert_eq!(clock.set(Time(5)), Ok(()));
        assert_eq!(clock.set(Time(4)), Err(ClockError::Backward));
        assert_eq!(clock.set(Time::END), Err(ClockError::TooLate));
        assert_eq!(clock.now(), Time(5));
        assert_eq!(Clock::system().set(Time(5)), Err(ClockError::NotManual));
    }
}
