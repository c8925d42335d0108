//! The period that a limit counts over.

use std::fmt;
use std::time::Duration;

use time::{Time as TimeOfDay, UtcDateTime};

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
        (self != Window::MONTH).then_some(self.0)
    }

    /// The length in milliseconds of the window that holds `now`.
    #[doc(hidden)]
    pub fn millis_at(self, now: Time) -> u64 {
        self.as_millis().unwrap_or_else(|| {
            let (start, end) = month_around(now);
            start.ms_until(end)
        })
    }

    /// The length in microseconds. Only `fixed` meets the month, and it does not ask.
    #[inline]
    pub(crate) fn micros(self) -> u64 {
        self.0 * 1000
    }

    /// When the window that holds `now` ends.
    #[inline]
    pub(crate) fn end_after(self, now: Time) -> Time {
        match self.micros() {
            0 => month_around(now).1,
            length => Time(now.0 - now.0 % length + length),
        }
    }
}

fn month_around(now: Time) -> (Time, Time) {
    let today =
        UtcDateTime::from_unix_timestamp((now.0 / 1_000_000) as i64).expect("clocks end in 2200");
    let first = today
        .replace_day(1)
        .expect("every month has a first day")
        .replace_time(TimeOfDay::MIDNIGHT);
    let start = Time::from_ms(first.unix_timestamp() as u64 * 1000);
    (
        start,
        start.plus_ms(u64::from(first.month().length(first.year())) * 86_400_000),
    )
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
        let units = [
            (86_400_000, "d"),
            (3_600_000, "h"),
            (60_000, "m"),
            (1000, "s"),
        ];
        let (size, unit) = units
            .into_iter()
            .find(|(size, _)| ms.is_multiple_of(*size))
            .unwrap_or((1, "ms"));
        write!(f, "{}{unit}", ms / size)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn months_follow_the_calendar() {
        let days = |unix_s: u64| Window::MONTH.millis_at(Time::from_ms(unix_s * 1000)) / 86_400_000;
        assert_eq!(days(0), 31);
        assert_eq!(days(1_835_481_599), 29, "February 2028");
        assert_eq!(days(4_106_419_200), 28, "February 2100");
        assert_eq!(Window::MONTH.end_after(Time(Time::END.0 - 1)), Time::END);
    }
}
