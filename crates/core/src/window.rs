//! The period that a limit counts over.

use std::fmt;
use std::ops::Range;
use std::time::Duration;

use time::{Time as TimeOfDay, UtcDateTime};

use crate::duration::{DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS};
use crate::{InvalidLimit, MAX_DURATION_MS, Time};

/// The period that a limit counts over: a duration from 1 ms to 400 days, or the calendar month.
///
/// ```
/// # use {std::time::Duration, tollgate_core::Window};
/// assert_eq!(Window::from_millis(90_000), Duration::from_secs(90).try_into());
/// assert_eq!(Window::MONTH.as_millis(), None);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window(u64);

impl Window {
    /// The calendar month in UTC, for the `fixed` algorithm.
    pub const MONTH: Window = Window(0);

    /// A window of `ms` milliseconds.
    #[inline]
    pub fn from_millis(ms: u64) -> Result<Window, InvalidLimit> {
        if (1..=MAX_DURATION_MS).contains(&ms) {
            Ok(Window(ms))
        } else {
            Err(InvalidLimit::Window)
        }
    }

    /// The length in milliseconds, or `None` for the calendar month.
    #[inline]
    pub fn as_millis(self) -> Option<u64> {
        if self == Window::MONTH {
            None
        } else {
            Some(self.0)
        }
    }

    /// The length in microseconds, or 0 for the calendar month.
    #[inline]
    pub(crate) fn micros(self) -> u64 {
        self.0 * 1000
    }
}

/// The length in milliseconds of the window that contains `now`. Only a month's length varies.
pub fn window_millis_at(window: Window, now: Time) -> u64 {
    match window.as_millis() {
        Some(ms) => ms,
        None => {
            let month = month_containing(now);
            month.start.ms_until(month.end)
        }
    }
}

/// When the window that contains `now` ends. Windows start at multiples of their length.
#[inline]
pub fn window_end_at(window: Window, now: Time) -> Time {
    match window.micros() {
        0 => month_containing(now).end,
        length => Time(now.0 - now.0 % length + length),
    }
}

fn month_containing(now: Time) -> Range<Time> {
    let unix_seconds = (now.as_ms() / SECOND_MS) as i64;
    let today = UtcDateTime::from_unix_timestamp(unix_seconds).expect("clocks end in 2200");
    let first_day = today
        .replace_day(1)
        .expect("every month has a first day")
        .replace_time(TimeOfDay::MIDNIGHT);
    let days = first_day.month().length(first_day.year());
    let start = Time::from_ms(first_day.unix_timestamp() as u64 * SECOND_MS);
    start..start.plus_ms(u64::from(days) * DAY_MS)
}

impl TryFrom<Duration> for Window {
    type Error = InvalidLimit;

    fn try_from(duration: Duration) -> Result<Window, InvalidLimit> {
        match u64::try_from(duration.as_millis()) {
            Ok(ms) if Duration::from_millis(ms) == duration => Window::from_millis(ms),
            _ => Err(InvalidLimit::Window),
        }
    }
}

/// Writes the window as commands spell it, in its largest whole unit.
impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(ms) = self.as_millis() else {
            return f.write_str("month");
        };
        for (unit_ms, unit) in [
            (DAY_MS, "d"),
            (HOUR_MS, "h"),
            (MINUTE_MS, "m"),
            (SECOND_MS, "s"),
        ] {
            if ms.is_multiple_of(unit_ms) {
                return write!(f, "{}{unit}", ms / unit_ms);
            }
        }
        write!(f, "{ms}ms")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn days_in_month_at(unix_seconds: u64) -> u64 {
        window_millis_at(Window::MONTH, Time::from_ms(unix_seconds * SECOND_MS)) / DAY_MS
    }

    #[test]
    fn months_follow_the_calendar() {
        assert_eq!(days_in_month_at(0), 31);
        assert_eq!(days_in_month_at(1_835_481_599), 29, "February 2028");
        assert_eq!(days_in_month_at(4_106_419_200), 28, "February 2100");
        assert_eq!(
            window_end_at(Window::MONTH, Time(Time::END.0 - 1)),
            Time::END
        );
    }
}
