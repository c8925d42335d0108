//! The period that a limit counts over.

use std::fmt;
use std::time::Duration;

use crate::duration::{DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS};
use crate::{InvalidLimit, MAX_DURATION_MS};

/// The period that a limit counts over: a duration from 1 ms to 400 days, or a calendar month or year.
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
    /// The calendar year in UTC, for the `fixed` algorithm.
    pub const YEAR: Window = Window(MAX_DURATION_MS + 1);

    /// A window of `ms` milliseconds.
    #[inline]
    pub fn from_millis(ms: u64) -> Result<Window, InvalidLimit> {
        if (1..=MAX_DURATION_MS).contains(&ms) {
            Ok(Window(ms))
        } else {
            Err(InvalidLimit::Window)
        }
    }

    /// The length in milliseconds, or `None` for a calendar month or year.
    #[inline]
    pub fn as_millis(self) -> Option<u64> {
        if self == Window::MONTH || self == Window::YEAR {
            None
        } else {
            Some(self.0)
        }
    }

    /// The length in microseconds. It means nothing for a month or a year.
    #[inline]
    pub(crate) fn micros(self) -> u64 {
        self.0 * 1000
    }
}

/// Reads the name of a calendar month or year, in any letter case.
#[inline]
pub fn parse_calendar_window(text: &[u8]) -> Option<Window> {
    let unit = text.strip_prefix(b"1").unwrap_or(text);
    let is_named = |name: &str| unit.eq_ignore_ascii_case(name.as_bytes());
    if is_named("month") || is_named("mo") {
        Some(Window::MONTH)
    } else if is_named("year") || is_named("yr") {
        Some(Window::YEAR)
    } else {
        None
    }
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
            let is_year = *self == Window::YEAR;
            return f.write_str(if is_year { "year" } else { "month" });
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
